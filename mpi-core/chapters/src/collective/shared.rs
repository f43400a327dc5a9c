//! The fast path for short blocking collectives on one host: one round in a shared area, and no message.

use std::sync::atomic::Ordering::Relaxed;

use mpi_base::{Result, ensure};
use mpi_engine::protocol::state::Awaited;
use mpi_engine::route::ContextOffset;
use mpi_engine::wait;
use mpi_fabric::job::Job;
use mpi_memory::buffer::{Buffer, Contiguous};
use mpi_memory::datatype::Basic;
use mpi_memory::reduction::Builtin;
use mpi_memory::reduction::kernel::Kernel;

use super::algorithm::allreduce::Survivors;
use super::area::{Area, Call, POLLED_BYTES, Round};
use super::state::State;
use super::{Blocks, Collective};
use crate::communicator::Communicator;

/// A communicator asks for an area at this call, so that a short-lived one does not pay for it.
const WORTH_AN_AREA: u32 = 4;
/// The last rank to arrive may reduce this much by itself, while the other CPUs wait; and more where those are few.
const FOLDED_ANYWHERE: usize = 128 << 10;
const FOLDED_ON_ONE_CPU: usize = 1 << 20;
const ROUNDS_PER_PROGRESS: u32 = 8;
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
    /// Takes the area that is set aside for `MPI_COMM_WORLD`, which this is, if its ranks share memory.
    pub(crate) fn take_area_of_world(&self) {
        let job = self.job();
        let suits = job.shares_memory && !job.has_several_hosts() && Area::suits(job.host, self.size());
        let join = || if suits { Area::join(job.host, 0, self.rank(), self.size()) } else { None };
        self.collectives().area.get_or_init(join);
    }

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
        if self.is_inter() || !self.is_near() || !Area::suits(host, self.size()) {
            return Ok(self.collectives().area.get_or_init(|| None).as_ref());
        }
        if self.collectives().calls_without_area.fetch_add(1, Relaxed) + 1 < WORTH_AN_AREA {
            return Ok(None);
        }
        let taken = (self.rank() == 0).then(|| Area::take(host)).flatten();
        let number = Buffer::holding(&taken.unwrap_or(NO_AREA))?;
        self.run(Collective::Broadcast { data: number.clone(), role: self.role(0)? })?;
        let area = Area::join(host, number.load(0), self.rank(), self.size());
        Ok(self.collectives().area.get_or_init(|| area).as_ref())
    }

    #[inline(always)]
    fn meet(&self, round: Round<'_>, if_last: impl FnOnce(&mut [u8])) -> Result<()> {
        if round.arrive(if_last) {
            self.wake_all();
        }
        if round.number().is_multiple_of(ROUNDS_PER_PROGRESS) {
            // The slowest rank never waits, and its other operations must move all the same.
            wait::progress();
        }
        let agree = wait::glance(
            self.job().host,
            #[inline(always)]
            || round.outcome(),
        )
        .unwrap_or_else(|| self.await_round(round));
        ensure!(agree, NotSame, "mismatched collectives: another rank is in a different call, or has a different size");
        Ok(())
    }

    #[inline(never)]
    fn await_round(&self, round: Round<'_>) -> bool {
        let context = self.context(ContextOffset::Collective);
        let note = || Awaited::Round { context, absent: round.absent().map(|rank| rank as i32) };
        wait::until_noting(|| round.outcome(), || Some(note()))
    }

    /// Runs a collective in the area. False if it does not suit, which it then does on no rank.
    #[inline(always)]
    pub(super) fn run_in_area(&self, collective: &Collective) -> Result<bool> {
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
                    .map(|area| self.allreduce_in(area, kernel, send, receive))
                    .transpose()?
                    .is_some()
            }
            Collective::Allgather { send, receive } => self.allgather_in_area(send.as_ref(), receive)?,
            Collective::Alltoall { send, receive } => self.alltoall_in_area(send.as_ref(), receive)?,
            _ => false,
        })
    }

    /// The fast path of a blocking all-reduce of a few predefined values. With `None` nothing has happened.
    #[inline(always)]
    pub fn allreduce_fast(
        &self,
        send: Contiguous,
        receive: Contiguous,
        operation: Builtin,
        basic: Basic,
    ) -> Option<Result<()>> {
        let area = self.annexes.find::<State>()?.area.get()?.as_ref()?;
        if !(self.engine().is_gate_open() && area.is_polled() && area.holds(receive.len())) {
            return None;
        }
        Some(self.allreduce_polled(area, Kernel::find(operation, basic)?, send, receive))
    }

    #[inline(always)]
    fn allreduce_polled(&self, area: &Area, kernel: Kernel, send: Contiguous, receive: Contiguous) -> Result<()> {
        let round = area.begin(Call::Allreduce, receive.len());
        send.copy_to(round.contiguous_part(self.rank()));
        self.meet(round, |_| {})?;
        if self.size() == 2 {
            // This rank's own part is by now in the other's cache.
            let other = round.contiguous_part(1 - self.rank());
            let (left, right) = if self.rank() == 0 { (send, other) } else { (other, send) };
            kernel.apply_contiguous(left, right, receive);
        } else {
            self.fold_polled(round, kernel, &receive.into());
        }
        Ok(())
    }

    #[inline(never)]
    fn allreduce_in(&self, area: &Area, kernel: Kernel, send: &Buffer, receive: &Buffer) -> Result<()> {
        if let Some((send, receive)) = send.as_contiguous().zip(receive.as_contiguous()).filter(|_| area.is_polled()) {
            return self.allreduce_polled(area, kernel, send, receive);
        }
        let (size, len) = (self.size(), receive.len());
        let round = area.begin(Call::Allreduce, len);
        send.copy_to(&round.part(self.rank()));
        self.meet(round, |operands| fold(kernel, operands, size, len))?;
        if area.is_polled() {
            self.fold_polled(round, kernel, receive)
        } else {
            round.part(size - 1).copy_to(receive)
        }
        Ok(())
    }

    #[inline(never)]
    fn fold_polled(&self, round: Round<'_>, kernel: Kernel, receive: &Buffer) {
        let (size, len) = (self.size(), receive.len());
        let operands = if size * len <= 256 { &mut [0; 256][..] } else { &mut [0; POLLED_BYTES][..] };
        (0..size).for_each(|rank| round.part(rank).read(&mut operands[rank * len..][..len]));
        fold(kernel, operands, size, len);
        receive.write(&operands[(size - 1) * len..][..len]);
    }

    fn allgather_in_area(&self, send: Option<&Buffer>, receive: &Blocks) -> Result<bool> {
        let Some(len) = receive.even_len() else { return Ok(false) };
        let Some(area) = self.area_for(len)? else { return Ok(false) };
        let round = area.begin(Call::Allgather, len);
        let own = super::algorithm::copy_own(send.unwrap_or(&receive.block(self.rank())), &round.part(self.rank()));
        self.meet(round, |_| {})?;
        (0..self.size()).for_each(|rank| round.part(rank).copy_to(&receive.block(rank)));
        own.map(|()| true)
    }

    fn alltoall_in_area(&self, send: Option<&Blocks>, receive: &Blocks) -> Result<bool> {
        let Some(len) = receive.even_len() else { return Ok(false) };
        let Some(area) = self.area_for(receive.total())? else { return Ok(false) };
        let (round, send, mut fits) = (area.begin(Call::Alltoall, receive.total()), send.unwrap_or(receive), Ok(()));
        for to in 0..self.size() {
            fits = fits.and(super::algorithm::copy_own(&send.block(to), &round.part(self.rank()).slice(to * len, len)));
        }
        self.meet(round, |_| {})?;
        (0..self.size()).for_each(|from| round.part(from).slice(self.rank() * len, len).copy_to(&receive.block(from)));
        fits.map(|()| true)
    }
}
