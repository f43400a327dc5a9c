//! Many ranks in one thread, whose messages and turns come in an order that a seed decides.

use std::collections::{BTreeMap, VecDeque};
use std::task::{Context, Waker};

use mpi_base::lock::Guarded;
use mpi_engine::protocol::target::Target;
use mpi_engine::task;
use mpi_memory::buffer::Buffer;

use crate::collective::team::Team;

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
}

/// Runs `program` on each rank of two groups, with its team across and its team within. Gives the messages sent.
pub fn two_groups(sizes: [usize; 2], seed: u64, program: impl AsyncFn(usize, &Member, &Member)) -> usize {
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
            Member { network: &network, id: (id, groups[side].start), others, across, crowded: seed & 2 == 2 }
        };
        program(side, &member(true), &member(false)).await;
    };
    let (mut ranks, mut idle): (Vec<_>, _) = ((0..groups[1].end).map(|id| Box::pin(rank(id))).collect(), 0);
    while !ranks.is_empty() {
        ranks.retain_mut(|rank| toss() || rank.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending());
        let Network { channels, complete, .. } = &mut *network.lock();
        idle += 1;
        channels.retain(|_, channel| {
            while !channel.sends.is_empty() && !channel.receives.is_empty() && toss() {
                let ((send, data), (receive, target)) =
                    channel.sends.pop_front().zip(channel.receives.pop_front()).unwrap();
                assert_eq!(data.len(), target.len(), "a message and its receive differ in length");
                target.take(0, &&data.to_vec().unwrap()[..]);
                [send, receive].into_iter().for_each(|request| complete[request] = true);
                idle = 0;
            }
            !channel.sends.is_empty() || !channel.receives.is_empty()
        });
        assert!(idle < 200, "the ranks are deadlocked");
    }
    assert!(network.lock().channels.is_empty(), "a message or a receive is left over");
    network.lock().sent
}

/// Runs `program` on each rank of one group. Gives the messages sent.
pub fn one_group(size: usize, seed: u64, program: impl AsyncFn(&Member)) -> usize {
    two_groups([size, 0], seed, async |_, _, within| program(within).await)
}
