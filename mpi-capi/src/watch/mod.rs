//! Shows calls to the checker and the profiler. The functions here are those of the generated entry points, and none
//! fails: an argument that is wrong is left to the call itself.

pub mod jump;

use std::sync::Arc;

use jump::Caller;
use mpi_chapters::binding::observe::{Site, Typed, Use};
use mpi_chapters::binding::{BufferArgument, Call, Request, TypeMap};

use crate::abi;
use crate::argument::{Data, Displaced, Handle, HandleSlot, Handles};
use crate::object::{Raw, request_handle, request_of};

/// The last argument of a body that is `observed`: a [`Call`], or `()`, with which all that serves tools compiles to nothing.
pub trait Tool {
    fn call(&mut self) -> Option<&mut Call>;
}

impl Tool for () {
    #[inline(always)]
    fn call(&mut self) -> Option<&mut Call> {
        None
    }
}

impl Tool for &mut Call {
    #[inline(always)]
    fn call(&mut self) -> Option<&mut Call> {
        Some(self)
    }
}

/// A buffer argument that can tell its datatypes, as [`TypeOf`](mpi_chapters::binding::observe::TypeOf) asks for them.
pub trait Typing: Copy {
    fn type_of(self, block: Option<usize>) -> Option<Arc<TypeMap>>;
}

impl Typing for () {
    fn type_of(self, _: Option<usize>) -> Option<Arc<TypeMap>> {
        None
    }
}

impl Typing for Handle<abi::Datatype> {
    fn type_of(self, _: Option<usize>) -> Option<Arc<TypeMap>> {
        self.get().ok().map(|datatype| datatype.map.clone())
    }
}

impl Typing for Handles<abi::Datatype> {
    fn type_of(self, block: Option<usize>) -> Option<Arc<TypeMap>> {
        self.at(block?).ok()?.handle().type_of(None)
    }
}

impl Typing for Data {
    fn type_of(self, block: Option<usize>) -> Option<Arc<TypeMap>> {
        self.datatype.type_of(block)
    }
}

impl<T: Typing> Typing for Displaced<T> {
    fn type_of(self, block: Option<usize>) -> Option<Arc<TypeMap>> {
        self.datatype.type_of(block)
    }
}

impl Data {
    #[inline(never)]
    pub fn typed(self) -> mpi_base::Result<Typed> {
        Ok(Typed { buffer: self.buffer()?, map: self.type_of(None) })
    }
}

/// # Safety
/// `caller` is that of a call which is under way.
#[inline(never)]
pub unsafe fn begin(name: &'static str, caller: Caller, communicates: bool) -> Call {
    // SAFETY: the caller's promise passes on.
    Call::begin(name, unsafe { Site::returning_to(caller.to_bits() as usize) }, communicates)
}

#[inline(never)]
pub fn join(call: &mut Call, comm: Handle<abi::Comm>, blocks: bool) {
    // It fails only for want of memory, which the call will meet too.
    _ = comm.get().and_then(|comm| call.join(comm, blocks));
}

#[inline(never)]
pub fn transfer(call: &mut Call, data: Data, writes: bool, outlasts_call: bool) {
    if let Ok(buffer) = data.buffer() {
        call.transfer(buffer, if writes { Use::Write } else { Use::Read }, outlasts_call);
    }
}

#[inline(never)]
pub fn made<H: Raw>(call: &Call, slot: Option<HandleSlot<H>>) {
    // A predefined handle has no mark.
    if let Some(handle) = slot.map(|slot| slot.handle().raw.raw() as u32).filter(|it| it & abi::MARK == abi::MARK) {
        call.made(H::NAME, handle);
    }
}

#[inline(never)]
pub fn may_have_freed<H: Raw>(call: &Call, before: Option<H>, slot: Option<HandleSlot<H>>) {
    if let Some((before, _)) = before.zip(slot).filter(|(before, slot)| before.raw() != slot.handle().raw.raw()) {
        call.freed(H::NAME, before.raw() as u32);
    }
}

#[inline(never)]
pub fn made_request(call: &mut Call, slot: Option<HandleSlot<abi::Request>>) {
    let Some((slot, mut request)) = slot.and_then(|slot| Some((slot, request_of(slot.handle().raw)?))) else { return };
    if let Some(distinct) = (request == Request::COMPLETE).then(|| call.distinct_request()).flatten() {
        // SAFETY: it has ended, and so borrows nothing.
        request = unsafe { distinct.into_raw() };
        _ = slot.set(request_handle(request));
    }
    call.made_request(request);
}
