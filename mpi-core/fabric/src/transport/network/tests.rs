//! The network layer on a wire that shuffles frames, as real ones may.

use std::sync::Arc;

use mpi_base::peer::Peer;
use mpi_base::{Guarded, Result, error};
use mpi_memory::{Buffer, Lent};
use proptest::prelude::*;
use zerocopy::IntoBytes;

use super::directory::Directory;
use super::fault::Fault;
use super::flow::WINDOW;
use super::frame::{CONGESTED, FLAG_BITS, PIECE, Prefix};
use super::wire::{Event, MOST_PAYLOAD, Operation, Properties, Wire};
use super::wired::Wired;
use crate::bootstrap::{Exchange, Topic};
use crate::transport::direct::{Direction, News, Start, Tag, Token};
use crate::transport::{Header, Payload, Sink, Transport, Way};

const KEY: u64 = 0x1234_5678_9abc_def0;

/// The frames on their way to each of two ranks.
type Air = Arc<[Guarded<Vec<Vec<u8>>>; 2]>;

struct Shuffling {
    air: Air,
    rank: usize,
    state: usize,
    /// The id of each operation. They end at the next polls, and move no data.
    reading: Vec<u64>,
}

impl Wire for Shuffling {
    fn address(&self) -> Result<Vec<u8>, Fault> {
        Ok(Vec::new())
    }

    fn connect(&mut self, _: Directory) -> Result<(), Fault> {
        Ok(())
    }

    fn properties(&self) -> Properties {
        Properties {
            most_read: usize::MAX,
            best_read: 1000,
            rouses_sender: true,
            ..Properties::new(Way::Ofi, 16 << 10)
        }
    }

    fn start(&mut self, _: Operation<'_>, _: &Buffer, id: u64) -> Result<Start, Fault> {
        self.reading.push(id);
        Ok(Start::Started(()))
    }

    fn try_send(&mut self, peer: Peer, len: usize, fill: &mut dyn FnMut(&mut [u8])) -> Result<bool, Fault> {
        self.state = self.state.wrapping_mul(31).wrapping_add(7) % 1009;
        let (mut frame, takes) = (vec![0; len], !self.state.is_multiple_of(5));
        fill(&mut frame);
        self.air[peer as usize].lock().extend(takes.then_some(frame));
        Ok(takes)
    }

    fn poll(&mut self, take: &mut dyn FnMut(Event<'_>)) -> Result<bool, Fault> {
        if let Some(id) = self.reading.pop() {
            take(Event::Ended(id, super::wire::Ending::Done));
            return Ok(true);
        }
        self.state = (self.state + 337) % 1009;
        let mut frames = self.air[self.rank].lock();
        let frame = self.state.checked_rem(frames.len()).map(|index| frames.swap_remove(index));
        Ok(frame.map(|frame| take(Event::Frame(&frame))).is_some())
    }
}

struct NoLauncher;

impl Exchange for NoLauncher {
    fn put(&self, _: Topic, _: &[u8]) -> Result<()> {
        Err(error!(Other, "no launcher"))
    }

    fn get(&self, _: Peer, _: Topic) -> Result<Vec<u8>> {
        Err(error!(Other, "no launcher"))
    }

    fn fence(&self, _: Option<&dyn Fn()>) -> Result<()> {
        Err(error!(Other, "no launcher"))
    }
}

#[derive(Default)]
struct Received(Vec<(Header, usize)>);

impl Sink for Received {
    fn deliver(&mut self, header: Header, payload: &impl Payload) {
        payload.for_each_piece(|_, piece| assert!(piece.iter().all(|&byte| byte == header[0] as u8)));
        self.0.push((header, payload.len()));
    }

    fn on_transfer(&mut self, _: Token, _: News) {
        panic!("no transfer ends");
    }
}

fn pair(seed: usize) -> ([Wired; 2], Air) {
    let (air, directory) = (Air::default(), Directory { exchange: &NoLauncher, round: 0, ranks: 2 });
    let network = |rank| {
        Wired::new(
            Box::new(Shuffling { air: air.clone(), rank, state: seed, reading: Vec::new() }),
            directory,
            rank as Peer,
            KEY,
        )
    };
    ([network(0), network(1)], air)
}

fn send(from: &mut Wired, to: Peer, number: usize, len: usize) -> bool {
    from.try_send(to, [number as u64, 9], Lent::new(&vec![number as u8; len]).source())
}

proptest! {
    #![proptest_config(crate::seeded::config(40))]

    #[test]
    fn packets_come_in_order_and_credit_bounds_what_is_on_its_way(
        lengths in prop::collection::vec(prop_oneof![0..100usize, Just(MOST_PAYLOAD)], 0..150),
        seed in 0..1009usize,
    ) {
        let (([mut sender, mut receiver], air), mut received, mut sent) = (pair(seed), Received::default(), 0);
        for round in 0.. {
            prop_assert!(round < 10_000, "the transfer has stalled");
            while sent < lengths.len() && send(&mut sender, 1, sent, lengths[sent]) {
                sent += 1;
            }
            prop_assert!(air[1].lock().iter().map(Vec::len).sum::<usize>() <= WINDOW as usize);
            receiver.receive(&mut received);
            sender.receive(&mut Received::default());
            if received.0.len() == lengths.len() {
                break;
            }
        }
        prop_assert_eq!(received.0, (0..).zip(lengths).map(|(number, len)| ([number, 9], len)).collect::<Vec<_>>());
    }

    #[test]
    fn garbled_frames_give_no_packet_twice_and_none_too_long(
        frames in prop::collection::vec(
            (prop_oneof![9 => 0..8u32, 1 => any::<u32>()], any::<(u8, u32)>(), prop_oneof![0..100usize, Just(MOST_PAYLOAD)]),
            0..20,
        ),
    ) {
        let (([_, mut receiver], air), mut received) = (pair(1), Received::default());
        for (sequence, (flags, consumed), len) in frames {
            let len_and_flags = (len as u32) << FLAG_BITS | u32::from(flags);
            let header = [0, sequence.into()];
            let prefix = Prefix { key: KEY, sender: 0, sequence, consumed, len_and_flags, header };
            air[1].lock().push([prefix.as_bytes(), &vec![0; len]].concat());
        }
        while receiver.receive(&mut received) {}
        prop_assert!(received.0.is_sorted_by(|earlier, later| earlier.0 < later.0));
        prop_assert!(received.0.iter().all(|&(header, len)| header[1] < 8 && len <= MOST_PAYLOAD));
    }

    #[test]
    fn a_strangers_frames_are_dropped(noise in prop::collection::vec(any::<u8>(), 0..90), wrong: u64, far in 2..Peer::MAX) {
        let (([mut sender, mut receiver], air), mut received) = (pair(1), Received::default());
        let own = Prefix { len_and_flags: PIECE | CONGESTED, ..Prefix::default() };
        let forged = |key, sender| Prefix { key, sender, ..own }.as_bytes().to_vec();
        air[1].lock().extend([noise, forged(KEY ^ (wrong | 1), 0), forged(KEY, far)]);
        while receiver.receive(&mut received) {}
        while !send(&mut sender, 1, 5, 3) {}
        while receiver.receive(&mut received) {}
        prop_assert_eq!(received.0, [([5, 9], 3)]);
        prop_assert!(receiver.eager_limit(0).is_some());
    }
}

#[test]
fn a_congested_rank_is_sent_no_eager_data_until_it_says_otherwise() {
    let ([mut sender, mut receiver], _air) = pair(1);
    for congested in [true, false] {
        receiver.set_congested(congested);
        while !send(&mut receiver, 0, 0, 0) {}
        while sender.receive(&mut Received::default()) {}
        assert_eq!(sender.eager_limit(1).is_none(), congested);
    }
}

#[test]
fn a_rank_that_serves_reads_by_polling_has_events_as_long_as_one_goes_on() {
    let (([mut sender, mut receiver], _air), into) = (pair(1), Buffer::scratch(100_000).unwrap());
    assert!(receiver.start_read(0, &[], &into, 7));
    for _ in 0..20 {
        (0..4).for_each(|_| assert!(receiver.receive(&mut Received::default())));
        assert!(sender.receive(&mut Received::default()));
        while sender.receive(&mut Received::default()) {}
    }
}

#[derive(Default)]
struct Heard(Vec<(Token, News)>);

impl Sink for Heard {
    fn deliver(&mut self, _: Header, _: &impl Payload) {}

    fn on_transfer(&mut self, token: Token, news: News) {
        self.0.push((token, news));
    }
}

#[test]
fn tails_that_wait_hold_up_no_head_and_each_tells_when_it_is_posted() {
    let (([mut wired, _], _air), into, mut heard) = (pair(1), Buffer::scratch(8).unwrap(), Heard::default());
    let mut receive = |tag, token| wired.start_tagged(1, Direction::Inward, tag, &into, token);
    let queued: Vec<Token> = (0..300).filter(|&token| !receive(Tag::Tail(token as u32), token)).collect();
    assert!(!queued.is_empty() && receive(Tag::Head(0), 300));
    while wired.receive(&mut heard) {}
    let with = |wanted| heard.0.iter().filter(move |(_, news)| *news == wanted).map(|&(token, _)| token);
    assert_eq!((with(News::Posted).collect::<Vec<_>>(), with(News::Done).count()), (queued, 301));
}
