//! What must work on every provider, under every mode.

use std::ptr::NonNull;

use ofi_safe::*;

use super::{Pair, a, b, pattern};

pub fn messages(pair: &mut Pair) -> Result<()> {
    let inject_size = pair.a.ep.domain().info().limits().inject_size;
    for len in [0, 1, inject_size, inject_size + 1, 70_000] {
        for (tag, data) in [(None, None), (Some(7), None), (None, Some(0x1234)), (Some(1 << 40), Some(0))] {
            let bytes = pattern(len);
            let envelope = tag.into_iter().fold(Envelope::to(pair.a.other), Envelope::tag);
            let envelope = data.into_iter().fold(envelope, Envelope::data);
            for inject in [false, true].into_iter().filter(|inject| !inject || len <= inject_size) {
                pair.b.ep.recv(tag.map_or(Filter::any(), Filter::tag), pair.b.ep.buffer(len + 3)?, 2)?;
                if inject {
                    pair.inject(|ep| ep.inject(envelope, &bytes));
                } else {
                    pair.post(pair.a.ep.buffer_from(&bytes)?, |ep, buffer| ep.send(envelope, buffer, 1));
                    let sent = pair.done(a);
                    assert_eq!((sent.kind, sent.token, &*sent.buffer), (Kind::Send, 1, &*bytes));
                }
                let got = pair.done(b);
                assert_eq!((got.kind, got.token, got.tag, got.data), (Kind::Receive, 2, tag, data));
                assert_eq!(*got.buffer, *bytes);
            }
        }
    }
    assert_eq!((pair.a.ep.in_flight(), pair.b.ep.in_flight()), (0, 0));
    Ok(())
}

pub fn many_posted_receives(pair: &mut Pair) -> Result<()> {
    for (tag, buffer) in (0..40).zip(pair.b.ep.buffers(40, 4)?) {
        pair.b.ep.recv(Filter::masked(u64::from(tag) << 8, 0xff), buffer, tag)?;
    }
    let peer = pair.a.other;
    for tag in (0..40u32).rev() {
        pair.inject(|ep| ep.inject(Envelope::to(peer).tag(u64::from(tag) << 8 | 5), &tag.to_ne_bytes()));
    }
    let all: Vec<_> = (0..40).map(|_| pair.done(b)).collect();
    for got in all {
        assert_eq!((got.tag, &*got.buffer), (Some(u64::from(got.token) << 8 | 5), &got.token.to_ne_bytes()[..]));
    }
    Ok(())
}

pub fn cancelling(pair: &mut Pair) -> Result<()> {
    let stale = pair.b.ep.recv(Filter::tag(1), pair.b.ep.buffer(8)?, 1)?;
    assert!(matches!(pair.a.ep.cancel(stale), Err(Error::Invalid(_))));
    pair.b.ep.cancel(stale)?;
    let Event::Failed(failed) = pair.event(b) else { panic!("the receive was not cancelled") };
    assert_eq!((failed.error.code(), failed.token, failed.buffer.capacity()), (Some(Code::CANCELLED), 1, 8));

    // The next receive takes the same slot, and the old ticket must not reach it.
    pair.b.ep.recv(Filter::tag(1), failed.buffer, 2)?;
    pair.b.ep.cancel(stale)?;
    let envelope = Envelope::to(pair.a.other).tag(1);
    pair.inject(|ep| ep.inject(envelope, b"kept"));
    assert_eq!(*pair.done(b).buffer, *b"kept");
    Ok(())
}

pub fn rma(pair: &mut Pair) -> Result<()> {
    let (region, remote) = pair.share(100_000, Access::REMOTE)?;
    let bytes = pattern(90_000);
    pair.post(pair.a.ep.buffer_from(&bytes)?, |ep, buffer| ep.write(&remote, 10_000, buffer, 1));
    assert_eq!(pair.done(a).kind, Kind::Write);
    pair.await_bytes(&region, 10_000, &bytes);

    pair.inject(|ep| ep.inject_write(&remote, 0, b"injected"));
    pair.await_bytes(&region, 0, b"injected");

    region.write(8, b", and local")?;
    pair.post(pair.a.ep.buffer(17)?, |ep, buffer| ep.read(&remote, 2, buffer, 2));
    // The operation keeps a raw key mapped.
    drop(remote);
    let read = pair.done(a);
    assert_eq!((read.kind, &*read.buffer), (Kind::Read, &b"jected, and local"[..]));
    Ok(())
}

pub fn write_with_data(pair: &mut Pair) -> Result<()> {
    let (region, remote) = pair.share(8, Access::REMOTE_WRITE)?;
    let uses_receive = pair.b.ep.domain().info().mode().contains(Mode::RX_CQ_DATA);
    pair.b.ep.recv(Filter::any(), pair.b.ep.buffer(8)?, 9)?;
    pair.post(pair.a.ep.buffer_from(b"notified")?, |ep, buffer| ep.write_with_data(&remote, 0, buffer, 42, 1));
    assert_eq!(pair.done(a).kind, Kind::Write);
    match pair.event(b) {
        Event::RemoteWrite { data, .. } if !uses_receive => assert_eq!((data, pair.b.ep.in_flight()), (42, 1)),
        Event::Done(done) if uses_receive => {
            assert_eq!((done.kind, done.token, done.data, done.buffer.len()), (Kind::RemoteWrite, 9, Some(42), 0));
        }
        other => panic!("{other:?}"),
    }
    pair.await_bytes(&region, 0, b"notified");
    Ok(())
}

pub fn borrowed_memory(pair: &mut Pair) -> Result<()> {
    let (source, mut target) = (pattern(80_000), vec![0u8; 50_000]);
    // SAFETY: both vectors outlive the read, and are left alone until it has completed.
    let (registration, buffer) = unsafe {
        (
            pair.b.ep.register(NonNull::from(&source[..]).cast(), source.len(), Access::REMOTE_READ)?,
            pair.a.ep.borrow_memory(NonNull::from(&mut target[..]).cast(), 50_000, Access::READ)?,
        )
    };
    // SAFETY: nothing is in flight.
    unsafe { registration.refresh() }?;
    let remote = pair.a.ep.remote(pair.a.other, registration.key().unwrap())?;
    pair.post(buffer, |ep, buffer| ep.read(&remote, 30_000, buffer, 1));
    drop(pair.done(a));
    assert_eq!(target, source[30_000..]);
    Ok(())
}

pub fn atomics(pair: &mut Pair) -> Result<()> {
    let (region, remote) = pair.share(64, Access::REMOTE)?;
    pair.post(pair.a.ep.buffer(16)?, |ep, buffer| ep.atomic(AtomicOp::Sum, &remote, 8, &[5u64, 6], buffer, 1));
    assert_eq!(pair.done(a).kind, Kind::Atomic);
    pair.await_bytes(&region, 8, &[5u64.to_ne_bytes(), 6u64.to_ne_bytes()].concat());

    let old = |pair: &mut Pair| pair.done(a).buffer.values::<u64>().collect::<Vec<_>>();
    pair.post(pair.a.ep.buffer(32)?, |ep, buffer| ep.fetch_atomic(AtomicOp::Max, &remote, 8, &[9u64, 1], buffer, 2));
    assert_eq!(old(pair), [5, 6]);
    let swaps = [(9u64, 20), (7, 30)];
    pair.post(pair.a.ep.buffer(48)?, |ep, buffer| ep.compare_atomic(CompareOp::Equal, &remote, 8, &swaps, buffer, 3));
    assert_eq!(old(pair), [9, 6]);
    pair.post(pair.a.ep.buffer(32)?, |ep, buffer| ep.fetch_atomic(AtomicOp::Read, &remote, 8, &[0u64; 2], buffer, 4));
    assert_eq!(old(pair), [20, 6]);

    pair.post(pair.a.ep.buffer(4)?, |ep, buffer| ep.atomic(AtomicOp::Sum, &remote, 32, &[1.5f32], buffer, 5));
    pair.done(a);
    pair.await_bytes(&region, 32, &1.5f32.to_ne_bytes());
    Ok(())
}

/// Leaves receives, a send and a read unfinished, and drops the endpoint before its buffers and regions.
pub fn dropping_in_flight(mut pair: Pair) -> Result<()> {
    let (region, remote) = pair.share(300_000, Access::REMOTE)?;
    let peer = pair.a.other;
    for buffer in pair.a.ep.buffers(8, 1000)? {
        pair.a.ep.recv(Filter::tag(99), buffer, 0)?;
    }
    pair.post(pair.a.ep.buffer(300_000)?, |ep, buffer| ep.send(Envelope::to(peer).tag(98), buffer, 1));
    pair.post(pair.a.ep.buffer(300_000)?, |ep, buffer| ep.read(&remote, 0, buffer, 2));
    let (mut spare, own) = (pair.a.ep.buffer(8)?, pair.a.ep.region(8, Access::REMOTE)?);
    assert!(pair.a.ep.in_flight() >= 9);

    let Pair { a, mut b } = pair;
    drop(a);
    // The survivor may see errors. It must not touch memory that has been freed, which valgrind would report.
    b.ep.recv(Filter::tag(98), b.ep.buffer(300_000)?, 3)?;
    for _ in 0..20 {
        let _ = b.ep.poll();
    }
    spare.fill_from(b"usable")?;
    own.write(0, &spare)?;
    drop((b, region));
    Ok(())
}

fn chain_of(ep: &Endpoint<u32>, parts: &[&[u8]]) -> Result<Buffer> {
    let parts = parts.iter().map(|part| ep.buffer_from(part)).collect::<Result<Vec<_>>>()?;
    Ok(parts.into_iter().reduce(Buffer::chain).unwrap())
}

pub fn vectors(pair: &mut Pair) -> Result<()> {
    for (len, tag) in [(0, None), (30, Some(5)), (3000, None), (200_000, Some(5))] {
        let bytes = pattern(len);
        let envelope = tag.into_iter().fold(Envelope::to(pair.a.other).data(9), Envelope::tag);
        let room = chain_of(&pair.b.ep, &[&[1; 10], &vec![1; len], &[1; 7]])?;
        pair.b.ep.recv(tag.map_or(Filter::any(), Filter::tag), room, 2)?;
        let parts = chain_of(&pair.a.ep, &[&bytes[..len / 3], &[], &bytes[len / 3..]])?;
        pair.post(parts, |ep, buffer| ep.send(envelope, buffer, 1));
        assert_eq!(pair.done(a).buffer.into_parts().count(), 3);
        let got = pair.done(b);
        assert_eq!((got.tag, got.data, got.buffer.total_len()), (tag, Some(9), len));
        assert!(got.buffer.parts().eq([&bytes[..len.min(10)], &bytes[len.min(10)..], &[]]), "{len}");
    }

    let (region, remote) = pair.share(100_000, Access::REMOTE)?;
    let bytes = pattern(90_000);
    pair.post(chain_of(&pair.a.ep, &[&bytes[..5], &bytes[5..]])?, |ep, buffer| ep.write(&remote, 3, buffer, 1));
    pair.done(a);
    pair.await_bytes(&region, 3, &bytes);
    pair.post(chain_of(&pair.a.ep, &[&[0; 80_000], &[0; 10]])?, |ep, buffer| ep.read(&remote, 3, buffer, 2));
    assert!(pair.done(a).buffer.parts().eq([&bytes[..80_000], &bytes[80_000..80_010]]));
    Ok(())
}

pub fn flags(pair: &mut Pair) -> Result<()> {
    let peer = pair.a.other;
    pair.b.ep.recv(Filter::any().more(), pair.b.ep.buffer(8)?, 0)?;
    pair.b.ep.recv(Filter::any(), pair.b.ep.buffer(8)?, 1)?;
    for (flags, word) in [(Flags::MORE, b"first"), (Flags::TRANSMIT_COMPLETE, b"other")] {
        pair.post(pair.a.ep.buffer_from(word)?, |ep, buffer| ep.send(Envelope::to(peer).flags(flags), buffer, 0));
    }
    for word in [b"first", b"other"] {
        assert_eq!((pair.done(a).kind, &*pair.done(b).buffer), (Kind::Send, &word[..]));
    }

    let (region, remote) = pair.share(16, Access::REMOTE)?;
    let remote = remote.flags(Flags::DELIVERY_COMPLETE);
    pair.post(pair.a.ep.buffer_from(&7u64.to_ne_bytes())?, |ep, buffer| ep.write(&remote, 8, buffer, 1));
    pair.done(a);
    let mut seen = [0; 8];
    region.read(8, &mut seen)?;
    assert_eq!(u64::from_ne_bytes(seen), 7);

    pair.post(pair.a.ep.buffer(8)?, |ep, buffer| ep.atomic(AtomicOp::Sum, &remote, 8, &[1u64], buffer, 2));
    pair.done(a);
    let old = |pair: &mut Pair| pair.done(a).buffer.values::<u64>().collect::<Vec<_>>();
    pair.post(pair.a.ep.buffer(16)?, |ep, buffer| ep.fetch_atomic(AtomicOp::Sum, &remote, 8, &[2u64], buffer, 3));
    assert_eq!(old(pair), [8]);
    let swap = [(10u64, 20)];
    pair.post(pair.a.ep.buffer(24)?, |ep, buffer| ep.compare_atomic(CompareOp::Equal, &remote, 8, &swap, buffer, 4));
    assert_eq!(old(pair), [10]);
    pair.post(pair.a.ep.buffer(8)?, |ep, buffer| ep.read(&remote, 8, buffer, 5));
    assert_eq!(old(pair), [20]);
    Ok(())
}

/// Some messages come before the receive is posted. All pieces are held until it has ended.
pub fn many_messages(pair: &mut Pair) -> Result<()> {
    const LONGEST: usize = 40_000;
    let lens = [5, 0, 33, LONGEST, 1, LONGEST - 1];
    for tag in [None, Some(3)] {
        let envelope = tag.into_iter().fold(Envelope::to(pair.a.other), Envelope::tag);
        let (buffer, mut ticket) = (pair.b.ep.buffer(3 * LONGEST)?, None);
        let (range, mut buffer) = (buffer.as_ptr_range(), Some(buffer));
        let mut messages = Vec::new();
        for (index, len) in lens.into_iter().enumerate() {
            let envelope = envelope.data(index as u64);
            pair.post(pair.a.ep.buffer_from(&pattern(len))?, |ep, buffer| ep.send(envelope, buffer, 1));
            if index == 2 {
                (0..20).for_each(|_| pair.pump());
                let filter = tag.map_or(Filter::any(), Filter::tag);
                ticket = Some(pair.b.ep.recv_many(filter, buffer.take().unwrap(), LONGEST, 7)?);
            }
            while index >= 2 && messages.len() <= index {
                let Event::Message(message) = pair.event(b) else { panic!("the receive ended at message {index}") };
                messages.push(message);
            }
        }
        let end = pair.done(b);
        assert_eq!((end.kind, end.token, end.buffer.capacity(), pair.b.ep.in_flight()), (Kind::MultiReceive, 7, 0, 0));
        let pieces = end.buffer.into_owner::<Buffer>().unwrap_err();
        for (index, message) in messages.into_iter().enumerate() {
            assert_eq!((Some(message.token), message.tag), (ticket, tag));
            // `sockets` loses the data of a message that comes before its receive.
            assert!(message.data == Some(index as u64) || (index <= 2 && message.data.is_none()), "{message:?}");
            assert!(*message.buffer == pattern(lens[index]) && range.contains(&message.buffer.as_ptr()), "{index}");
            assert_eq!(pair.done(a).kind, Kind::Send);
        }
        assert_eq!(pieces.into_owner::<Buffer>().unwrap().as_ptr_range(), range);
    }
    Ok(())
}
