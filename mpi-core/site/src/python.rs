//! The line of Python that this thread is at, by CPython's stable interface.

#![allow(unsafe_code)]

use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::LazyLock;

type Object = *mut c_void;

macro_rules! interface {
    ($($name:ident: fn($($parameter:ty),*) $(-> $result:ty)?;)*) => {
        #[allow(non_snake_case, reason = "CPython's names")]
        struct Python {
            $($name: unsafe extern "C" fn($($parameter),*) $(-> $result)?,)*
        }

        impl Python {
            fn find() -> Option<Self> {
                Some(Self {$(
                    // SAFETY: the name is a C string, and CPython 3.9 and later declare the function so.
                    $name: unsafe {
                        let symbol = libc::dlsym(libc::RTLD_DEFAULT, concat!(stringify!($name), "\0").as_ptr().cast());
                        std::mem::transmute::<*mut c_void, Option<unsafe extern "C" fn($($parameter),*) $(-> $result)?>>(symbol)?
                    },
                )*})
            }
        }
    };
}

interface! {
    Py_IsInitialized: fn() -> c_int;
    PyGILState_GetThisThreadState: fn() -> Object;
    PyGILState_Ensure: fn() -> c_int;
    PyGILState_Release: fn(c_int);
    PyErr_Fetch: fn(*mut Object, *mut Object, *mut Object);
    PyErr_Restore: fn(Object, Object, Object);
    PyEval_GetFrame: fn() -> Object;
    PyFrame_GetLineNumber: fn(Object) -> c_int;
    PyFrame_GetCode: fn(Object) -> Object;
    PyObject_GetAttrString: fn(Object, *const c_char) -> Object;
    PyUnicode_AsUTF8AndSize: fn(Object, *mut isize) -> *const c_char;
    Py_DecRef: fn(Object);
}

/// A line of a script.
#[derive(PartialEq, Eq, Hash)]
pub struct Line {
    pub function: String,
    pub file: String,
    pub number: c_int,
}

impl Python {
    /// # Safety
    /// This thread holds the interpreter's lock, and `object` is alive.
    unsafe fn text(&self, object: Object, attribute: &CStr) -> Option<String> {
        // SAFETY: the attribute is a new reference, which keeps its bytes alive until they are copied.
        unsafe {
            let value = Some((self.PyObject_GetAttrString)(object, attribute.as_ptr())).filter(|it| !it.is_null())?;
            let bytes = (self.PyUnicode_AsUTF8AndSize)(value, std::ptr::null_mut());
            let text = (!bytes.is_null()).then(|| CStr::from_ptr(bytes).to_string_lossy().into_owned());
            (self.Py_DecRef)(value);
            text
        }
    }

    /// # Safety
    /// This thread holds the interpreter's lock.
    unsafe fn line(&self) -> Option<Line> {
        // SAFETY: the frame is borrowed from this thread, which is running it. Its code is a new reference.
        unsafe {
            let frame = Some((self.PyEval_GetFrame)()).filter(|frame| !frame.is_null())?;
            let code = (self.PyFrame_GetCode)(frame);
            let names = self.text(code, c"co_name").and_then(|name| Some((name, self.text(code, c"co_filename")?)));
            (self.Py_DecRef)(code);
            names.map(|(function, file)| Line { function, file, number: (self.PyFrame_GetLineNumber)(frame) })
        }
    }
}

/// The line that this thread is at, if it runs Python. It takes the interpreter's lock for a moment, so the caller must
/// hold none that another thread of Python's could be waiting for.
pub fn current_line() -> Option<Line> {
    static PYTHON: LazyLock<Option<Python>> = LazyLock::new(Python::find);
    let python = PYTHON.as_ref()?;
    // SAFETY: the first two calls are allowed at any time, and the others are made under the lock. An exception that is
    // on its way is put back, in place of any that the look has raised.
    unsafe {
        if (python.Py_IsInitialized)() == 0 || (python.PyGILState_GetThisThreadState)().is_null() {
            return None;
        }
        let before = (python.PyGILState_Ensure)();
        let [mut kind, mut value, mut traceback] = [std::ptr::null_mut(); 3];
        (python.PyErr_Fetch)(&mut kind, &mut value, &mut traceback);
        let line = python.line();
        (python.PyErr_Restore)(kind, value, traceback);
        (python.PyGILState_Release)(before);
        line
    }
}
