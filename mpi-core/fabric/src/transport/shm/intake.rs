//! The receiver's side: which ring it looks at next, and how it takes a record in.

use std::sync::atomic::Ordering::{AcqRel, Relaxed, Release};

use mpi_base::peer::Peer;

use super::Shm;
use super::lookout::{self, Lookout};
use super::rally::Partner;
use super::record::{LEAVE, MOVE, Ring, lines_for};
use super::ring::{Consumer, Next};
use super::short::Short;
use super::tray::Tray;
use crate::host::{Host, sync};
use crate::transport::{Payload, Sink};

/// The most packets in a row from one ring, so that no other starves.
const IN_A_ROW: u64 = 8;

/// A ring, as its receiver holds it.
pub(super) struct Intake {
    pub ring: Ring,
    pub consumer: Consumer,
    lookout: Lookout,
    /// The number of a private ring, and its sender.
    private: Option<(u32, Peer)>,
}

impl Intake {
    pub fn new(ring: Ring, consumer: Consumer, private: Option<(u32, Peer)>) -> Self {
        Self { ring, consumer, lookout: Lookout::default(), private }
    }
}

/// Whether a packet waits for an engine of this rank. It takes no lock.
pub fn has_packet(host: &Host, engine: usize) -> bool {
    let (layout, port) = (&host.layout, host.layout.port(engine, host.index));
    let in_use = layout.ring_tables[port].in_use.load(Relaxed);
    let mut rings = (0..layout.rings_each()).filter(|number| in_use >> number & 1 != 0);
    Consumer::has_record(Ring::inbox(layout, port))
        || rings.any(|number| Consumer::has_record(Ring::private(layout, port, number)))
}

/// A peer as the other side of a rally. It needs a private ring among the intakes.
#[cold]
pub(super) fn find_partner(host: &Host, engine: usize, intakes: &[Intake], peer: Peer) -> Option<Partner> {
    let intake = intakes.iter().position(|it| it.private.is_some_and(|(_, sender)| sender == peer))?;
    let (own, other, (ring, _)) = (host.index, peer as usize, intakes[intake].private?);
    Some(Partner {
        intake,
        ring,
        balls: [host.layout.ball(engine, own, other)?, host.layout.ball(engine, other, own)?],
    })
}

impl Shm {
    /// Takes in one record, if any has come.
    #[inline(always)]
    pub(super) fn receive_next(&mut self, sink: &mut impl Sink) -> bool {
        let (intake, short) = match self.rally.look(|intake| self.intakes[intake].consumer) {
            Some((intake, short)) => (intake, Some(short)),
            None => match self.look_at_rings(sink) {
                Some(found) => found,
                None => return false,
            },
        };
        if let Some(short) = short {
            self.receive_short(intake, short, sink);
        }
        self.turn = if self.traffic.received.packets.is_multiple_of(IN_A_ROW) { self.after(intake) } else { intake };
        self.freed_room();
        true
    }

    /// Finds the next record, and gives it with its intake if it is short. Any other it takes in at once.
    #[inline(always)]
    fn look_at_rings(&mut self, sink: &mut impl Sink) -> Option<(usize, Option<Short>)> {
        let (mut index, mut pauses) = (self.turn, self.rally.is_looking());
        loop {
            let Intake { ring, consumer, lookout, .. } = &mut self.intakes[index];
            let (line, note) = match consumer.next(*ring) {
                Next::Nothing => {
                    pauses |= lookout.look(*ring, consumer.head());
                    index = self.after(index);
                    if index != self.turn {
                        continue;
                    }
                    if pauses {
                        std::hint::spin_loop();
                    }
                    return None;
                }
                Next::Skipped => return Some((index, None)),
                Next::Record { line, note } => (line, note),
            };
            lookout.find(*ring, consumer.head());
            return Some(match Short::of(*ring, line, note) {
                short @ Some(_) => (index, short),
                None if note == MOVE || note == LEAVE => {
                    self.receive_notice(index, line, note);
                    (0, None)
                }
                None => {
                    self.receive_long(index, line, note, sink);
                    (index, None)
                }
            });
        }
    }

    #[inline(always)]
    fn after(&self, intake: usize) -> usize {
        if intake + 1 < self.intakes.len() { intake + 1 } else { 0 }
    }

    #[inline(always)]
    fn receive_short(&mut self, intake: usize, short: Short, sink: &mut impl Sink) {
        short.read(
            #[inline(always)]
            |header, payload| sink.deliver(header, &payload),
        );
        let Intake { ring, consumer, private, .. } = &mut self.intakes[intake];
        consumer.release(*ring, lines_for(short.len()));
        self.traffic.received.count(short.len());
        if let Some((ball, (_, sender))) = short.ball().zip(*private) {
            self.links[sender as usize].balls.take(ball);
            self.rally.stop_looking();
        }
    }

    /// Takes in the record by which a sender begins or ends its use of a private ring.
    #[cold]
    fn receive_notice(&mut self, intake: usize, line: u32, note: u32) {
        let (layout, port) = (&self.host.layout, self.port(self.host.index));
        let Intake { ring, consumer, .. } = &mut self.intakes[intake];
        let [number, sender] = ring.header(line).map(|word| word as u32);
        consumer.release(*ring, 1);
        if note == MOVE {
            let ring = Ring::private(layout, port, number as usize);
            self.intakes.push(Intake::new(ring, Consumer::resuming(ring), Some((number, sender))));
            // Its records may bring a ball.
            self.link(sender);
        } else {
            self.intakes.swap_remove(intake);
            layout.ring_tables[port].in_use.fetch_and(!(1 << number), Release);
        }
        self.rally.end();
    }

    /// Takes in a packet that is not short.
    #[inline(never)]
    fn receive_long(&mut self, intake: usize, line: u32, note: u32, sink: &mut impl Sink) {
        let (host, Intake { ring, consumer, lookout, .. }) = (self.host, &mut self.intakes[intake]);
        let header = ring.header(line);
        let payload = ring.long_payload(line, note, host);
        let (len, lines) = (payload.len(), payload.lines());
        lookout::fetch_next(*ring, consumer, (lines, len), &host.layout);
        sink.deliver(header, &payload);
        let tray = payload.finish();
        consumer.release(*ring, lines);
        lookout.pass(consumer.head(), (lines, len));
        self.traffic.received.count(len);
        self.trays.keep(host, tray.map(|tray| Tray { warm: len, ..tray }));
    }

    #[inline(always)]
    fn freed_room(&self) {
        sync::waker_fence();
        if self.own_state.has_blocked.load(Relaxed) != 0 {
            self.wake_blocked();
        }
    }

    #[cold]
    fn wake_blocked(&self) {
        self.own_state.has_blocked.swap(0, AcqRel);
        for (word, bits) in self.own_state.blocked.iter().enumerate() {
            let mut bits = bits.swap(0, AcqRel);
            while bits != 0 {
                let first = 64 * word + bits.trailing_zeros() as usize;
                (first..self.rank_states.len()).step_by(512).for_each(|rank| self.host.wake(rank));
                bits &= bits - 1;
            }
        }
    }
}
