//! Two ranks in one thread, on loopback.

use std::io::Write;
use std::net::{Ipv4Addr, TcpStream};

use mpi_base::Guarded;
use mpi_memory::Lent;
use proptest::prelude::*;
use zerocopy::IntoBytes;

use super::*;
use crate::bootstrap::Topic;
use crate::transport::Payload;
use crate::transport::direct::News;
use crate::transport::network::directory::Card;

const KEY: u64 = 0x1234_5678_9abc_def0;

#[derive(Default)]
struct Cards(Guarded<Vec<Vec<u8>>>);

impl Exchange for Cards {
    fn put(&self, _: Topic, value: &[u8]) -> Result<()> {
        self.0.lock().push(value.into());
        Ok(())
    }

    fn get(&self, rank: Peer, _: Topic) -> Result<Vec<u8>> {
        Ok(self.0.lock()[rank as usize].clone())
    }

    fn fence(&self, _: Option<&dyn Fn()>) -> Result<()> {
        Ok(())
    }
}

#[derive(Default)]
struct Inbox {
    packets: Vec<(Header, Vec<u8>)>,
    done: Vec<Token>,
}

impl Sink for Inbox {
    fn deliver(&mut self, header: Header, payload: &impl Payload) {
        let mut bytes = Vec::new();
        payload.for_each_piece(|_, piece| bytes.extend_from_slice(piece));
        self.packets.push((header, bytes));
    }

    fn on_transfer(&mut self, token: Token, news: News) {
        assert_eq!(news, News::Done);
        self.done.push(token);
    }
}

fn pair() -> [(Tcp, Inbox); 2] {
    let exchange: &'static Cards = Box::leak(Box::default());
    [0, 1].map(|rank| {
        let mut tcp = Tcp::open(Interfaces::only(Ipv4Addr::LOCALHOST.into()), KEY, rank, 2).unwrap();
        exchange
            .put(Topic::Card(0), &Card { address: tcp.address.clone().into(), ..Card::default() }.encode())
            .unwrap();
        tcp.directory = Some(Directory { exchange, round: 0, ranks: 2 });
        (tcp, Inbox::default())
    })
}

fn run_until(ranks: &mut [(Tcp, Inbox); 2], mut is_done: impl FnMut(&mut [(Tcp, Inbox); 2]) -> bool) {
    let began = std::time::Instant::now();
    while !is_done(ranks) {
        assert!(began.elapsed().as_secs() < 60, "nothing moves");
        ranks.iter_mut().for_each(|(tcp, inbox)| _ = tcp.receive(inbox));
    }
}

fn send(ranks: &mut [(Tcp, Inbox); 2], from: usize, number: u64, bytes: &[u8]) {
    run_until(ranks, |ranks| ranks[from].0.try_send(1 - from as Peer, [number, 0], Lent::new(bytes).source()));
}

fn pattern(len: usize) -> Vec<u8> {
    (0..len).map(|at| (at % 251) as u8).collect()
}

proptest! {
    #![proptest_config(crate::seeded::config(40))]

    #[test]
    fn packets_stay_in_order_while_two_connections_become_one(
        steps in prop::collection::vec((0..2usize, prop_oneof![0..50usize, 0..=MOST_PAYLOAD], 0..8usize), 1..60),
    ) {
        let (mut ranks, mut sent) = (pair(), [Vec::new(), Vec::new()]);
        for (number, (from, len, looker)) in (0..).zip(steps) {
            send(&mut ranks, from, number, &pattern(len));
            sent[1 - from].push(([number, 0], pattern(len)));
            if let Some((tcp, inbox)) = ranks.get_mut(looker) {
                tcp.receive(inbox);
            }
        }
        run_until(&mut ranks, |ranks| (0..2).all(|rank| ranks[rank].1.packets.len() == sent[rank].len()));
        prop_assert!((0..2).all(|rank| ranks[rank].1.packets == sent[rank]));
    }

    #[test]
    fn a_long_message_is_read_early_or_late_and_whole_or_in_part(
        len in prop_oneof![MOST_PAYLOAD + 1..400_000, 1_000_000..3_000_000usize], part in 0.0..2.0f64, late in 0..9,
    ) {
        let (mut ranks, data) = (pair(), Buffer::adopting(pattern(len).into()));
        send(&mut ranks, 0, 0, &[]);
        let exposure = ranks[0].0.expose(1, &data).unwrap();
        send(&mut ranks, 0, 1, &exposure.key);
        run_until(&mut ranks, |ranks| ranks[1].1.packets.len() == 2);
        let mut rounds = 0..late;
        run_until(&mut ranks, |_| rounds.next().is_none());
        let into = Buffer::scratch(((len as f64 * part) as usize).clamp(1, len)).unwrap();
        prop_assert!(ranks[1].0.start_read(0, &exposure.key, &into, 7));
        run_until(&mut ranks, |ranks| ranks[1].1.done == [7]);
        drop(exposure);
        send(&mut ranks, 0, 2, b"after");
        run_until(&mut ranks, |ranks| ranks[1].1.packets.len() == 3);
        prop_assert!(into.to_vec().unwrap() == pattern(into.len()) && ranks[1].1.packets[2].1 == b"after");
    }
}

fn call(rank: &Tcp) -> TcpStream {
    TcpStream::connect((Ipv4Addr::LOCALHOST, rank.address.split(' ').next().unwrap().parse().unwrap())).unwrap()
}

#[test]
fn strangers_get_nothing_and_deliver_nothing() {
    let mut ranks = pair();
    let greetings = [Prefix::hello(KEY + 1, 0, 1), Prefix::hello(KEY, 0, 0), Prefix::hello(KEY, 2, 1)];
    let mut strangers: Vec<_> = (0..100).map(|_| call(&ranks[1].0)).collect();
    for (stranger, hello) in strangers.iter_mut().zip(greetings) {
        stranger.write_all([hello, Prefix::new(Kind::Packet, [9, 9], 0)].as_bytes()).unwrap();
    }
    strangers[3].write_all(b"GET /").unwrap();
    send(&mut ranks, 0, 1, b"real");
    run_until(&mut ranks, |ranks| !ranks[1].1.packets.is_empty());
    assert_eq!(ranks[1].1.packets, [([1, 0], b"real".to_vec())]);
    assert!(strangers[..4].iter().all(|stranger| !stranger.peek(&mut [0]).is_ok_and(|len| len > 0)));
}

#[test]
fn frames_that_no_rank_sends_are_a_fault() {
    let data = Buffer::adopting(pattern(2 * MOST_PAYLOAD).into());
    for frame in [
        Prefix::new(Kind::Packet, [0; 2], MOST_PAYLOAD + 1),
        Prefix::new(Kind::Ask, [1, data.len() as u64 + 1], 0),
        Prefix::new(Kind::Data, [1, u64::MAX], 8),
        Prefix::new(Kind::Ahead, [1, u64::MAX], 0),
        Prefix::hello(KEY, 0, 1),
    ] {
        let [_, (mut tcp, mut inbox)] = pair();
        let (_exposure, mut peer) = (tcp.expose(0, &data), call(&tcp));
        peer.write_all([Prefix::hello(KEY, 0, 1), frame].as_bytes()).unwrap();
        let fault = (0..1_000_000).find_map(|_| tcp.step(&mut inbox).err()).unwrap();
        assert_eq!(fault.peer, Some(0));
    }
}

#[test]
fn a_sender_that_looks_only_when_it_must_hears_of_congestion() {
    let mut ranks = pair();
    for number in 0..100 {
        send(&mut ranks, 1, number, &[]);
        run_until(&mut ranks, |ranks| ranks[0].1.packets.len() as u64 > number);
    }
    let [(sender, inbox), (receiver, others)] = &mut ranks;
    receiver.set_congested(true);
    let has_heard = (0..10_000).any(|_| {
        if !sender.try_send(1, [0; 2], Lent::new(&[0; 4096]).source()) {
            sender.receive(inbox);
        }
        while receiver.receive(others) {}
        sender.eager_limit(1).is_none()
    });
    assert!(has_heard);
}
