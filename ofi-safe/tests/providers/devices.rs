//! Device memory. There is no GPU here, so the provider moves only memory that is registered as `Device::Host`.

use std::ptr::NonNull;
use std::sync::Arc;

use ofi_safe::*;

use crate::rig::{self, Pair, a, b, hints, pattern};

fn hmem() -> Hints {
    hints("shm").caps(Caps::MSG | Caps::RMA | Caps::HMEM)
}

fn on_device(ep: &Endpoint<u32>, mut bytes: Vec<u8>, device: Device) -> Result<Buffer> {
    let (start, len) = (NonNull::new(bytes.as_mut_ptr()).unwrap(), bytes.len());
    // SAFETY: the vector owns the range. With any device but the host it is refused, and never used.
    unsafe { ep.device_buffer(bytes, start, len, device) }
}

#[test]
fn messages_and_rma_through_registrations_with_attributes() -> Result<()> {
    let mut pair = Pair::new(&hmem())?;
    let peer = pair.a.other;
    pair.b.ep.recv(Filter::any(), on_device(&pair.b.ep, vec![0; 100_000], Device::Host)?, 0)?;
    pair.post(on_device(&pair.a.ep, pattern(90_000), Device::Host)?, |ep, buffer| ep.send(peer, buffer, 1));
    let (sent, mut got) = (pair.done(a).buffer, pair.done(b).buffer);
    assert_eq!((got.total_len(), got.len(), got.iter_mut().count()), (90_000, 0, 0));
    assert!(matches!(got.fill_from(b"by the CPU"), Err(Error::Invalid(_))));
    let mut memory = got.into_owner::<Vec<u8>>().unwrap();
    assert!(memory[..90_000] == pattern(90_000));

    let start = NonNull::new(memory.as_mut_ptr()).unwrap();
    // SAFETY: the vector outlives the registration and the read, and is left alone.
    let registration = unsafe { pair.b.ep.register_device(start, 100_000, Access::all(), Device::Host) }?;
    // SAFETY: the buffer is not posted.
    assert!(unsafe { registration.buffer(0, 8) }?.is_empty());
    let remote = pair.a.ep.remote(peer, registration.key().unwrap())?;
    pair.post(sent, |ep, buffer| ep.read(&remote, 251, buffer, 2));
    let read = pair.done(a).buffer.into_owner::<Vec<u8>>().unwrap();
    assert!(read[..89_749] == pattern(89_749) && read[89_749..] == [0; 251]);

    let chain = pair.a.ep.buffer(1)?.chain(on_device(&pair.a.ep, vec![0], Device::Host)?);
    assert!(matches!(pair.a.ep.send(peer, chain, 3).unwrap_err().error, Error::Invalid(_)));
    Ok(())
}

#[test]
fn memory_that_the_provider_cannot_reach_is_refused_and_freed() -> Result<()> {
    let plain = rig::endpoint(&hints("tcp").first()?, Wait::Poll)?;
    assert!(matches!(on_device(&plain, vec![0], Device::Cuda(0)), Err(Error::MissingCaps(Caps::HMEM))));

    let (ep, owner): (Endpoint, _) = (rig::endpoint(&hmem().first()?, Wait::Poll)?, Arc::new(()));
    // SAFETY: no such device is here, so the range is refused before it is used.
    let error = unsafe { ep.device_buffer(owner.clone(), NonNull::dangling(), 8, Device::Neuron(0)) }.unwrap_err();
    assert_eq!((error.code(), Arc::strong_count(&owner)), (Some(Code::NOT_IMPLEMENTED), 1));
    Ok(())
}

#[cfg(feature = "gpu-safe")]
#[test]
#[ignore = "needs the doubles of gpu-safe in LD_LIBRARY_PATH"]
fn the_memory_of_a_gpu_is_registered_with_its_vendor_and_number() -> Result<()> {
    use std::sync::Mutex;

    use gpu_safe::{DeviceMemory, Driver, Memory, Vendor};

    static SEEN: Mutex<Vec<(u32, i32, usize, usize)>> = Mutex::new(Vec::new());
    static REAL: Mutex<Option<sys::fi_ops_mr>> = Mutex::new(None);

    /// Notes the attributes, and has the provider take the range for the host's. Nothing is posted, so nothing touches
    /// it.
    unsafe extern "C" fn note(
        domain: *mut sys::fid,
        attr: *const sys::fi_mr_attr,
        flags: u64,
        out: *mut *mut sys::fid_mr,
    ) -> i32 {
        // SAFETY: the arguments are those of `fi_mr_regattr`.
        unsafe {
            let (attr, range) = (*attr, *(*attr).mr_iov);
            SEEN.lock().unwrap().push((attr.iface, attr.device.cuda, range.iov_base.addr(), range.iov_len));
            let real = REAL.lock().unwrap().unwrap().regattr.unwrap();
            real(domain, &sys::fi_mr_attr { iface: sys::FI_HMEM_SYSTEM, ..attr }, flags, out)
        }
    }

    let ep: Endpoint = rig::endpoint(&hmem().first()?, Wait::Poll)?;
    // SAFETY: only this thread has the domain, and the table lives for ever.
    unsafe {
        let table = &mut (*ep.domain().as_raw()).mr;
        *REAL.lock().unwrap() = Some(**table);
        *table = Box::leak(Box::new(sys::fi_ops_mr { regattr: Some(note), ..**table }));
    }
    let [cuda, hip] = [Vendor::Cuda, Vendor::Hip].map(|vendor| Driver::load(vendor).unwrap());
    for (driver, iface, number) in [(&cuda, sys::FI_HMEM_CUDA, 1), (&hip, sys::FI_HMEM_ROCR, 0)] {
        let memory = driver.context(1).unwrap().allocate(4096).unwrap();
        let address = memory.address();
        let buffer = ep.gpu_buffer(driver, memory)?;
        assert_eq!(SEEN.lock().unwrap().pop(), Some((iface, number, address.addr(), 4096)));
        // The CPU would fault on these bytes.
        assert_eq!((buffer.to_vec(), buffer.total_len()), (Vec::new(), 4096));
        assert_eq!(buffer.into_owner::<DeviceMemory>().unwrap().address(), address);
    }
    Ok(())
}
