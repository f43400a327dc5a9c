//! Taking trays from the segment, and giving them back.

use loom::thread;

use super::tray::{Tray, Trays};
use crate::check;
use crate::host::Host;
use crate::host::layout::TRAYS_EACH;
use crate::shadow::Payload;

fn payload(tray: Tray) -> &'static Payload {
    // SAFETY: the tray lies in the segment, and the models put nothing else in it.
    unsafe { Payload::at(tray.lines.as_ptr().cast()) }
}

/// A tray of the segment, for a rank that holds none and answers a long payload.
fn unused_tray(host: &Host, peer: usize) -> Option<Tray> {
    let mut trays = Trays::default();
    trays.keep(host, None);
    trays.take(host, [host.index, peer])
}

#[test]
fn a_tray_that_is_given_back_is_written_only_after_its_last_read() {
    check(|| {
        let (sender, receiver) = (Host::new(0), Host::new(1));
        // All of the sender's, and one of the receiver's: one more than a rank keeps.
        let sent: Vec<_> = (0..=TRAYS_EACH).map(|_| unused_tray(&sender, 1).unwrap()).collect();
        payload(sent[0]).write(1);
        let reader = thread::spawn(move || {
            assert_eq!(payload(sent[0]).read(), 1);
            let mut trays = Trays::default();
            sent.into_iter().for_each(|tray| trays.keep(&receiver, Some(tray)));
        });
        let early = unused_tray(&sender, 0);
        if let Some(tray) = early {
            payload(tray).write(2);
        }
        reader.join().unwrap();
        let late = unused_tray(&sender, 0);
        assert_eq!(early.xor(late).map(|tray| tray.number), Some(0));
    });
}

#[test]
fn two_ranks_never_take_the_same_tray() {
    check(|| {
        let (owner, peer) = (Host::new(0), Host::new(1));
        // With its own gone, the peer takes those of the rank that it sends to.
        assert!((0..TRAYS_EACH).all(|_| unused_tray(&peer, 1).is_some()));
        let other = thread::spawn(move || unused_tray(&peer, 0).unwrap().number);
        let mut numbers = [unused_tray(&owner, 1).unwrap().number, other.join().unwrap()];
        numbers.sort_unstable();
        assert_eq!(numbers, [0, 1]);
    });
}
