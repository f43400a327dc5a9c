//! The place in a program that has called this library.

use std::collections::HashMap;
use std::hash::{Hash, Hasher};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use crate::module::Module;
use crate::python::{self, Line};
use crate::symbols::short_path;
use crate::{mark, stack};

/// A script can make new code for ever. Further lines count as the extension module's own call.
const MOST_LINES: usize = 1 << 16;

/// A mark, or a line of Python. Each is kept for good, so two are equal if they lie at the same address.
#[derive(Clone, Copy, Eq)]
pub struct Site(&'static str);

impl PartialEq for Site {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.0, other.0)
    }
}

impl Hash for Site {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.as_ptr().hash(state);
    }
}

/// Whose code a call is in.
#[derive(Clone, Copy)]
enum Caller {
    /// This library's, or that of one of its language bindings.
    Ours,
    PythonExtension(Site),
    Program(Site),
}

#[derive(Default)]
struct Known {
    callers: HashMap<usize, Caller>,
    lines: HashMap<Line, Site>,
}

fn known() -> MutexGuard<'static, Known> {
    static KNOWN: LazyLock<Mutex<Known>> = LazyLock::new(Mutex::default);
    KNOWN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// `address` is that of a frame on this thread's stack.
fn caller_at(address: usize) -> Caller {
    if let Some(&caller) = known().callers.get(&address) {
        return caller;
    }
    // The loader's lock is taken without ours, since a library's constructor holds that while it calls MPI.
    #[allow(unsafe_code)]
    // SAFETY: the code of a frame stays loaded.
    let module = unsafe { Module::of(address) };
    let site = || {
        let mut text = Vec::new();
        // Writing to memory cannot fail.
        _ = mark::write(&mut text, module, address);
        Site(String::from_utf8_lossy(&text).into_owned().leak())
    };
    let caller = match module {
        Some(module) if module.is_ours() => Caller::Ours,
        Some(module) if module.is_python_extension() => Caller::PythonExtension(site()),
        _ => Caller::Program(site()),
    };
    *known().callers.entry(address).or_insert(caller)
}

fn site_of(line: Line) -> Option<Site> {
    let lines = &mut known().lines;
    if !lines.contains_key(&line) && lines.len() >= MOST_LINES {
        return None;
    }
    let text = |Line { function, file, number }: &Line| format!("{function} ({}:{number})", short_path(file));
    Some(*lines.entry(line).or_insert_with_key(|line| Site(text(line).leak())))
}

impl Caller {
    fn site(self) -> Option<Site> {
        match self {
            Self::Ours => None,
            Self::PythonExtension(own) => Some(python::current_line().and_then(site_of).unwrap_or(own)),
            Self::Program(site) => Some(site),
        }
    }
}

impl Site {
    /// That of the call which this thread is in. There is none in a program that has this library linked into it.
    ///
    /// For a call from Python it takes the interpreter's lock, so the caller must hold no lock of its own.
    pub fn of_call() -> Option<Self> {
        Module::own_library()?;
        let is_foreign = |caller: &Caller| !matches!(caller, Caller::Ours);
        stack::find(|frame| Some(caller_at(frame.address)).filter(is_foreign))?.site()
    }

    /// The same from the call's return address, or from zero if that is unknown. It walks the stack only if it must.
    ///
    /// # Safety
    /// The call has not returned.
    #[allow(unsafe_code)]
    pub unsafe fn returning_to(address: usize) -> Option<Self> {
        address.checked_sub(1).and_then(|address| caller_at(address).site()).or_else(Self::of_call)
    }

    /// Its text, which [`resolve`](crate::resolve) makes readable.
    pub fn marked(self) -> &'static str {
        self.0
    }
}
