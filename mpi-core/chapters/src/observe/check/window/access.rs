//! Puts, gets and accumulates: their types, their buffers, and the bytes that they touch.

use std::ops::Range;

use mpi_base::system;
use mpi_memory::{Builtin, Run};

use super::conflict::{Effect, Touch};
use super::ledger::{Ledger, SharedLoan};
use super::ledger_of;
use crate::observe::check::finding::Finding;
use crate::observe::check::memory::{Loan, MOST_BLOCKS};
use crate::observe::check::signature::Signature;
use crate::observe::data::{Typed, Use, blocks_of, blocks_of_run};
use crate::observe::origin::Origin;
use crate::window::access::Place;
use crate::window::{Epoch, Flavor, Window};

/// How an access combines its data with the target's.
#[derive(Clone, Copy)]
pub enum Combination {
    /// A put or a get.
    Copy,
    /// An accumulate, which may fetch.
    Operation(Builtin),
    /// `MPI_Compare_and_swap`.
    Swap,
}

/// A one-sided call that has succeeded.
pub struct Access<'a> {
    /// The memory at its target.
    pub place: Place<'a>,
    /// What it does there.
    pub combination: Combination,
    /// The data that goes there.
    pub source: Option<Typed>,
    /// Where the target's data goes.
    pub result: Option<Typed>,
    /// Whether it gives a request.
    pub has_request: bool,
}

impl Access<'_> {
    pub(in crate::observe) fn buffers(&self) -> Vec<(mpi_memory::Buffer, Use)> {
        let source = self.source.iter().map(|it| (it.buffer.clone(), Use::Read));
        source
            .chain(self.result.iter().map(|it| (it.buffer.slice(0, self.bytes().min(it.buffer.len())), Use::Write)))
            .collect()
    }

    /// How many of the target's bytes it touches.
    pub(in crate::observe) fn bytes(&self) -> usize {
        let named = self.place.count * self.place.map.size();
        self.source.as_ref().filter(|_| self.result.is_none()).map_or(named, |source| source.buffer.len())
    }

    fn compare_types(&self, origin: &Origin) {
        let target = Some(&**self.place.map);
        let there = Signature::of(target, self.place.count * self.place.map.size());
        let own = |data: &Typed| Signature::of(data.map.as_deref(), data.buffer.len());
        let source = self.source.as_ref().map(own).filter(|source| !source.begins(target));
        let result = self.result.as_ref().filter(|result| !there.begins(result.map.as_deref())).map(own);
        if let Some(here) = source.or(result) {
            Finding::new("the origin and the target of an access differ in their types")
                .by_this_rank(origin, &format!("has {here} at the origin, and {there} at the target"))
                .report("Use the same sequence of predefined types on both sides.");
        }
    }

    fn effect(&self) -> Option<Effect> {
        Some(match self.combination {
            Combination::Copy if self.source.is_some() => Effect::Write,
            Combination::Copy => Effect::Read,
            Combination::Operation(operation) => Effect::update(operation, self.place.map.uniform()?),
            Combination::Swap => Effect::Swap { basic: self.place.map.uniform()? as u8 },
        })
    }

    /// The first blocks that it touches, counted from the base of the target's window.
    fn blocks(&self, unit: usize) -> Vec<Range<usize>> {
        let (map, mut blocks) = (self.place.map, Vec::new());
        let mut add =
            |run: Run| blocks.extend(blocks_of_run(run.offset as usize, run).take(MOST_BLOCKS - blocks.len()));
        let start = self.place.displacement.wrapping_mul(unit as isize);
        match map.dense_offset() {
            Some(offset) => add(Run { offset: start.wrapping_add(offset), len: self.bytes(), count: 1, stride: 0 }),
            None => map.layout.visit_row(start, map.extent(), 0, self.bytes(), &mut add),
        }
        blocks
    }

    /// The blocks of its own buffers that lie in this rank's window, which other ranks may reach at the same time.
    fn own_blocks(&self, window: &Window) -> Vec<(Range<usize>, Effect)> {
        let (base, size) = match window.flavor {
            Flavor::Dynamic => (0, usize::MAX),
            _ => (window.own().base.addr(), window.own().size),
        };
        let mut all = Vec::new();
        for (buffer, how) in self.buffers() {
            let within =
                |block: Range<usize>| block.start.saturating_sub(base)..block.end.saturating_sub(base).min(size);
            let blocks = blocks_of(&buffer, MOST_BLOCKS).into_iter().map(within).filter(|block| !block.is_empty());
            all.extend(blocks.map(|block| (block, if how == Use::Read { Effect::Read } else { Effect::Write })));
        }
        all
    }
}

/// Checks an access to a target, and remembers it. It gives the loan of its buffers, for its request to end.
pub(in crate::observe) fn note(
    origin: &Origin,
    window: &Window,
    target: usize,
    access: &Access<'_>,
) -> Option<SharedLoan> {
    access.compare_types(origin);
    let loan = Loan::take(origin, &access.buffers(), true);
    let (effect, epoch, fetches) = (access.effect()?, window.epoch_at(target), access.result.is_some());
    let (group, own) = (window.group(), window.comm.rank());
    let mut ledger = ledger_of(window);
    let known = ledger.horizon();
    let rank = group.peer(own);
    let touch = |bytes, effect, time| Touch { bytes, effect, rank, origin: origin.clone(), time };
    let (whole_epoch, until_now) = (0.0..f64::INFINITY, known..system::time());
    // The wait for a request that fetches completes the access, and is not followed here.
    let stays_open = !(fetches && access.has_request);

    let open: Vec<_> =
        access.blocks(window.unit_at(target)).into_iter().map(|it| touch(it, effect, whole_epoch.clone())).collect();
    let earlier = ledger.unfinished.get(&target).into_iter().flat_map(|it| &it.touches);
    let mut conflicts =
        earlier.flat_map(|earlier| open.iter().filter_map(|it| Some((earlier.find_conflict(it, true)?, it))));
    if let Some((earlier, later)) = conflicts.next() {
        earlier.report_conflict(later, group.peer(target));
    }
    let tell = |ledger: &mut Ledger, target, touch: Touch, lasts: bool| match epoch {
        Epoch::Fence => ledger.keep_for_target(target, touch, |it| &mut it.fenced),
        Epoch::Started => ledger.keep_for_target(target, touch, |it| &mut it.started),
        Epoch::Shared if lasts => {
            ledger.keep_until_complete(target, Touch { time: until_now.clone(), ..touch }, fetches)
        }
        Epoch::Shared => {
            ledger.keep_for_target(target, Touch { time: until_now.clone(), ..touch }, |it| &mut it.passive)
        }
        Epoch::Exclusive => {}
    };
    for touch in open {
        if stays_open {
            ledger.keep_open(target, touch.clone(), fetches);
        }
        tell(&mut ledger, target, touch, stays_open);
    }
    // A rank's own exposure need not last as long as its access to others, so those cannot be compared.
    for (bytes, effect) in access.own_blocks(window).into_iter().filter(|_| epoch != Epoch::Started) {
        tell(&mut ledger, own, touch(bytes, effect, whole_epoch.clone()), false);
    }
    if epoch == Epoch::Fence {
        ledger.fenced_access.get_or_insert_with(|| origin.clone());
    }
    ledger.keep_loan(target, loan)
}
