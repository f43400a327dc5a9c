//! Building, loading and steering the shim.

use std::ffi::{CString, c_char, c_int};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{self, Command};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use libloading::Library;

static LOADED: LazyLock<Mutex<Library>> = LazyLock::new(|| {
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("libfabric-shim-{}.so", process::id()));
    let build = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/shim/build")).arg(&path).status();
    assert!(build.unwrap().success(), "the shim did not build");
    // SAFETY: the shim behaves as libfabric does.
    let library = unsafe {
        ofi_safe::sys::Library::load_from(&path).unwrap();
        Library::new(&path).unwrap()
    };
    fs::remove_file(path).unwrap();
    Mutex::new(library)
});

/// The shim's settings are the process's, so one test has it at a time.
pub struct Shim {
    library: MutexGuard<'static, Library>,
    log: PathBuf,
}

impl Shim {
    pub fn take() -> Self {
        let log = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("libfabric-shim-{}.log", process::id()));
        let shim = Self { library: LOADED.lock().unwrap_or_else(PoisonError::into_inner), log };
        for name in ["FAIL", "PROVIDER", "MODES", "NICS", "HARDWARE"] {
            shim.set(name, "");
        }
        shim.set("LOG", shim.log.to_str().unwrap());
        shim
    }

    pub fn set(&self, name: &str, value: &str) {
        let (name, value) = (CString::new(format!("OFI_SHIM_{name}")).unwrap(), CString::new(value).unwrap());
        // SAFETY: this is the function's signature, and no other thread is in the shim.
        unsafe {
            self.library.get::<unsafe extern "C" fn(*const c_char, *const c_char)>(b"ofi_shim_set").unwrap()(
                name.as_ptr(),
                value.as_ptr(),
            );
        }
    }

    pub fn held(&self) -> c_int {
        // SAFETY: this is the function's signature.
        unsafe { self.library.get::<extern "C" fn() -> c_int>(b"ofi_shim_held") }.unwrap()()
    }

    /// The events since the last call, each as `[event, call, number]`.
    pub fn events(&self) -> Vec<Vec<String>> {
        let text = fs::read_to_string(&self.log).unwrap_or_default();
        let _ = fs::remove_file(&self.log);
        text.lines().map(|line| line.split(' ').skip(1).map(String::from).collect()).collect()
    }
}

impl Drop for Shim {
    fn drop(&mut self) {
        self.events();
        assert!(std::thread::panicking() || self.held() == 0, "{} things were not released", self.held());
    }
}
