//! Two endpoints on loopback, each in its own domain, driven by one thread.

pub mod scenarios;

use std::collections::VecDeque;
use std::thread;
use std::time::{Duration, Instant};

use ofi_safe::*;

/// Only a hang takes this long.
pub const PATIENCE: Duration = Duration::from_secs(60);
pub const ALL_CAPS: Caps = Caps::MSG.union(Caps::TAGGED).union(Caps::RMA).union(Caps::ATOMIC);

pub fn hints(provider: &str) -> Hints {
    let hints = Hints::new().provider(provider).caps(ALL_CAPS);
    if provider == "shm" { hints } else { hints.source("127.0.0.1") }
}

pub fn pattern(len: usize) -> Vec<u8> {
    let mut bytes = Vec::from_iter(0..251).repeat(len.div_ceil(251));
    bytes.truncate(len);
    bytes
}

/// Repeats `step` until it gives a value.
#[track_caller]
pub fn until<V>(mut step: impl FnMut() -> Option<V>) -> V {
    let start = Instant::now();
    loop {
        if let Some(value) = step() {
            return value;
        }
        assert!(start.elapsed() < PATIENCE, "nothing happened");
        thread::yield_now();
    }
}

pub struct Side {
    pub ep: Endpoint<u32>,
    pub other: Peer,
    events: VecDeque<Event<u32>>,
}

pub struct Pair {
    pub a: Side,
    pub b: Side,
}

pub fn endpoint<T>(info: &Info, wait: Wait) -> Result<Endpoint<T>> {
    let domain = info.open()?;
    domain.endpoint(&domain.address_vector(2)?, domain.completion_queue(128, wait)?, &[])
}

impl Pair {
    pub fn new(hints: &Hints) -> Result<Self> {
        let info = hints.first()?;
        Self::join(endpoint(&info, Wait::Poll)?, endpoint(&info, Wait::Poll)?)
    }

    pub fn join(a: Endpoint<u32>, b: Endpoint<u32>) -> Result<Self> {
        let (to_b, to_a) = (a.peers().insert(&b.address()?)?, b.peers().insert(&a.address()?)?);
        let side = |ep, other| Side { ep, other, events: VecDeque::new() };
        Ok(Self { a: side(a, to_b), b: side(b, to_a) })
    }

    pub fn pump(&mut self) {
        for side in [&mut self.a, &mut self.b] {
            side.events.extend(side.ep.poll().unwrap());
        }
    }

    /// Has `a` post an operation, as often as it takes.
    pub fn post(
        &mut self,
        buffer: Buffer,
        mut post: impl FnMut(&mut Endpoint<u32>, Buffer) -> Result<(), Failed<u32>>,
    ) {
        let mut buffer = Some(buffer);
        self.inject(|ep| {
            post(ep, buffer.take().unwrap()).map_err(|failed| {
                buffer = Some(failed.buffer);
                failed.error
            })
        });
    }

    pub fn inject(&mut self, mut inject: impl FnMut(&mut Endpoint<u32>) -> Result<()>) {
        until(|| match inject(&mut self.a.ep) {
            Err(Error::Again) => {
                self.pump();
                None
            }
            result => Some(result),
        })
        .unwrap();
    }

    #[track_caller]
    pub fn event(&mut self, side: fn(&mut Self) -> &mut Side) -> Event<u32> {
        until(|| {
            self.pump();
            side(self).events.pop_front()
        })
    }

    #[track_caller]
    pub fn done(&mut self, side: fn(&mut Self) -> &mut Side) -> Completion<u32> {
        match self.event(side) {
            Event::Done(done) => done,
            other => panic!("{other:?}"),
        }
    }

    /// A region of `b`, and `a`'s handle on it. The key travels as bytes.
    pub fn share(&self, len: usize, access: Access) -> Result<(Region, RemoteRegion)> {
        let region = self.b.ep.region(len, access)?;
        let remote = self.a.ep.remote(self.a.other, &RegionKey::from_bytes(region.key().as_bytes())?)?;
        Ok((region, remote))
    }

    #[track_caller]
    pub fn await_bytes(&mut self, region: &Region, offset: usize, expected: &[u8]) {
        let mut seen = vec![0; expected.len()];
        until(|| {
            self.pump();
            region.read(offset, &mut seen).unwrap();
            (seen == expected).then_some(())
        });
    }
}

pub fn a(pair: &mut Pair) -> &mut Side {
    &mut pair.a
}

pub fn b(pair: &mut Pair) -> &mut Side {
    &mut pair.b
}
