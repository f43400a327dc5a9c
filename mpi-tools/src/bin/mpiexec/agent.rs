//! `mpiexec --agent`: runs the ranks of one host for an `mpiexec` elsewhere, and ends them if that is lost.
//!
//! | Further words | Its link |
//! |---|---|
//! | None | Standard input and output, as under `ssh` |
//! | `here` | Standard output, which is a socket. It is a child of `mpiexec`, and has its standard input |
//! | An address, who it is, and the variable of the key | A call to that address. `@NAME` is the value of a variable |

use std::ffi::OsString;
use std::fs::File;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;
use std::time::Duration;
use std::{env, io};

use rustix::process::Signal;
use rustix::stdio;

use crate::callback;
use crate::link::{self, Link};
use crate::message::{Hosts, News, Order, Spared};
use crate::output::{Allowance, Forwarder, Relay};
use crate::plan::Plan;
use crate::poller::{Mailbox, Poller};
use crate::ranks::{Launch, Ranks};
use crate::signals::{self, Received, Signals};
use crate::verdict::{BAD_USAGE, Context, FAILED, Verdict, host};

pub const OPTION: &str = "--agent";
pub const HERE: &str = "here";

/// The streams to read and to write. The ranks inherit neither.
fn connect(words: &[String]) -> Result<[OwnedFd; 2], Verdict> {
    let take_streams = |is_child: bool| -> io::Result<_> {
        let read = if is_child { stdio::stdout() } else { stdio::stdin() }.try_clone_to_owned()?;
        let (written, nothing) =
            (stdio::stdout().try_clone_to_owned()?, File::options().write(true).open("/dev/null")?);
        stdio::dup2_stdout(nothing)?;
        Ok([read, written])
    };
    match words {
        [] => take_streams(false).context("reach mpiexec"),
        [here] if here == HERE => take_streams(true).context("reach mpiexec"),
        [address, identity, variable] => {
            let value = |name: &str| {
                let problem =
                    format!("the agent on {} has not got {name} from its launcher; set KEEL_LAUNCHER=ssh.", host());
                env::var(name).map_err(|_| Verdict::new(FAILED, problem))
            };
            let identity = identity.strip_prefix('@').map_or(Ok(identity.clone()), value)?;
            let stream = callback::call(address, &value(variable)?, &identity).and_then(|it| Ok([it.try_clone()?, it]));
            stream.map(|both| both.map(Into::into)).map_err(|cause| {
                let place = address.split(',').nth(2).unwrap_or_default();
                let remedy = "Let the hosts connect to that one, or set KEEL_LAUNCHER=ssh, which needs no port.";
                Verdict::new(FAILED, format!("the agent on {} cannot call {place}: {cause}.\n      {remedy}", host()))
            })
        }
        _ => Err(Verdict::new(BAD_USAGE, format_args!("only mpiexec itself runs mpiexec {OPTION}."))),
    }
}

pub fn run(words: impl Iterator<Item = OsString>) -> Result<Verdict, Verdict> {
    let [read, written] = connect(&words.map(|word| word.to_string_lossy().into_owned()).collect::<Vec<_>>())?;
    let ((link, plug), mut written) = (Link::new(), File::from(written));
    let mut reader = plug.reader(read);
    // With no `mpiexec` there is nobody to tell.
    let Ok(Order::Prepare(plan)) = link::greet(&mut written).and_then(|()| link::receive(&mut reader)) else {
        return Ok(Verdict::silent(0));
    };
    let launch = Launch::prepare(&plan);
    let signals = Signals::intercept().context("intercept signals")?;
    plug.write_to(written).context("start a thread")?;
    let (orders, allowance) = (Mailbox::new().context("watch the job")?, Arc::<Allowance>::default());
    let (post, credited) = (orders.address(), allowance.clone());
    let read_orders = move || {
        while let Ok(order) = link::receive(&mut reader) {
            match order {
                Order::Credit(bytes) => credited.grant(Some(bytes)),
                order => post.send(Some(order)),
            }
        }
        credited.grant(None);
        post.send(None);
    };
    link::start_thread(read_orders).context("start a thread")?;
    let agent = Agent { link: &link, orders, signals: &signals, plan: &plan };
    if let Err(verdict) = launch.and_then(|launch| agent.serve(launch, allowance)) {
        link.send(&News::Failed(verdict));
    }
    link.send(&News::Closed);
    // `mpiexec` hangs up once it has read that. To close first might reset the connection, and lose the last output.
    agent.orders.wait_for(Duration::from_secs(5), Option::is_none);
    Ok(Verdict::silent(0))
}

struct Agent<'a> {
    link: &'a Link,
    /// `None` is the end of the link.
    orders: Mailbox<Option<Order>>,
    signals: &'a Signals,
    plan: &'a Plan,
}

impl Agent<'_> {
    fn serve(&self, launch: Launch, allowance: Arc<Allowance>) -> Result<(), Verdict> {
        let link = self.link.clone();
        let forwarder = Forwarder::new(allowance, move |source, bytes| link.send(&News::Output(source, bytes)));
        let relay = Relay::start(forwarder).context("start relaying output")?;
        let mut ranks = Ranks::new(launch, self.signals, &relay)?;
        let poller = Poller::new().context("watch the job")?;
        for source in [self.signals.as_fd(), self.orders.as_fd(), ranks.as_fd(), relay.as_fd()] {
            poller.add(source, 0).context("watch the job")?;
        }
        let patience = self.plan.patience();
        self.link.bear_silence(patience);
        let mut is_closing = false;
        while !(is_closing && relay.is_done()) {
            poller.wait(ranks.deadline());
            relay.take_error();
            self.take_signals(&mut ranks);
            while let Some(order) = self.orders.take() {
                let Some(order) = order else {
                    ranks.tell(0, Order::Kill(Spared::Nobody));
                    ranks.tell(0, Order::Close { sweeps: true });
                    std::process::exit(0);
                };
                match order {
                    // `mpiexec` may stop as well.
                    Order::Signal { number: libc::SIGTSTP, .. } => self.link.bear_silence(None),
                    Order::Signal { number: libc::SIGCONT, .. } => self.link.bear_silence(patience),
                    _ => {}
                }
                ranks.tell(0, order);
            }
            while let Some((_, news)) = ranks.news() {
                match news {
                    News::Closed => {
                        is_closing = true;
                        relay.finish();
                    }
                    news => self.link.send(&news),
                }
            }
        }
        Ok(())
    }

    fn take_signals(&self, ranks: &mut Ranks<'_>) {
        while let Some(Received { signal, from_terminal }) = self.signals.next() {
            let number = signal.as_raw();
            match signal {
                Signal::CHILD => ranks.reap(),
                _ if from_terminal || signal == Signal::URG => {}
                _ if signals::asks_to_end(signal) => self.link.send(&News::Signalled(number)),
                // As `scancel --signal` sends it. A child of `mpiexec` gets one only with its whole group.
                _ if self.plan.heritage.is_some() => ranks.tell(0, Order::Signal { number, from_terminal }),
                _ => {}
            }
        }
    }
}
