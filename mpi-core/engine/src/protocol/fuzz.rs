//! The protocol, with sends and receives under way, is fed packets in bursts, and some that no correct peer would send.

use std::sync::LazyLock;

use mpi_base::{ErrorHandler, Kind, Peer, Reporter};
use mpi_fabric::job::Job;
use mpi_fabric::transport::{Header, Sink, Transport};
use mpi_memory::{Buffer, Lent, Source};
use proptest::collection::vec;
use proptest::prelude::*;

use super::Protocol;
use super::wire::{Packet, Rts};
use crate::gate::Gate;
use crate::matching::{ANY_SOURCE, Envelope};
use crate::route::Destination;

const GUARD: u8 = 0xa5;
const SECRET: u8 = 0x5a;
/// A process on no shared memory. Sends to it have no claim word, so a packet alone sets their data moving.
const FAR: Peer = 1;

/// Delivers its packets all at once. It takes all that is sent, and checks that no chunk holds a byte from beside its
/// message.
#[derive(Default)]
struct Drain(Vec<(Header, Vec<u8>)>);

impl Transport for Drain {
    fn eager_limit(&mut self, _: Peer) -> Option<usize> {
        None
    }

    fn set_congested(&mut self, _: bool) {}

    fn chunk_size(&mut self, _: Peer) -> usize {
        64
    }

    fn try_send(&mut self, peer: Peer, header: Header, payload: Source<'_>) -> bool {
        assert!(peer <= FAR, "a packet has made up a peer");
        let mut bytes = vec![0; payload.len];
        payload.read(&mut bytes);
        assert!(!matches!(Packet::decode(header), Packet::Chunk { .. }) || !bytes.contains(&SECRET));
        true
    }

    fn receive(&mut self, sink: &mut impl Sink) -> bool {
        self.0.drain(..).map(|(header, bytes)| sink.deliver(header, &&bytes[..])).count() > 0
    }
}

#[derive(Clone, Debug)]
enum Step {
    Send(usize),
    Receive(usize),
    Cancel(prop::sample::Index),
    Packet(Header, Vec<u8>),
}

/// Mostly a number that names a live request, tag or rank.
fn half() -> impl Strategy<Value = u64> {
    prop_oneof![6 => Just(0), 6 => 0..5u64, 1 => any::<u32>().prop_map(u64::from)]
}

fn word() -> impl Strategy<Value = u64> {
    (half(), half()).prop_map(|(low, high)| low | high << 32)
}

fn length() -> impl Strategy<Value = u64> {
    prop_oneof![3 => Just(0), 3 => 0..300u64, 1 => any::<u64>(), 1 => Just(u64::MAX)]
}

fn step() -> impl Strategy<Value = Step> {
    let header = (0..8u64, length(), word()).prop_map(|(kind, rest, second)| [kind | rest << 3, second]);
    let rts = ((word(), word(), length(), length()), any::<bool>()).prop_map(|(words, encloses)| {
        let enclosure = vec![1; if encloses { words.2.min(300) as usize } else { 0 }];
        [<[u64; 4]>::from(words).map(u64::to_le_bytes).as_flattened(), &enclosure].concat()
    });
    prop_oneof![
        1 => (0..200usize).prop_map(Step::Send),
        2 => (0..200usize).prop_map(Step::Receive),
        1 => any::<prop::sample::Index>().prop_map(Step::Cancel),
        12 => (header, prop_oneof![rts, vec(0..2u8, 0..300)]).prop_map(|(header, bytes)| Step::Packet(header, bytes)),
    ]
}

/// A buffer of zeros, and the memory that holds it between two bytes of `border`.
fn bordered(len: usize, border: u8) -> (Buffer, Buffer) {
    let whole = Buffer::holding(&[&[border], &vec![0; len][..], &[border]].concat()[..]).unwrap();
    (whole.slice(1, len), whole)
}

/// A protocol that has leased context 0.
fn protocol() -> Protocol {
    static JOB: LazyLock<Job> =
        LazyLock::new(|| Job::join(mpi_fabric::job::Placement::ask(None).unwrap(), None, false).unwrap().0);
    let mut protocol = Protocol::new(&JOB, 0, Gate::default());
    protocol.lease(Reporter::new(Kind::Communicator, ErrorHandler::returning().clone()));
    protocol
}

proptest! {
    #![proptest_config(crate::seeded::config(200))]

    #[test]
    fn no_packet_reaches_past_a_buffer(steps in vec(step(), 0..40)) {
        let (mut protocol, mut requests, mut targets) = (protocol(), Vec::new(), Vec::new());
        let envelope = Envelope::new(0, 0, 0);
        for step in steps {
            match step {
                Step::Send(len) => {
                    let to = Destination { origin: 0, peer: FAR, envelope };
                    requests.push(protocol.send(&mut Drain::default(), to, &bordered(len, SECRET).0, false).unwrap());
                }
                Step::Receive(len) => {
                    let ((buffer, whole), pattern) = (bordered(len, GUARD), Envelope { source: ANY_SOURCE, ..envelope });
                    requests.push(protocol.receive(&mut Drain::default(), pattern, buffer.into()).unwrap());
                    targets.push(whole);
                }
                Step::Cancel(_) if requests.is_empty() => {}
                Step::Cancel(index) => protocol.cancel(&mut Drain::default(), *index.get(&requests)),
                Step::Packet(header, bytes) => protocol.deliver(header, &&bytes[..]),
            }
            protocol.progress(&mut Drain::default());
        }
        for bytes in targets.iter().map(|whole| whole.to_vec().unwrap()) {
            prop_assert_eq!([bytes[0], bytes[bytes.len() - 1]], [GUARD; 2]);
        }
    }

    #[test]
    fn a_blocking_receive_takes_the_first_of_a_burst_or_none(lengths in vec(0..16usize, 1..6)) {
        let (mut protocol, envelope) = (protocol(), Envelope::new(0, 0, 0));
        let mut burst = Drain(lengths.iter().map(|&len| (Packet::Eager(envelope).encode(), vec![0; len])).collect());
        let caught = protocol.catch(&mut burst, envelope, &Buffer::scratch(8).unwrap(), 1).map(|status| status.bytes);
        let kept = std::iter::from_fn(|| protocol.take_arrival(envelope)).map(|(_, arrival)| arrival.len());
        prop_assert_eq!(caught.into_iter().chain(kept).collect::<Vec<_>>(), lengths);
    }

    #[test]
    fn an_rts_is_refused_or_keeps_its_length_and_enclosure(bytes in vec(any::<u8>(), 0..5000), noted in 0..4000u16) {
        let bytes = [&bytes[..], &noted.to_le_bytes()].concat();
        let has_note = bytes.get(7).is_some_and(|&top_of_send| top_of_send >= 0x80);
        let least = 32 + if has_note { usize::from(noted) + 2 } else { 0 };
        let decoded = Rts::decode(&bytes);
        prop_assert_eq!(decoded.is_some(), (least..=32 + Rts::LONGEST_ENCLOSURE).contains(&bytes.len()));
        if let Some((rts, appendix)) = decoded {
            prop_assert_eq!(&rts.encode(Lent::new(appendix.enclosure).source(), appendix.note, appendix.lead)[16..], &bytes[16..]);
        }
    }
}
