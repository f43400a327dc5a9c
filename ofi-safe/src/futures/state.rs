//! What the futures of an endpoint share with its driver.

use std::collections::{HashMap, VecDeque};
use std::mem;
use std::sync::Mutex;
use std::task::Waker;

use crate::fid::lock;
use crate::{Buffer, Code, Completion, Endpoint, Error, Event, Failed, Filter, Result, role};

/// The token of an [`Endpoint`] that is to become an [`crate::AsyncEndpoint`]. It names the future that waits.
///
/// ```
#[doc = loopback!()]
/// let endpoint: Endpoint<Token> = domain.endpoint(&peers, domain.completion_queue(64, Wait::Fd)?, &[])?;
/// # Ok::<(), Error>(())
/// ```
#[derive(Debug)]
pub struct Token(pub(super) u64);

pub(super) type Outcome = Result<Completion, Failed>;

/// An operation that a future has posted.
pub(super) enum Call {
    /// With the filter, if it is a receive.
    Awaited(Waker, Option<Filter>),
    Ended(Outcome),
    /// Its future has dropped.
    Abandoned(Option<Filter>),
}

pub(super) struct State<R: role::Role> {
    /// Or why the driver has ended.
    pub(super) endpoint: Result<Endpoint<Token, R>>,
    pub(super) tokens: u64,
    pub(super) calls: HashMap<u64, Call>,
    /// What has come for receives whose futures have dropped, oldest first.
    pub(super) unclaimed: VecDeque<(Filter, Outcome)>,
    /// The events that end no call, and the tasks that wait for them.
    pub(super) events: VecDeque<Result<Event>>,
    pub(super) readers: Vec<Waker>,
    /// The tasks that have been told [`Error::Again`].
    pub(super) refused: Vec<Waker>,
    pub(super) driver: Option<Waker>,
    /// Whether the driver will soon poll in any case.
    pub(super) is_ticking: bool,
    pub(super) has_handles: bool,
    /// Waking a task and dropping a buffer run the program's code, which may take the lock. So they wait until it is
    /// free.
    pub(super) to_wake: Vec<Waker>,
    pub(super) to_drop: Vec<Buffer>,
}

pub(super) struct Shared<R: role::Role>(Mutex<State<R>>);

impl<R: role::Role> Shared<R> {
    pub(super) fn new(endpoint: Endpoint<Token, R>) -> Self {
        Self(Mutex::new(State {
            endpoint: Ok(endpoint),
            tokens: 0,
            calls: HashMap::new(),
            unclaimed: VecDeque::new(),
            events: VecDeque::new(),
            readers: Vec::new(),
            refused: Vec::new(),
            driver: None,
            is_ticking: false,
            has_handles: true,
            to_wake: Vec::new(),
            to_drop: Vec::new(),
        }))
    }

    pub(super) fn with<V>(&self, work: impl FnOnce(&mut State<R>) -> V) -> V {
        let mut state = lock(&self.0);
        let value = work(&mut state);
        let (tasks, _buffers) = (mem::take(&mut state.to_wake), mem::take(&mut state.to_drop));
        drop(state);
        tasks.into_iter().for_each(Waker::wake);
        value
    }
}

impl<R: role::Role> State<R> {
    pub(super) fn endpoint(&mut self) -> Result<&mut Endpoint<Token, R>> {
        self.endpoint.as_mut().map_err(|error| error.clone())
    }

    /// After a post the provider may have more to watch for, so its descriptor must be armed again.
    pub(super) fn wake_driver(&mut self) {
        self.to_wake.extend(self.driver.take());
    }

    pub(super) fn dispatch(&mut self, event: Result<Event<Token>>) {
        let event = match event {
            Ok(Event::Done(Completion { kind, token, buffer, tag, data, source })) => {
                return self.end(token, Ok(Completion { kind, token: (), buffer, tag, data, source }));
            }
            Ok(Event::Failed(Failed { error, token, buffer })) => {
                return self.end(token, Err(Failed { error, token: (), buffer }));
            }
            Ok(Event::RemoteWrite { data }) => Ok(Event::RemoteWrite { data }),
            Ok(Event::Message(message)) => Ok(Event::Message(message)),
            Ok(Event::Connected { data }) => Ok(Event::Connected { data }),
            Ok(Event::Disconnected { code, data }) => Ok(Event::Disconnected { code, data }),
            Err(error) => Err(error),
        };
        self.report(event);
    }

    fn report(&mut self, event: Result<Event>) {
        self.events.push_back(event);
        self.to_wake.append(&mut self.readers);
    }

    fn end(&mut self, Token(id): Token, outcome: Outcome) {
        match self.calls.remove(&id) {
            Some(Call::Awaited(task, _)) => {
                self.calls.insert(id, Call::Ended(outcome));
                self.to_wake.push(task);
            }
            Some(Call::Abandoned(filter)) => self.keep_or_drop(filter, outcome),
            Some(Call::Ended(_)) | None => self.report(Ok(outcome.map_or_else(Event::Failed, Event::Done))),
        }
    }

    /// For the outcome of a future that has dropped. A message is kept for the next receive with that filter.
    pub(super) fn keep_or_drop(&mut self, filter: Option<Filter>, outcome: Outcome) {
        let is_cancelled = outcome.as_ref().is_err_and(|failed| failed.error.code() == Some(Code::CANCELLED));
        let Some(filter) = filter.filter(|_| !is_cancelled) else {
            return self.to_drop.push(outcome.map_or_else(|failed| failed.buffer, |done| done.buffer));
        };
        self.unclaimed.push_back((filter, outcome));
        for call in self.calls.values() {
            if let Call::Awaited(task, Some(wanted)) = call
                && *wanted == filter
            {
                self.to_wake.push(task.clone());
            }
        }
    }

    pub(super) fn claim(&mut self, filter: Option<Filter>) -> Option<Outcome> {
        let index = self.unclaimed.iter().position(|(kept, _)| Some(*kept) == filter)?;
        self.unclaimed.remove(index).map(|(_, outcome)| outcome)
    }

    /// Makes every future fail with `error`, and gives the endpoint to be dropped.
    pub(super) fn stop(&mut self, error: Error) -> Option<Endpoint<Token, R>> {
        self.endpoint.as_ref().ok()?;
        self.wake_driver();
        self.to_wake.append(&mut self.readers);
        self.to_wake.append(&mut self.refused);
        for call in self.calls.values() {
            if let Call::Awaited(task, _) = call {
                self.to_wake.push(task.clone());
            }
        }
        mem::replace(&mut self.endpoint, Err(error)).ok()
    }
}
