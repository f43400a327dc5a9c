//! Default values for the variables that are providers' only switches.
//!
//! `setenv` may free the array that another thread is reading. This module puts a longer copy in its place for a while,
//! and frees no array or string that it has ever shown: a provider may keep the pointer that `getenv` gave it.

use std::ffi::{CString, c_char};
use std::sync::Mutex;
use std::sync::atomic::{AtomicPtr, Ordering};

use crate::fid::lock;

unsafe extern "C" {
    static mut environ: *mut *const c_char;
}

/// Pointers are held as addresses, whose provenance is exposed.
struct Defaults {
    /// Every `NAME=VALUE` so far, once each.
    strings: Vec<CString>,
    /// Those in force, once for each call that is under way.
    active: Vec<usize>,
    /// Every array so far, once each.
    arrays: Vec<Vec<usize>>,
}

static DEFAULTS: Mutex<Defaults> = Mutex::new(Defaults { strings: Vec::new(), active: Vec::new(), arrays: Vec::new() });

/// Finds `value` in `kept`, or adds it.
fn intern<T: PartialEq>(kept: &mut Vec<T>, value: T) -> &mut T {
    let index = kept.iter().position(|each| *each == value).unwrap_or(kept.len());
    if index == kept.len() {
        kept.push(value);
    }
    &mut kept[index]
}

impl Defaults {
    /// Makes the environment the program's own entries, followed by the active ones. `getenv` takes the first match.
    fn publish(&mut self) {
        // SAFETY: the word is aligned and lives for ever. Others only load it, unless they change the environment,
        // which no program may do while another thread reads it.
        let word = unsafe { AtomicPtr::from_ptr(&raw mut environ) };
        let current = word.load(Ordering::Acquire);
        // SAFETY: the array is null, or ends with a null pointer, beyond which nothing is read.
        let entry = |index| unsafe { current.as_ref().map(|_| current.add(index).read()) };
        let entries = (0..).map_while(|index| entry(index).filter(|entry| !entry.is_null()));
        let own = entries.filter(|&entry| self.strings.iter().all(|string| string.as_ptr() != entry));
        let array = own.map(<*const c_char>::expose_provenance).chain(self.active.iter().copied()).chain([0]).collect();
        word.store(intern(&mut self.arrays, array).as_mut_ptr().cast(), Ordering::Release);
    }
}

/// Runs `work` with more variables in the environment, each given as `NAME=VALUE`. One that is set already wins, and
/// one with a NUL byte is left out. Unlike `setenv`, this is sound while other threads read the environment.
///
/// Most providers read their variables at the first query of the process, and some again as a domain or an endpoint
/// opens.
///
/// ```
/// use ofi_safe::{Hints, with_default_variables};
///
/// let info = with_default_variables(&["FI_TCP_IFACE=lo"], || Hints::new().provider("tcp").first())?;
/// assert_eq!(info.domain_name(), "lo");
/// assert!(std::env::var("FI_TCP_IFACE").is_err());
/// assert_eq!(with_default_variables(&["PATH=none"], || std::env::var("PATH")), std::env::var("PATH"));
/// # Ok::<(), ofi_safe::Error>(())
/// ```
pub fn with_default_variables<T>(variables: &[impl AsRef<str>], work: impl FnOnce() -> T) -> T {
    if variables.is_empty() {
        return work();
    }
    let mut defaults = lock(&DEFAULTS);
    let strings = variables.iter().filter_map(|variable| CString::new(variable.as_ref()).ok());
    let added: Vec<_> =
        strings.map(|string| intern(&mut defaults.strings, string).as_ptr().expose_provenance()).collect();
    defaults.active.extend(&added);
    defaults.publish();
    drop(defaults);
    let _withdraw = scopeguard::guard(added, |added| {
        let mut defaults = lock(&DEFAULTS);
        for string in added {
            if let Some(index) = defaults.active.iter().rposition(|&each| each == string) {
                defaults.active.remove(index);
            }
        }
        defaults.publish();
    });
    work()
}
