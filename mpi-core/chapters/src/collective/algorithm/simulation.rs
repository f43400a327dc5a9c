//! Many ranks in one thread, whose messages and turns come in an order that a seed decides.

use std::collections::{BTreeMap, VecDeque};
use std::sync::LazyLock;
use std::task::{Context, Waker};

use mpi_base::Error;
use mpi_base::Guarded;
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

/// An index into `Network::complete`.
type Request = usize;

#[derive(Default)]
struct Channel {
    sends: VecDeque<(Request, Buffer)>,
    receives: VecDeque<(Request, Target)>,
}

#[derive(Default)]
struct Network {
    /// By context, sender and receiver.
    channels: BTreeMap<(bool, usize, usize), Channel>,
    complete: Vec<bool>,
    /// Whether sends are buffered. If not, each waits for its receive, and its data is read only then.
    eager: bool,
    sent: usize,
    /// The turns of the scheduler since anything has moved.
    idle: u32,
}

impl Network {
    fn request(&mut self, complete: bool) -> Request {
        self.complete.push(complete);
        self.complete.len() - 1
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
        let eager = network.eager;
        let send = (network.request(eager), if eager { data.duplicate().unwrap() } else { data.clone() });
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
        let request = network.request(false);
        network
            .channels
            .entry((self.across, self.others.start + from, self.id.0))
            .or_default()
            .receives
            .push_back((request, target));
        request
    }

    fn wait(&self, request: Request) -> impl Future<Output = ()> + Send {
        task::when(move || self.network.lock().complete[request].then_some(()))
    }

    fn fail(&self, error: Error) {
        self.failure.lock().get_or_insert(error);
    }

    fn board(&self) -> Option<&LazyBoard> {
        self.board.as_ref()
    }

    fn place(&self, rank: usize) -> (&'static Host, usize) {
        (host(), rank)
    }

    fn watch(&self, look: impl Fn(bool) -> Option<usize> + Send + Sync) -> impl Future<Output = ()> + Send {
        // The first look always fails, so that no rank gets through several steps in one turn.
        let mut looks = 0;
        task::when(move || {
            looks += 1;
            (looks > 1 && look(looks > 3).is_none()).then(|| self.network.lock().idle = 0)
        })
    }
}

/// Runs `program` on each rank of two groups, with its team across and its team within. Gives the messages sent.
pub fn two_groups(sizes: [usize; 2], seed: u64, program: impl AsyncFn(usize, &Member, &Member)) -> usize {
    simulate(sizes, seed, false, program)
}

fn simulate(sizes: [usize; 2], seed: u64, has_board: bool, program: impl AsyncFn(usize, &Member, &Member)) -> usize {
    let network = Guarded::new(Network { eager: seed & 1 == 1, ..Network::default() });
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
    let mut ranks: Vec<_> = (0..groups[1].end).map(|id| Box::pin(rank(id))).collect();
    while !ranks.is_empty() {
        ranks.retain_mut(|rank| toss() || rank.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending());
        let Network { channels, complete, idle, .. } = &mut *network.lock();
        *idle += 1;
        channels.retain(|_, channel| {
            while !channel.sends.is_empty() && !channel.receives.is_empty() && toss() {
                let ((send, data), (receive, target)) =
                    channel.sends.pop_front().zip(channel.receives.pop_front()).unwrap();
                assert_eq!(data.len(), target.len(), "a message and its receive differ in length");
                target.take(0, &&data.to_vec().unwrap()[..]);
                [send, receive].into_iter().for_each(|request| complete[request] = true);
                *idle = 0;
            }
            !channel.sends.is_empty() || !channel.receives.is_empty()
        });
        assert!(*idle < 200, "the ranks are deadlocked");
    }
    assert!(network.lock().channels.is_empty(), "a message or a receive is left over");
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
