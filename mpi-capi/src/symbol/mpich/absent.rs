//! The extensions of MPICH that Keel lacks. A library that binds all its symbols as it loads, as conda's do, needs
//! them to be there, though it calls them only if it is told to. Each is then an error.

use std::ffi::c_int;

use mpi_base::error;

use super::extension;
use crate::abi::{self, InC, Passed};
use crate::raise::{RaisedOn, raise};

/// A line has what the functions are for, and which of their first six arguments is a communicator, if any.
macro_rules! absent {
    ($($feature:literal, $comm:expr => [$($name:ident)*];)*) => {$($(
        extension!([$name] (a: usize, b: usize, c: usize, d: usize, e: usize, f: usize) {
            refuse(stringify!($name), $feature, $comm.map(|index: usize| [a, b, c, d, e, f][index] as InC<abi::Comm>))
        });
    )*)*};
}

fn refuse(call: &str, feature: &str, comm: Option<InC<abi::Comm>>) -> c_int {
    let error = error!(
        UnsupportedOperation,
        "Keel MPI does not have MPICH's {feature}; have the program use the standard's calls"
    );
    raise(
        error,
        call.trim_start_matches('P'),
        comm.map_or(RaisedOn::Nothing, |comm| RaisedOn::Comm(abi::Comm::from_c(comm))),
    )
}

absent! {
    "streams", None => [
        MPIX_Stream_create MPIX_Stream_free MPIX_Stream_progress MPIX_Start_progress_thread MPIX_Stop_progress_thread
        PMPIX_Stream_create PMPIX_Stream_free PMPIX_Stream_progress PMPIX_Start_progress_thread PMPIX_Stop_progress_thread
        MPIX_Wait_enqueue MPIX_Waitall_enqueue MPIX_Info_set_hex PMPIX_Wait_enqueue PMPIX_Waitall_enqueue PMPIX_Info_set_hex
    ];
    "streams", Some(0) => [
        MPIX_Stream_comm_create MPIX_Stream_comm_create_multiplex MPIX_Comm_get_stream
        PMPIX_Stream_comm_create PMPIX_Stream_comm_create_multiplex PMPIX_Comm_get_stream
    ];
    "streams", Some(5) => [
        MPIX_Stream_send MPIX_Stream_isend MPIX_Stream_recv MPIX_Stream_irecv
        PMPIX_Stream_send PMPIX_Stream_isend PMPIX_Stream_recv PMPIX_Stream_irecv
        MPIX_Stream_send_c MPIX_Stream_isend_c MPIX_Stream_recv_c MPIX_Stream_irecv_c
        PMPIX_Stream_send_c PMPIX_Stream_isend_c PMPIX_Stream_recv_c PMPIX_Stream_irecv_c
        MPIX_Send_enqueue MPIX_Isend_enqueue MPIX_Recv_enqueue MPIX_Irecv_enqueue MPIX_Allreduce_enqueue
        PMPIX_Send_enqueue PMPIX_Isend_enqueue PMPIX_Recv_enqueue PMPIX_Irecv_enqueue PMPIX_Allreduce_enqueue
        MPIX_Send_enqueue_c MPIX_Isend_enqueue_c MPIX_Recv_enqueue_c MPIX_Irecv_enqueue_c MPIX_Allreduce_enqueue_c
        PMPIX_Send_enqueue_c PMPIX_Isend_enqueue_c PMPIX_Recv_enqueue_c PMPIX_Irecv_enqueue_c PMPIX_Allreduce_enqueue_c
    ];
    "communicators of threads", Some(0) => [
        MPIX_Threadcomm_init MPIX_Threadcomm_start MPIX_Threadcomm_finish
        PMPIX_Threadcomm_init PMPIX_Threadcomm_start PMPIX_Threadcomm_finish
    ];
    "communicators of threads", None => [MPIX_Threadcomm_free PMPIX_Threadcomm_free];
    "asynchronous tasks", None => [MPIX_Async_start MPIX_Async_spawn PMPIX_Async_start PMPIX_Async_spawn];
    "I/O vectors of datatypes", None => [MPIX_Type_iov MPIX_Type_iov_len PMPIX_Type_iov PMPIX_Type_iov_len];
    "notified accesses", None => [
        MPIX_Put_notify MPIX_Put_notify_c MPIX_Get_notify MPIX_Get_notify_c MPIX_Win_create_notify MPIX_Win_free_notify
        PMPIX_Put_notify PMPIX_Put_notify_c PMPIX_Get_notify PMPIX_Get_notify_c PMPIX_Win_create_notify PMPIX_Win_free_notify
        MPIX_Win_get_notify MPIX_Win_set_notify MPIX_Win_get_notify_request
        PMPIX_Win_get_notify PMPIX_Win_set_notify PMPIX_Win_get_notify_request
    ];
}

// No task can have been started, so none has a state.
export_as!([MPIX_Async_get_state PMPIX_Async_get_state] () -> usize { 0 });

extension!([MPIX_Comm_test_threadcomm PMPIX_Comm_test_threadcomm] (comm: InC<abi::Comm>, flag: *mut c_int) {
    // SAFETY: the program passes a place for the answer.
    let flag = unsafe { crate::argument::Slot::new(flag, "flag") };
    let comm = crate::object::Resolve::resolve(abi::Comm::from_c(comm), "comm");
    super::code("MPIX_Comm_test_threadcomm", comm.and(flag).and_then(|flag| flag.set(false)))
});
