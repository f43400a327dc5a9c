//! Fails the k-th native call of a chain, for every k, through a table that otherwise passes calls to the real PMIx.

use std::ffi::{c_char, c_void};
use std::sync::{Arc, LazyLock, Mutex};

use pmix_safe::sys::*;
use pmix_safe::{Client, Error, Info, Key, Range, Result, Scope, Status};

use crate::job;
use crate::life::is_initialised;

static REAL: LazyLock<Library> = LazyLock::new(|| Library::find().unwrap());
static TABLE: LazyLock<Library> = LazyLock::new(faulty);

/// How many more calls succeed, and the calls that were let through.
static CALLS: Mutex<(usize, Vec<&str>)> = Mutex::new((0, Vec::new()));

fn fails(call: &'static str, can_fail: bool) -> bool {
    let (left, log) = &mut *CALLS.lock().unwrap();
    if can_fail && std::mem::replace(left, left.wrapping_sub(1)) == 0 {
        return true;
    }
    log.push(call);
    false
}

macro_rules! wrap {
    ($table:ident, $can_fail:literal => $failure:expr, $ret:ty: $($name:ident($($arg:ident: $type:ty),*);)*) => {$({
        unsafe extern "C" fn wrapper($($arg: $type),*) -> $ret {
            // SAFETY: the arguments are passed on as they came.
            if fails(stringify!($name), $can_fail) { $failure } else { unsafe { REAL.functions.$name($($arg),*) } }
        }
        $table.$name = wrapper;
    })*};
}

fn faulty() -> Library {
    type Data = *mut c_void;
    let mut library = Library::find().unwrap();
    let table = &mut library.functions;
    wrap! { table, true => PMIX_ERR_NOMEM, i32:
        PMIx_Init(me: *mut pmix_proc_t, info: *mut pmix_info_t, n: usize);
        PMIx_Load_topology(topology: *mut pmix_topology_t);
        PMIx_Register_event_handler(codes: *mut i32, m: usize, info: *mut pmix_info_t, n: usize,
            handler: pmix_notification_fn_t, done: pmix_hdlr_reg_cbfunc_t, data: Data);
        PMIx_Put(scope: u8, key: *const c_char, value: *mut pmix_value_t);
        PMIx_Fence_nb(procs: *const pmix_proc_t, m: usize, info: *const pmix_info_t, n: usize, done: pmix_op_cbfunc_t,
            data: Data);
        PMIx_Get(owner: *const pmix_proc_t, key: *const c_char, info: *const pmix_info_t, n: usize,
            value: *mut *mut pmix_value_t);
        PMIx_Notify_event(code: i32, source: *const pmix_proc_t, range: u8, info: *const pmix_info_t, n: usize,
            done: pmix_op_cbfunc_t, data: Data);
    }
    wrap! { table, false => unreachable!(), i32:
        PMIx_Finalize(info: *const pmix_info_t, n: usize);
    }
    wrap!(table, false => unreachable!(), (): PMIx_Value_destruct(value: *mut pmix_value_t););
    library
}

/// The calls of `chain`. Finalising ends the registrations.
const STEPS: [&str; 7] = [
    "PMIx_Init",
    "PMIx_Register_event_handler",
    "PMIx_Register_event_handler",
    "PMIx_Put",
    "PMIx_Notify_event",
    "PMIx_Get",
    "PMIx_Fence_nb",
];

fn chain(library: &'static Library, captured: &Arc<()>) -> Result<()> {
    const TEXT: Key<String> = Key::new("test.text");
    // SAFETY: each entry calls the one PMIx, or fails as PMIx may.
    let client = unsafe { Client::init_with(library) }?;
    let handler = |code| {
        let captured = Arc::clone(captured);
        client.on_event(&[Status::application(code)], move |_| drop(Arc::clone(&captured)))
    };
    let _handlers = (handler(0)?, handler(1)?);
    client.put(Scope::Global, TEXT, "text")?;
    client.notify(Status::application(0), Range::Process, &Info::new())?;
    client.get(client.me(), TEXT)?;
    client.fence(false)
}

#[test]
fn each_failure_releases_exactly_what_was_taken() {
    job(1, || {
        let captured = Arc::new(());
        // The one fence that reaches the server comes first, since it may hang in a later connection.
        for k in (0..=STEPS.len()).rev() {
            *CALLS.lock().unwrap() = (k, Vec::new());
            match chain(&TABLE, &captured) {
                Err(Error::Call { call, status, .. }) => assert_eq!((call, status.0), (STEPS[k], PMIX_ERR_NOMEM)),
                result => assert!(result.is_ok() && k == STEPS.len(), "{k}: {result:?}"),
            }
            let mut expected = STEPS[..k].to_vec();
            if let Some(get) = expected.iter().position(|&call| call == "PMIx_Get") {
                expected.insert(get + 1, "PMIx_Value_destruct");
            }
            expected.extend((k > 0).then_some("PMIx_Finalize"));
            assert_eq!(CALLS.lock().unwrap().1, expected);
            assert_eq!((is_initialised(), Arc::strong_count(&captured)), (false, 1));
        }
    });
}

/// Only a process's first connection asks PMIx for a topology, so this step has a job of its own.
#[test]
fn a_topology_that_fails_to_load_is_not_asked_for_again() {
    job(1, || {
        CALLS.lock().unwrap().0 = 1;
        // SAFETY: as in `chain`.
        let client = unsafe { Client::init_with(&TABLE) }.unwrap();
        for _ in 0..2 {
            assert_eq!(client.topology().unwrap_err().status(), Some(Status(PMIX_ERR_NOMEM)));
        }
        drop(client);
        assert_eq!(CALLS.lock().unwrap().1, ["PMIx_Init", "PMIx_Finalize"]);
        assert!(Client::init().unwrap().topology().unwrap().is_this_system());
    });
}
