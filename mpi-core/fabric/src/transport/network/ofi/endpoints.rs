//! A plain endpoint, or the contexts of a scalable one.

use mpi_base::peer::Peer;
use ofi_safe::{AddressVector, Domain, Endpoint, Result, RxContext, TxContext, Wait};

use super::provider::has_few_contexts;
use crate::transport::network::transfers::MOST_OPERATIONS;

/// The most frames that are being sent, and the most receives that are posted for them.
pub(super) const MOST_FRAMES: usize = 64;
/// How many operations an endpoint or a context may have in flight. Transfers must leave room for frames: one that finds
/// no receive holds up the data behind it.
const QUEUE: usize = 2 * MOST_FRAMES + MOST_OPERATIONS;

/// What an operation was for.
pub(super) enum Token {
    Receive,
    Send(Peer),
    /// A piece of a direct transfer, with its id.
    Direct(Peer, u64, Ending),
}

/// What is left to do when a piece of a direct transfer ends.
pub(super) enum Ending {
    Nothing,
    /// A read of a message may have been refused.
    Fetch,
    /// A tagged receive must have got this many bytes.
    Expect(usize),
    /// A buffer of our own is free again. That of a get is first copied to the user's.
    Bounce(Option<Box<mpi_memory::Buffer>>),
}

#[allow(clippy::large_enum_variant, reason = "a process has one or two")]
pub(super) enum Endpoints {
    Plain(Endpoint<Token>),
    /// Direct transfers have a context of their own, so that short messages do not queue behind them.
    Scalable {
        receives: RxContext<Token>,
        sends: TxContext<Token>,
        transfers: TxContext<Token>,
    },
}

/// Evaluates an expression with the endpoint, or with the context that has the given job.
macro_rules! on {
    ($endpoints:expr, $context:ident => $body:expr) => {
        match $endpoints {
            Endpoints::Plain($context) => $body,
            Endpoints::Scalable { $context, .. } => $body,
        }
    };
}
pub(super) use on;

impl Endpoints {
    /// Takes a second transmit context only where each of the `ranks` of the host can, and makes do without it.
    pub fn open(domain: &Domain, peers: &AddressVector, ranks: usize, sleeps_often: bool) -> Result<Self> {
        // A descriptor costs two system calls a message, which only ranks that share CPUs get back.
        // The descriptors of `sockets` work only with its progress thread, which races with closing.
        let wait = if sleeps_often && domain.info().provider() != "sockets" { Wait::Fd } else { Wait::Poll };
        let queue = || domain.completion_queue(QUEUE, wait).or_else(|_| domain.completion_queue(QUEUE, Wait::Poll));
        let scalable = || -> Result<Self> {
            let endpoint = domain.scalable_endpoint(peers, 2, 1)?;
            let transmit = |index| endpoint.tx_context(index, queue()?, &[]);
            Ok(Self::Scalable {
                receives: endpoint.rx_context(0, queue()?, &[])?,
                sends: transmit(0)?,
                transfers: transmit(1)?,
            })
        };
        let limits = domain.info().limits();
        let has_contexts = limits.tx_contexts_per_endpoint >= 2
            && 2 * ranks <= limits.tx_contexts
            && !has_few_contexts(&domain.info().provider());
        has_contexts
            .then(scalable)
            .and_then(Result::ok)
            .map_or_else(|| domain.endpoint(peers, queue()?, &[]).map(Self::Plain), Ok)
    }

    pub fn poll(&mut self) -> Result<Option<ofi_safe::Event<Token>>> {
        match self {
            Self::Plain(endpoint) => endpoint.poll(),
            Self::Scalable { receives, sends, transfers } => sends
                .poll()
                .transpose()
                .or_else(|| transfers.poll().transpose())
                .or_else(|| receives.poll().transpose())
                .transpose(),
        }
    }

    /// The descriptors of all its queues, or none unless each has one.
    pub fn descriptors(&self) -> Vec<std::os::fd::OwnedFd> {
        let all = match self {
            Self::Plain(endpoint) => vec![endpoint.wait_fd()],
            Self::Scalable { receives, sends, transfers } => {
                vec![receives.wait_fd(), sends.wait_fd(), transfers.wait_fd()]
            }
        };
        all.into_iter().map(|each| each.ok()?.try_clone_to_owned().ok()).collect::<Option<_>>().unwrap_or_default()
    }

    /// A queue with no descriptor cannot be armed, and is no reason to stay awake.
    pub fn may_sleep(&mut self) -> bool {
        match self {
            Self::Plain(endpoint) => endpoint.may_sleep().unwrap_or(true),
            Self::Scalable { receives, sends, transfers } => {
                [receives.may_sleep(), sends.may_sleep(), transfers.may_sleep()]
                    .into_iter()
                    .all(|may| may.unwrap_or(true))
            }
        }
    }
}
