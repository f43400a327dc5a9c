//! The frames of this thread, from the unwinder of C++'s exceptions.

#![allow(unsafe_code)]

use std::ffi::{c_int, c_void};
use std::ops::ControlFlow;

// SAFETY: these are libgcc's declarations.
unsafe extern "C" {
    fn _Unwind_Backtrace(visit: extern "C" fn(*mut c_void, *mut c_void) -> c_int, state: *mut c_void) -> c_int;
    fn _Unwind_GetIPInfo(frame: *mut c_void, is_exact: *mut c_int) -> usize;
    fn _Unwind_GetRegionStart(frame: *mut c_void) -> usize;
}

pub struct Frame {
    /// Within the call that it is making, or else of the instruction that a signal has interrupted.
    pub address: usize,
    /// The first address of its function.
    pub function: usize,
    pub is_interrupted: bool,
}

/// Visits the frames from the innermost on.
pub fn walk(mut visit: &mut dyn FnMut(Frame) -> ControlFlow<()>) {
    extern "C" fn step(frame: *mut c_void, visit: *mut c_void) -> c_int {
        const GO_ON: c_int = 0;
        const STOP: c_int = 5;
        let mut is_exact = 0;
        // SAFETY: the unwinder passes a live frame, and the pointer that it was given below.
        let (next, function, visit) = unsafe {
            let visit = &mut *visit.cast::<&mut dyn FnMut(Frame) -> ControlFlow<()>>();
            (_Unwind_GetIPInfo(frame, &mut is_exact), _Unwind_GetRegionStart(frame), visit)
        };
        let is_interrupted = is_exact != 0;
        let address = next.checked_sub(usize::from(!is_interrupted));
        let frame = address.map(|address| Frame { address, function, is_interrupted });
        if frame.is_some_and(|frame| visit(frame).is_continue()) { GO_ON } else { STOP }
    }
    // SAFETY: the walk only reads the stack, and `visit` outlives it.
    unsafe { _Unwind_Backtrace(step, (&raw mut visit).cast()) };
}

/// What `pick` makes of the innermost frame that it wants.
pub fn find<T>(mut pick: impl FnMut(Frame) -> Option<T>) -> Option<T> {
    let mut found = None;
    walk(&mut |frame| {
        found = pick(frame);
        if found.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
    found
}

/// What `name_of` makes of the innermost function on this thread's stack that it knows by its address.
pub fn find_function(name_of: fn(usize) -> Option<&'static str>) -> Option<&'static str> {
    find(|frame| name_of(frame.function))
}
