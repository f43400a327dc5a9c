//! Several ranks of one host in one thread.

use mpi_memory::{Contiguous, Lent};

use super::{IDLE, Shm, has_packet};
use crate::host::Host;
use crate::transport::direct::{News, Token};
use crate::transport::{Header, Payload, Sink, Transport};

const RANKS: usize = 20;

/// Counts each sender's packets, which must come in order.
#[derive(Default)]
struct Counts([u64; RANKS]);

impl Sink for Counts {
    fn deliver(&mut self, [sender, number]: Header, _: &impl Payload) {
        assert_eq!(number, self.0[sender as usize]);
        self.0[sender as usize] += 1;
    }

    fn on_transfer(&mut self, _: Token, _: News) {}
}

#[test]
fn a_late_busy_sender_gets_the_ring_of_an_idle_one_and_no_packet_overtakes() {
    let rank = |index| Shm::new(Box::leak(Box::new(Host::private(index, RANKS).unwrap())), 0);
    let (mut receiver, mut senders): (_, Vec<_>) = (rank(0), (0..RANKS).map(rank).collect());
    let (mut sent, mut received) = (Counts::default(), Counts::default());
    let mut send = |senders: &mut [Shm], busy: std::ops::Range<usize>| {
        for sender in (0..70).flat_map(|_| busy.clone()) {
            assert!(senders[sender].try_send(0, [sender as u64, sent.0[sender]], Lent::new(&[]).source()));
            sent.0[sender] += 1;
        }
        assert!(has_packet(receiver.host, 0));
        while receiver.receive(&mut received) {}
        assert!(received.0 == sent.0 && !has_packet(receiver.host, 0));
    };
    let has_ring = |sender: &Shm| sender.links[0].private.is_some();
    for (early, late) in [(1..17, 17..20), (4..20, 1..4)] {
        send(&mut senders, early.clone());
        send(&mut senders, late.clone());
        assert!(senders[early.clone()].iter().all(has_ring) && !senders[late.clone()].iter().any(has_ring));
        for _ in 0..3 {
            std::thread::sleep(IDLE);
            senders.iter_mut().for_each(Shm::leave_idle_rings);
            send(&mut senders, late.clone());
        }
        assert!(senders[late].iter().all(has_ring) && !senders[early].iter().any(has_ring));
    }
}

/// One of the ranks 1 and 2. The tests share a segment, in which the other one has only rank 0 receive.
struct Player {
    shm: Shm,
    sent: u64,
    received: Counts,
}

impl Player {
    fn new(index: usize) -> Self {
        let shm = Shm::new(Box::leak(Box::new(Host::private(index, RANKS).unwrap())), 0);
        Self { shm, sent: 0, received: Counts::default() }
    }

    fn send(&mut self) {
        let index = self.shm.host.index as u32;
        let (to, header) = (3 - index, [index.into(), self.sent]);
        let is_fast = self.shm.send_fast(to, header, Contiguous::EMPTY).is_some();
        assert!(is_fast || self.shm.try_send(to, header, Lent::new(&[]).source()));
        self.sent += 1;
    }

    /// Takes what has come, and tells whether that was in the ball that it awaits.
    fn catches(&mut self) -> bool {
        let is_in_ball = self.shm.rally.look(|intake| self.shm.intakes[intake].consumer).is_some();
        while self.shm.receive(&mut self.received) {}
        is_in_ball
    }
}

#[test]
fn a_rally_is_played_with_balls_whether_the_ranks_send_in_turn_or_at_once() {
    let mut players = [1, 2].map(Player::new);
    for turns in [&[&[0][..], &[1]][..], &[&[0, 1]], &[&[1], &[0]], &[&[1, 0]]] {
        let mut caught = 0;
        for &senders in turns.iter().cycle().take(1000 * turns.len()) {
            senders.iter().for_each(|&from| players[from].send());
            caught += senders.iter().filter(|&&from| players[1 - from].catches()).count();
        }
        assert!(caught > 1900, "{caught} of 2000");
        assert_eq!([players[0].sent, players[1].sent], [players[1].received.0[1], players[0].received.0[2]]);
    }
}
