//! The library's life.

use std::fmt;
use std::sync::{Arc, Mutex};

use crate::error::call;
use crate::handle::lock;
use crate::{Error, sys};

/// The tables whose library has been pinned. The lock also keeps `PtlInit` and `PtlFini` from racing.
static LIFE: Mutex<Vec<&sys::Functions>> = Mutex::new(Vec::new());

/// Keeps the library initialised. Everything that is made from it does so too.
///
/// Sandia's library cannot be initialised again after its last `PtlFini`. So that `open` works any number of times, the
/// first one also makes a `PtlInit` that lasts as long as the process. Interfaces and their threads still close on drop.
///
/// ```
/// # include!("../double/select.rs");
/// use portals_safe::{Device, Matching, Portals};
///
/// let portals = Portals::open()?;
/// let interface = portals.interface::<Matching>(Device::Default)?;
/// drop(portals);
/// println!("{:?}", interface.physical_id());
/// # Ok::<(), portals_safe::Error>(())
/// ```
#[derive(Clone)]
#[doc(alias("PtlInit", "PtlFini"))]
pub struct Portals(Arc<Initialised>);

struct Initialised(&'static sys::Functions);

impl Portals {
    /// Loads the library that `PORTALS4_LIBRARY` or the build's `PORTALS4_DIR` names, and initialises it.
    pub fn open() -> Result<Self, Error> {
        // SAFETY: `load` gives a library that fits the bindings.
        unsafe { Self::from_functions(sys::load()?) }
    }

    /// Initialises the library behind a table, such as that of [`sys::load_unverified`].
    ///
    /// # Safety
    /// The table's functions must behave as Portals 4 with the ABI of the bindings.
    pub unsafe fn from_functions(functions: &'static sys::Functions) -> Result<Self, Error> {
        let mut pinned = lock(&LIFE);
        // SAFETY: The caller vouches for the table, and no other initialisation runs.
        let initialise = || unsafe { call!(functions, PtlInit()) };
        if !pinned.iter().any(|&table| std::ptr::eq(table, functions)) {
            initialise()?;
            pinned.push(functions);
        }
        initialise()?;
        Ok(Self(Arc::new(Initialised(functions))))
    }

    /// The raw functions. Do not use them to release what a wrapper owns, or to read a wrapper's event queue.
    pub fn functions(&self) -> &'static sys::Functions {
        self.0.0
    }
}

impl Drop for Initialised {
    fn drop(&mut self) {
        let _life = lock(&LIFE);
        // SAFETY: This answers one successful `PtlInit`, and every interface that was opened under it is closed.
        unsafe { self.0.PtlFini() };
    }
}

impl fmt::Debug for Portals {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Portals").finish_non_exhaustive()
    }
}
