//! Error handlers, and the objects' places for them.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};

use crate::label::{Kind, Label};
use crate::lock::Guarded;
use crate::{Error, Result, ensure, report};

/// A user's error handler. It gets the object's label and the error code, and gives the code that the call returns.
pub type HandlerFn = Box<dyn Fn(u32, i32) -> i32 + Send + Sync>;

enum Action {
    EndJob,
    Return,
    Call(Kind, HandlerFn),
}

/// What happens when an error is raised on an object.
pub struct ErrorHandler {
    /// The binding's handle.
    pub label: Label,
    action: Action,
}

impl ErrorHandler {
    fn new(action: Action) -> Arc<Self> {
        Arc::new(Self { label: Label::default(), action })
    }

    /// `MPI_ERRORS_ARE_FATAL`.
    pub fn fatal() -> &'static Arc<Self> {
        static HANDLER: LazyLock<Arc<ErrorHandler>> = LazyLock::new(|| ErrorHandler::new(Action::EndJob));
        &HANDLER
    }

    /// `MPI_ERRORS_ABORT`. It acts as [`fatal`](Self::fatal) does, unless its caller has confined the abort.
    pub fn abort() -> &'static Arc<Self> {
        static HANDLER: LazyLock<Arc<ErrorHandler>> = LazyLock::new(|| ErrorHandler::new(Action::EndJob));
        &HANDLER
    }

    /// `MPI_ERRORS_RETURN`.
    pub fn returning() -> &'static Arc<Self> {
        static HANDLER: LazyLock<Arc<ErrorHandler>> = LazyLock::new(|| ErrorHandler::new(Action::Return));
        &HANDLER
    }

    /// MPICH's `MPI::ERRORS_THROW_EXCEPTIONS`. The error returns, and the C++ bindings throw it once they find this handler.
    pub fn throwing() -> &'static Arc<Self> {
        static HANDLER: LazyLock<Arc<ErrorHandler>> = LazyLock::new(|| ErrorHandler::new(Action::Return));
        &HANDLER
    }

    /// A user's handler for one kind of object.
    pub fn calling(kind: Kind, function: HandlerFn) -> Arc<Self> {
        Self::new(Action::Call(kind, function))
    }

    /// Acts on an error of the function `call`, which the binding knows as `code`, on the object with this label.
    pub fn handle(&self, label: u32, call: &str, error: &Error, code: i32) -> i32 {
        match &self.action {
            Action::Return => code,
            Action::Call(_, function) => function(label, code),
            Action::EndJob => {
                let class = if error.code().is_some() { String::new() } else { format!(" ({})", error.class().name()) };
                let (place, site) = (report::whereabouts(), report::call_site());
                report::abort(code, &format!("{call} failed on {place}: {error}{class}.{site}"))
            }
        }
    }
}

/// The part of an object that errors are raised on. A request may keep it after the object is freed.
pub struct Reporter {
    /// The binding's handle of the object.
    pub label: Label,
    kind: Kind,
    handler: Guarded<Arc<ErrorHandler>>,
    was_set: AtomicBool,
}

impl Reporter {
    /// The place of a new object.
    pub fn new(kind: Kind, handler: Arc<ErrorHandler>) -> Arc<Self> {
        Arc::new(Self {
            label: Label::default(),
            kind,
            handler: Guarded::new(handler),
            was_set: AtomicBool::new(false),
        })
    }

    /// The current handler.
    pub fn handler(&self) -> Arc<ErrorHandler> {
        self.handler.lock().clone()
    }

    /// Whether an error would end the job.
    pub fn ends_job(&self) -> bool {
        matches!(self.handler.lock().action, Action::EndJob)
    }

    /// Replaces the handler.
    pub fn set_handler(&self, handler: Arc<ErrorHandler>) -> Result<()> {
        if let Action::Call(kind, _) = handler.action {
            ensure!(kind == self.kind, Errhandler, "the error handler was made for a {kind}, not a {}", self.kind);
        }
        *self.handler.lock() = handler;
        self.was_set.store(true, Relaxed);
        Ok(())
    }

    /// Whether its first handler has been replaced, if only by itself.
    pub fn was_set(&self) -> bool {
        self.was_set.load(Relaxed)
    }

    /// Runs the current handler.
    pub fn raise(&self, call: &str, error: &Error, code: i32) -> i32 {
        self.handler().handle(self.label.get(), call, error, code)
    }
}
