//! Short blocking collectives on a crowded host: one round in a shared area, and no message.

use std::sync::atomic::Ordering::Relaxed;

use mpi_base::settings::{self, Collectives};
use mpi_base::{Result, ensure};
use mpi_engine::{ANY_SOURCE, ContextOffset, Envelope, wait};
use mpi_fabric::job::Job;
use mpi_memory::{Buffer, Kernel};

use super::area::{Area, Call, Round};
use super::comm_team::make_progress_in_turn;
use super::grouping::Survivors;
use super::lazy_board::WORTH_SHARED_MEMORY;
use super::{Blocks, Collective};
use crate::communicator::Communicator;

/// The last rank to arrive may reduce this much by itself, while the other CPUs wait; and more where those are few.
pub(super) const FOLDED_ANYWHERE: usize = 128 << 10;
const FOLDED_ON_ONE_CPU: usize = 1 << 20;
const NO_AREA: usize = usize::MAX;

#[inline(always)]
fn is_worth_folding(job: &Job, bytes: usize) -> bool {
    bytes <= FOLDED_ANYWHERE || bytes.saturating_mul(job.host.cpus() as usize) <= FOLDED_ON_ONE_CPU
}

/// Combines `size` adjacent operands into the last one, grouped as an all-reduce by messages would.
#[inline]
pub(super) fn fold(kernel: Kernel, operands: &mut [u8], size: usize, len: usize) {
    let mut combine = |left: usize, right: usize| {
        let (before, from) = operands.split_at_mut(right * len);
        kernel.fold_into(&before[left * len..][..len], &mut from[..len]);
    };
    let survivors = Survivors::of(size);
    (0..survivors.pairs).for_each(|pair| combine(2 * pair, 2 * pair + 1));
    let mut distance = 1;
    while distance < survivors.count {
        let mut place = 2 * distance - 1;
        while place < survivors.count {
            combine(survivors.rank(place - distance), survivors.rank(place));
            place += 2 * distance;
        }
        distance *= 2;
    }
}

impl Communicator {
    /// The area, if there is one that holds `len` bytes from each rank.
    #[inline(always)]
    fn area_for(&self, len: usize) -> Result<Option<&Area>> {
        let area = match self.collectives().area.get() {
            Some(area) => area.as_ref(),
            None => self.agree_on_area()?,
        };
        Ok(area.filter(|area| area.holds(len)))
    }

    #[cold]
    fn agree_on_area(&self) -> Result<Option<&Area>> {
        let host = self.job().host;
        let is_allowed = settings::collectives() != Collectives::Messages;
        if self.is_inter() || !self.is_near() || !Area::suits(host, self.size()) || !is_allowed {
            return Ok(self.collectives().area.get_or_init(|| None).as_ref());
        }
        let indices = || self.group.peers().filter_map(|peer| self.job().near(peer)).collect();
        if self.is_world() {
            return Ok(self.collectives().area.get_or_init(|| Area::join(host, 0, indices(), self.rank())).as_ref());
        }
        if self.collectives().calls_without_area.fetch_add(1, Relaxed) + 1 < WORTH_SHARED_MEMORY {
            return Ok(None);
        }
        let taken = (self.rank() == 0).then(|| Area::take(host)).flatten();
        let number = Buffer::holding(&taken.unwrap_or(NO_AREA))?;
        self.run(Collective::Broadcast { data: number.clone(), role: self.role(0)? })?;
        let area = Area::join(host, number.load(0), indices(), self.rank());
        Ok(self.collectives().area.get_or_init(|| area).as_ref())
    }

    #[inline(always)]
    fn meet(&self, round: Round<'_>, if_last: impl FnOnce(&mut [u8])) -> Result<()> {
        if round.arrive(if_last) {
            self.wake_all();
        }
        make_progress_in_turn(self, round.number().into());
        let awaited = Envelope::new(self.context(ContextOffset::Collective), ANY_SOURCE, 0);
        let outcome = || {
            // A round that a member had come through before it died has its outcome by the time that this is known.
            let condition = self.condition().check();
            round.outcome().map(Ok).or(condition.err().map(Err))
        };
        let agree = wait::until_noting(self.engine(), outcome, || Some(awaited))?;
        ensure!(agree, NotSame, "mismatched collectives: another rank is in a different call, or has a different size");
        Ok(())
    }

    /// Runs a collective in the area. False if it does not suit, which it then does on no rank.
    pub(super) fn run_in_area(&self, collective: &Collective, checksum: u32) -> Result<bool> {
        self.condition().check()?;
        Ok(match collective {
            Collective::Barrier => {
                self.area_for(0)?.map(|area| self.meet(area.begin(Call::Barrier, 0), |_| {})).transpose()?.is_some()
            }
            Collective::Allreduce { send, receive, reducer }
                if is_worth_folding(self.job(), receive.len() * self.size()) =>
            {
                let Some(kernel) = reducer.kernel() else { return Ok(false) };
                let send = send.as_ref().unwrap_or(receive);
                self.area_for(receive.len())?
                    .map(|area| self.allreduce_in(area, kernel, [send, receive], checksum))
                    .transpose()?
                    .is_some()
            }
            Collective::Allgather { send, receive } => self.allgather_in_area(send.as_ref(), receive, checksum)?,
            Collective::Alltoall { send, receive } => self.alltoall_in_area(send.as_ref(), receive, checksum)?,
            _ => false,
        })
    }

    fn allreduce_in(&self, area: &Area, kernel: Kernel, [send, receive]: [&Buffer; 2], checksum: u32) -> Result<()> {
        let (size, len) = (self.size(), receive.len());
        let round = area.begin(Call::Allreduce, len).with_checksum(checksum);
        send.copy_to(&round.part(self.rank()));
        self.meet(round, |operands| fold(kernel, operands, size, len))?;
        round.part(size - 1).copy_to(receive);
        Ok(())
    }

    fn allgather_in_area(&self, send: Option<&Buffer>, receive: &Blocks, checksum: u32) -> Result<bool> {
        let Some(len) = receive.even_len() else { return Ok(false) };
        let Some(area) = self.area_for(len)? else { return Ok(false) };
        let round = area.begin(Call::Allgather, len).with_checksum(checksum);
        let own = super::algorithm::copy_own(send.unwrap_or(&receive.block(self.rank())), &round.part(self.rank()));
        self.meet(round, |_| {})?;
        (0..self.size()).for_each(|rank| round.part(rank).copy_to(&receive.block(rank)));
        own.map(|()| true)
    }

    fn alltoall_in_area(&self, send: Option<&Blocks>, receive: &Blocks, checksum: u32) -> Result<bool> {
        let Some(len) = receive.even_len() else { return Ok(false) };
        let Some(area) = self.area_for(receive.total())? else { return Ok(false) };
        let round = area.begin(Call::Alltoall, receive.total()).with_checksum(checksum);
        let (send, mut fits) = (send.unwrap_or(receive), Ok(()));
        for to in 0..self.size() {
            fits = fits.and(super::algorithm::copy_own(&send.block(to), &round.part(self.rank()).slice(to * len, len)));
        }
        self.meet(round, |_| {})?;
        (0..self.size()).for_each(|from| round.part(from).slice(self.rank() * len, len).copy_to(&receive.block(from)));
        fits.map(|()| true)
    }
}
