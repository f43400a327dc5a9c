//! Buffers over the program's own values, and copying to and from regions.

use std::sync::Arc;
use std::{mem, thread};

use bytes::Bytes;
use ofi_safe::*;

use crate::rig::{self, Pair, a, b, hints, pattern};

#[test]
fn vectors_and_bytes_travel_with_no_copy() -> Result<()> {
    for provider in ["tcp", "shm", "udp;ofi_rxd"] {
        let mut pair = Pair::new(&hints(provider))?;
        let peer = pair.a.other;
        for len in [0, 100_000] {
            let (vector, bytes) = (pattern(len), Bytes::from(pattern(len)));
            let starts = [vector.as_ptr(), bytes.as_ptr()];
            let buffers = [pair.a.ep.buffer_from_vec(vector)?, pair.a.ep.buffer_from_shared(bytes.clone())?];
            assert_eq!(buffers.each_ref().map(|buffer| buffer.as_ptr()), starts);
            let [vector, shared] = buffers.map(|buffer| {
                let room = vec![0; len + 9];
                let start = room.as_ptr();
                pair.b.ep.recv(Filter::any(), pair.b.ep.buffer_from_vec(room).unwrap(), 0).unwrap();
                pair.post(buffer, |ep, buffer| ep.send(peer, buffer, 1));
                let got = pair.done(b).buffer.into_vec();
                assert!(got.as_ptr() == start && got == pattern(len), "{provider}");
                pair.done(a).buffer
            });
            let vector = vector.into_vec();
            assert_eq!(vector.as_ptr(), starts[0]);
            assert_eq!(shared.into_owner::<Bytes>().unwrap().as_ptr(), starts[1]);
        }
    }
    Ok(())
}

#[test]
fn writing_to_shared_bytes_makes_a_copy_that_can_be_posted() -> Result<()> {
    let mut pair = Pair::new(&hints("tcp"))?;
    let (original, peer): (Arc<[u8]>, _) = (Arc::from(*b"hello"), pair.a.other);
    let mut buffer = pair.a.ep.buffer_from_shared(original.clone())?;
    buffer[0] = b'j';
    assert_eq!((&*original, Arc::strong_count(&original)), (&b"hello"[..], 1));
    pair.b.ep.recv(Filter::any(), pair.b.ep.buffer(8)?, 0)?;
    pair.post(buffer, |ep, buffer| ep.send(peer, buffer, 1));
    assert_eq!(*pair.done(b).buffer, *b"jello");
    Ok(())
}

/// `shm` lets the receiver read the sender's memory, whenever it comes to it.
#[test]
fn bytes_outlive_a_sender_that_is_dropped_or_forgotten() -> Result<()> {
    static FORGOTTEN: std::sync::Mutex<Vec<mem::ManuallyDrop<rig::Side>>> = std::sync::Mutex::new(Vec::new());
    for (provider, forgets, holders) in [("tcp", false, 1), ("tcp", true, 2), ("shm", false, 2)] {
        let mut pair = Pair::new(&hints(provider))?;
        let (bytes, peer): (Arc<[u8]>, _) = (pattern(300_000).into(), pair.a.other);
        let buffer = pair.a.ep.buffer(1)?.chain(pair.a.ep.buffer_from_shared(bytes.clone())?);
        pair.post(buffer, |ep, buffer| ep.send(peer, buffer, 1));
        assert_eq!(Arc::strong_count(&bytes), 2);
        let Pair { a, b } = pair;
        if forgets {
            // As `mem::forget`, but a leak checker can see it.
            FORGOTTEN.lock().unwrap().push(mem::ManuallyDrop::new(a));
        } else {
            drop(a);
        }
        drop(b);
        assert_eq!(Arc::strong_count(&bytes), holders, "{provider}");
    }
    Ok(())
}

#[test]
fn a_region_is_copied_exactly_at_any_offset_and_length() -> Result<()> {
    let region = rig::endpoint::<()>(&hints("tcp").first()?, Wait::Poll)?.region(5000, Access::REMOTE)?;
    let (mut model, mut seen) = (vec![0; 5000], vec![0; 5000]);
    for (offset, len) in [(0, 0), (5000, 0), (1, 1), (3, 15), (7, 64), (63, 4099), (0, 5000), (4999, 1)] {
        let bytes = &pattern(offset + len)[offset..].iter().map(|byte| byte ^ len as u8).collect::<Vec<_>>();
        region.write(offset, bytes)?;
        model[offset..][..len].copy_from_slice(bytes);
        region.read(0, &mut seen)?;
        assert_eq!(seen, model);
        region.read(offset, &mut seen[1.min(offset)..][..len])?;
        assert_eq!(seen[1.min(offset)..][..len], **bytes);
    }
    Ok(())
}

#[test]
fn a_racing_read_of_a_region_sees_only_bytes_that_were_written() -> Result<()> {
    const LEN: usize = 20_000;
    let region = rig::endpoint::<()>(&hints("tcp").first()?, Wait::Poll)?.region(LEN, Access::REMOTE)?;
    region.write(0, &[0x0f; LEN])?;
    thread::scope(|scope| {
        scope.spawn(|| (0..200).for_each(|round| region.write(0, &[[0x0f, 0xf0][round % 2]; LEN]).unwrap()));
        let mut seen = [0; LEN];
        for _ in 0..10 {
            region.read(0, &mut seen).unwrap();
            assert!(seen.iter().all(|byte| matches!(byte, 0x0f | 0xf0)));
        }
    });
    Ok(())
}
