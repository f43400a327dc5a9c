//! Many ranks in one thread, whose messages and turns come in an order that a seed decides.

pub mod call;
mod deaths;

use std::collections::{BTreeMap, VecDeque};
use std::sync::LazyLock;
use std::task::{Context, Waker};

use mpi_base::{Error, Guarded, Result, error};
use mpi_engine::{Target, task};
use mpi_fabric::host::{Domains, Host};
use mpi_memory::Buffer;

use crate::collective::board::Tally;
use crate::collective::lazy_board::{LazyBoard, Origin};
use crate::collective::team::Team;

/// The ranks of the simulated host. Eight share a cache, and 48 a NUMA node.
pub const HOST_RANKS: usize = 256;

fn host() -> &'static Host {
    static HOST: LazyLock<Host> = LazyLock::new(|| {
        let host = Host::private(0, HOST_RANKS).unwrap();
        (0..HOST_RANKS)
            .for_each(|rank| host.set_domains(rank, Domains { cache: rank as u32 / 8, node: rank as u32 / 48 }));
        host
    });
    &HOST
}

/// An index into `Network::ends`.
type Request = usize;

/// What has become of a rank.
#[derive(Clone, Default)]
struct Fate {
    /// It dies instead of taking this step: a send, a receive, or a wait.
    last_step: Option<usize>,
    steps: usize,
    /// The dead that it has heard of. Its transfers with those fail.
    mourned: Vec<usize>,
    /// Whether all its transfers fail, as they do a little later, and after the first that has.
    is_broken: bool,
}

impl Fate {
    fn is_dead(&self) -> bool {
        self.last_step.is_some_and(|last| self.steps > last)
    }

    fn has_given_up_on(&self, other: usize) -> bool {
        self.is_broken || self.mourned.contains(&other)
    }
}

fn death() -> Error {
    error!(ProcFailed, "a rank has died")
}

#[derive(Default)]
struct Channel {
    sends: VecDeque<(Request, Buffer)>,
    receives: VecDeque<(Request, Target)>,
}

#[derive(Default)]
struct Network {
    /// By context, sender and receiver.
    channels: BTreeMap<(bool, usize, usize), Channel>,
    /// Whether each request has succeeded, once it has ended.
    ends: Vec<Option<bool>>,
    fates: Vec<Fate>,
    /// Whether sends are buffered. If not, each waits for its receive, and its data is read only then.
    eager: bool,
    sent: usize,
    /// The turns of the scheduler since anything has moved.
    idle: u32,
}

impl Network {
    fn request(&mut self, end: Option<bool>) -> Request {
        self.ends.push(end);
        self.ends.len() - 1
    }

    /// Counts a step of a rank. False if it does not live to take it.
    fn step(&mut self, id: usize) -> bool {
        self.fates[id].steps += 1;
        !self.fates[id].is_dead()
    }

    /// Moves some messages, loses some of those that the dead have sent, and fails what their ranks have given up.
    fn carry(&mut self, toss: &mut impl FnMut() -> bool) {
        let Self { channels, ends, fates, idle, eager, .. } = self;
        channels.retain(|&(_, from, to), Channel { sends, receives }| {
            let is_cut = fates[from].is_dead() && (!*eager || toss());
            if is_cut || (!*eager && fates[from].has_given_up_on(to)) {
                sends.drain(..).for_each(|(request, _)| _ = ends[request].get_or_insert(false));
            }
            if fates[to].is_dead() || fates[to].has_given_up_on(from) {
                receives.drain(..).for_each(|(request, _)| ends[request] = Some(false));
            }
            while !sends.is_empty() && !receives.is_empty() && toss() {
                let ((send, data), (receive, target)) = sends.pop_front().zip(receives.pop_front()).unwrap();
                assert_eq!(data.len(), target.len(), "a message and its receive differ in length");
                target.take(0, &&data.to_vec().unwrap()[..]);
                [send, receive].into_iter().for_each(|request| ends[request] = Some(true));
                *idle = 0;
            }
            !sends.is_empty() || !receives.is_empty()
        });
    }

    /// Has some ranks hear of some deaths.
    fn spread_news(&mut self, toss: &mut impl FnMut() -> bool) {
        let dead: Vec<_> = (0..self.fates.len()).filter(|&id| self.fates[id].is_dead()).collect();
        for fate in self.fates.iter_mut().filter(|fate| !dead.is_empty() && !fate.is_broken) {
            fate.is_broken = !fate.mourned.is_empty() && toss() && toss() && toss();
            fate.mourned.extend(dead.iter().filter(|_| toss() && toss()));
        }
    }
}

pub struct Member<'a> {
    network: &'a Guarded<Network>,
    /// Its number among all ranks, and the number of the first of its own group.
    id: (usize, usize),
    /// The ranks that it sends to.
    others: std::ops::Range<usize>,
    across: bool,
    crowded: bool,
    board: Option<LazyBoard>,
    failure: Guarded<Option<Error>>,
}

impl Member<'_> {
    fn fate(&self) -> Fate {
        self.network.lock().fates[self.id.0].clone()
    }

    /// Has it die after some more steps.
    fn die_after(&self, steps: usize) {
        let fate = &mut self.network.lock().fates[self.id.0];
        fate.last_step = Some(fate.steps + steps);
    }

    /// The first error since the last call. One that nobody has taken fails the test.
    pub fn take_failure(&self) -> Option<Error> {
        self.failure.lock().take()
    }

    /// What it has done on its board since the last call.
    pub fn take_tally(&self) -> Tally {
        std::mem::take(&mut self.board().and_then(LazyBoard::get).unwrap().board.tally.lock().unwrap())
    }
}

impl Team for Member<'_> {
    type Request = Request;

    fn rank(&self) -> usize {
        self.id.0 - self.id.1
    }

    fn size(&self) -> usize {
        self.others.len()
    }

    fn is_crowded(&self) -> bool {
        self.crowded
    }

    fn start_send(&self, to: usize, data: &Buffer) -> Request {
        assert!(to < self.size());
        let mut network = self.network.lock();
        if !network.step(self.id.0) || network.fates[self.id.0].has_given_up_on(self.others.start + to) {
            return network.request(Some(false));
        }
        let eager = network.eager;
        let send =
            (network.request(eager.then_some(true)), if eager { data.duplicate().unwrap() } else { data.clone() });
        network.sent += 1;
        network
            .channels
            .entry((self.across, self.id.0, self.others.start + to))
            .or_default()
            .sends
            .push_back(send.clone());
        send.0
    }

    fn start_receive(&self, from: usize, target: Target) -> Request {
        assert!(from < self.size());
        let mut network = self.network.lock();
        network.step(self.id.0);
        let request = network.request(None);
        network
            .channels
            .entry((self.across, self.others.start + from, self.id.0))
            .or_default()
            .receives
            .push_back((request, target));
        request
    }

    fn wait(&self, request: Request) -> impl Future<Output = ()> + Send {
        self.network.lock().step(self.id.0);
        task::when(move || {
            let has_succeeded = self.network.lock().ends[request];
            if !has_succeeded.filter(|_| !self.fate().is_dead())? {
                self.fail(death());
            }
            Some(())
        })
    }

    fn fail(&self, error: Error) {
        self.network.lock().fates[self.id.0].is_broken |= error.is_fault();
        self.failure.lock().get_or_insert(error);
    }

    fn check(&self) -> Result<()> {
        if self.network.lock().fates[self.id.0].is_broken { Err(death()) } else { Ok(()) }
    }

    fn board(&self) -> Option<&LazyBoard> {
        self.board.as_ref()
    }

    fn place(&self, rank: usize) -> (&'static Host, usize) {
        (host(), rank)
    }

    fn watch(&self, look: impl Fn(bool) -> Option<usize> + Send + Sync) -> impl Future<Output = Result<()>> + Send {
        self.network.lock().step(self.id.0);
        // The first look always fails, so that no rank gets through several steps in one turn.
        let mut looks = 0;
        task::when(move || {
            looks += 1;
            let absent = (looks > 1).then(|| look(looks > 3))?;
            if absent.is_some_and(|rank| !self.fate().has_given_up_on(self.others.start + rank)) {
                return None;
            }
            self.network.lock().idle = 0;
            Some(absent.map_or(Ok(()), |_| Err(death())))
        })
    }
}

/// Runs `program` on each rank of two groups, with its team across and its team within. Gives the messages sent.
pub fn two_groups(sizes: [usize; 2], seed: u64, program: impl AsyncFn(usize, &Member, &Member)) -> usize {
    simulate(sizes, seed, false, program)
}

fn simulate(sizes: [usize; 2], seed: u64, has_board: bool, program: impl AsyncFn(usize, &Member, &Member)) -> usize {
    let fates = vec![Fate::default(); sizes[0] + sizes[1]];
    let network = Guarded::new(Network { eager: seed & 1 == 1, fates, ..Network::default() });
    let groups = [0..sizes[0], sizes[0]..sizes[0] + sizes[1]];
    let mut state = seed | 1;
    let mut toss = || {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        state >> 63 == 1
    };
    let rank = async |id: usize| {
        let side = usize::from(id >= sizes[0]);
        let member = |across: bool| {
            let others = groups[side ^ usize::from(across)].clone();
            let (board, failure) = (has_board.then(|| LazyBoard::new(Origin::AtOnce)), Guarded::default());
            Member {
                network: &network,
                id: (id, groups[side].start),
                others,
                across,
                crowded: seed & 2 == 2,
                board,
                failure,
            }
        };
        let (across, within) = (member(true), member(false));
        program(side, &across, &within).await;
        assert_eq!(across.take_failure().or(within.take_failure()).map(|error| error.to_string()), None);
    };
    // The dead stay as they are until the others have ended.
    let mut ranks: Vec<_> = (0..groups[1].end).map(|id| (id, Box::pin(rank(id)))).collect();
    let is_dead = |id: usize| network.lock().fates[id].is_dead();
    while ranks.iter().any(|&(id, _)| !is_dead(id)) {
        let context = &mut Context::from_waker(Waker::noop());
        ranks.retain_mut(|(id, rank)| is_dead(*id) || toss() || rank.as_mut().poll(context).is_pending());
        let network = &mut *network.lock();
        network.idle += 1;
        network.spread_news(&mut toss);
        network.carry(&mut toss);
        assert!(network.idle < 400, "the ranks are deadlocked");
    }
    assert!(!ranks.is_empty() || network.lock().channels.is_empty(), "a message or a receive is left over");
    network.lock().sent
}

/// Runs `program` on each rank of one group. Gives the messages sent.
pub fn one_group(size: usize, seed: u64, program: impl AsyncFn(&Member)) -> usize {
    two_groups([size, 0], seed, async |_, _, within| program(within).await)
}

/// As [`one_group`], where the ranks have a board.
pub fn on_a_board(size: usize, seed: u64, program: impl AsyncFn(&Member)) -> usize {
    // The tests would otherwise take each other's panels.
    static TURN: Guarded<()> = Guarded::new(());
    let _turn = TURN.lock();
    simulate([size, 0], seed, true, async |_, _, within| program(within).await)
}
