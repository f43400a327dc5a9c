//! The operations on users' buffers: tagged sends and receives, reads and writes.
//!
//! Nothing here keeps a registration beyond its operation or its window. Where one is dear, the provider has a cache that
//! hears of pages that go, which no cache of ours could.

use std::ptr::NonNull;

use mpi_memory::Buffer;
use ofi_safe::{Access, Device, Envelope, Error, Failed, Filter, RegionKey, Registration, Ticket};

use super::endpoints::{Ending, Endpoints, Token, on};
use crate::transport::ExposedMemory;
use crate::transport::direct::{Direction, Remote};
use crate::transport::network::wire::{Operation, Purpose};

/// A put or a get of up to this many bytes is copied, if it would otherwise be registered. Such data often lies on the
/// stack or among small blocks, where each call would pin other pages.
pub(super) const BOUNCE: usize = 2048;
/// How many of those can be under way.
pub(super) const BOUNCES: usize = 128;

/// Why an operation has not started.
pub(super) enum Failure {
    Registering(Error),
    Posting(Error),
}

/// # Safety
/// As for [`ofi_safe::Endpoint::register`], and `memory` begins at `start`.
unsafe fn register(
    endpoints: &Endpoints,
    memory: &Buffer,
    start: NonNull<u8>,
    access: Access,
) -> Result<Registration, Error> {
    let device = memory.cuda_device().map_or(Device::Rocr, |number| Device::Cuda(number.cast_signed()));
    // SAFETY: the caller's promise passes on, and a GPU that is not NVIDIA's is AMD's.
    unsafe {
        match (memory.is_on_gpu(), access.intersects(Access::REMOTE)) {
            (false, _) => on!(endpoints, receives => receives.register(start, memory.len(), access)),
            (true, true) => on!(endpoints, receives => receives.register_device(start, memory.len(), access, device)),
            (true, false) => {
                on!(endpoints, transfers => transfers.register_device(start, memory.len(), access, device))
            }
        }
    }
}

/// `None` for memory that is scattered, and for a window on a GPU.
pub(super) fn expose(endpoints: &Endpoints, memory: &Buffer, purpose: Purpose) -> Result<Option<ExposedMemory>, Error> {
    let (start, access) = match purpose {
        Purpose::Message => (memory.location(), Access::REMOTE_READ),
        Purpose::Window => (memory.address(), Access::REMOTE),
    };
    let Some(start) = start.and_then(NonNull::new) else { return Ok(None) };
    // SAFETY: a send keeps its data until the receiver has said that its read is over, and a window its memory until all
    // ranks have completed their accesses. Each then drops this.
    let registration = unsafe { register(endpoints, memory, start, access) }?;
    let key = registration.key().map(|key| key.as_bytes().into());
    Ok(key.map(|key| ExposedMemory { key, _registration: Box::new(registration) }))
}

fn borrow(endpoints: &Endpoints, data: &Buffer, access: Access) -> Result<ofi_safe::Buffer, Failure> {
    let scattered = Failure::Posting(Error::Invalid("a direct transfer needs a contiguous buffer"));
    let start = data.location().and_then(NonNull::new).ok_or(scattered)?;
    // SAFETY: the starter of a transfer keeps its buffer, and leaves it alone, until the event of this operation.
    let borrowed = unsafe {
        match data.is_on_gpu() {
            true => register(endpoints, data, start, access).and_then(|it| it.buffer(0, data.len())),
            false => on!(endpoints, transfers => transfers.borrow_memory(start, data.len(), access)),
        }
    };
    borrowed.map_err(Failure::Registering)
}

/// Starts an operation with a peer that is `resolved`. It gives the ticket of a receive.
pub(super) fn start(
    endpoints: &mut Endpoints,
    idle_bounces: &mut Vec<ofi_safe::Buffer>,
    resolved: ofi_safe::Peer,
    operation: Operation<'_>,
    data: &Buffer,
    id: u64,
) -> Result<Option<Ticket>, Failure> {
    let token = |ending| Token::Direct(operation.peer(), id, ending);
    let region = |endpoints: &Endpoints, Remote { key, .. }| {
        let key = RegionKey::from_bytes(key).map_err(Failure::Posting)?;
        on!(endpoints, transfers => transfers.remote(resolved, &key)).map_err(Failure::Posting)
    };
    let posted = match operation {
        Operation::Tagged(Direction::Outward, _, tag) => {
            let (to, buffer) = (Envelope::to(resolved).tag(tag), borrow(endpoints, data, Access::SEND)?);
            on!(endpoints, transfers => transfers.send(to, buffer, token(Ending::Nothing))).map(|()| None)
        }
        Operation::Tagged(Direction::Inward, _, tag) => {
            let (buffer, token) = (borrow(endpoints, data, Access::RECV)?, token(Ending::Expect(data.len())));
            on!(endpoints, receives => receives.recv(Filter::tag(tag), buffer, token)).map(Some)
        }
        Operation::Fetch(place) => {
            let (from, buffer) = (region(endpoints, place)?, borrow(endpoints, data, Access::READ)?);
            on!(endpoints, transfers => transfers.read(&from, place.offset, buffer, token(Ending::Fetch)))
                .map(|()| None)
        }
        Operation::Access(direction, place) => {
            let (region, is_get) = (region(endpoints, place)?, direction == Direction::Inward);
            let (buffer, ending) = match idle_bounces.pop_if(|_| data.len() <= BOUNCE) {
                Some(mut bounce) => {
                    bounce.set_len(data.len()).map_err(Failure::Posting)?;
                    if !is_get {
                        data.read(&mut bounce);
                    }
                    (bounce, Ending::Bounce(is_get.then(|| Box::new(data.clone()))))
                }
                None => (borrow(endpoints, data, if is_get { Access::READ } else { Access::WRITE })?, Ending::Nothing),
            };
            on!(endpoints, transfers => if is_get {
                transfers.read(&region, place.offset, buffer, token(ending))
            } else {
                transfers.write_delivered(&region, place.offset, buffer, token(ending))
            })
            .map(|()| None)
        }
    };
    posted.map_err(|Failed { error, token, buffer, .. }| {
        if let Token::Direct(_, _, Ending::Bounce(_)) = token {
            idle_bounces.push(buffer);
        }
        Failure::Posting(error)
    })
}

/// Ends an operation that has succeeded. The user's memory is released before the user hears that it is theirs again.
pub(super) fn end(
    ending: Ending,
    buffer: ofi_safe::Buffer,
    idle_bounces: &mut Vec<ofi_safe::Buffer>,
) -> Result<(), String> {
    match ending {
        Ending::Expect(len) if buffer.len() != len => {
            return Err(format!("{} bytes have come of a message that has {len}", buffer.len()));
        }
        Ending::Bounce(into) => {
            if let Some(into) = into {
                into.write(&buffer);
            }
            idle_bounces.push(buffer);
        }
        Ending::Nothing | Ending::Fetch | Ending::Expect(_) => {}
    }
    Ok(())
}
