//! Moving data, on each provider.

use std::sync::Arc;

use ofi_safe::*;

use crate::rig::{self, Pair, a, b, hints, scenarios};

macro_rules! on_provider {
    ($module:ident, $provider:literal, $($scenario:ident),*) => {
        mod $module {
            use super::*;
            $(
                #[test]
                fn $scenario() -> Result<()> {
                    scenarios::$scenario(&mut Pair::new(&hints($provider))?)
                }
            )*
            #[test]
            fn dropping_in_flight() -> Result<()> {
                scenarios::dropping_in_flight(Pair::new(&hints($provider))?)
            }
        }
    };
    ($($module:ident = $provider:literal),*) => {$(
        on_provider!(
            $module, $provider,
            messages, many_posted_receives, cancelling, rma, write_with_data, borrowed_memory, atomics, vectors, flags,
            many_messages
        );
    )*};
}

on_provider!(rxm = "tcp;ofi_rxm", sockets = "sockets", shm = "shm", rxd = "udp;ofi_rxd");

/// Without atomics, libfabric 2 gives `tcp` with no layer on top.
#[test]
fn plain_tcp_under_our_own_lock() -> Result<()> {
    let mut pair = Pair::new(&hints("tcp").caps(rig::ALL_CAPS - Caps::ATOMIC).threading(Threading::Domain))?;
    assert_eq!(pair.a.ep.domain().info().threading(), Threading::Domain);
    scenarios::messages(&mut pair)?;
    scenarios::rma(&mut pair)?;
    scenarios::vectors(&mut pair)?;
    scenarios::dropping_in_flight(pair)
}

#[test]
fn datagrams() -> Result<()> {
    let hints = Hints::new().provider("udp").source("127.0.0.1").endpoint_type(EndpointType::Datagram);
    let mut pair = Pair::new(&hints)?;
    pair.b.ep.recv(Filter::any(), pair.b.ep.buffer(64)?, 0)?;
    pair.a.ep.inject(pair.a.other, b"datagram")?;
    assert_eq!(*pair.done(b).buffer, *b"datagram");
    Ok(())
}

#[test]
fn a_directed_receive_names_its_source() -> Result<()> {
    for provider in ["tcp", "sockets"] {
        let mut pair = Pair::new(&hints(provider).caps(Caps::TAGGED | Caps::SOURCE | Caps::DIRECTED_RECV))?;
        let (myself, peer) = (pair.b.ep.peers().insert(&pair.b.ep.address()?)?, pair.a.other);
        pair.b.ep.recv(Filter::tag(0).from(myself), pair.b.ep.buffer(8)?, 1)?;
        pair.b.ep.recv(Filter::tag(0).from(pair.b.other), pair.b.ep.buffer(8)?, 2)?;
        pair.inject(|ep| ep.inject(Envelope::to(peer).tag(0), b"from a"));
        let got = pair.done(b);
        assert_eq!((got.token, got.source), (2, Some(pair.b.other)), "{provider}");
    }
    Ok(())
}

#[test]
fn a_truncated_receive_gives_an_error_entry_and_its_buffer() -> Result<()> {
    let mut pair = Pair::new(&hints("sockets"))?;
    pair.b.ep.recv(Filter::tag(3), pair.b.ep.buffer(4)?, 8)?;
    pair.a.ep.inject(Envelope::to(pair.a.other).tag(3), b"too long")?;
    let Event::Failed(Failed { error: Error::Transfer(entry), token: 8, buffer, .. }) = pair.event(b) else {
        panic!("the receive did not fail");
    };
    assert_eq!((entry.kind, entry.code, entry.overflow, entry.tag), (Some(Kind::Receive), Code::TRUNCATED, 4, 3));
    assert_eq!(*buffer, *b"too ");
    assert!(entry.to_string().contains("Truncation error"), "{entry}");
    Ok(())
}

/// Left to themselves, `ofi_rxd` passes it off as whole, and `shm` never returns from a long one.
#[test]
fn a_message_that_does_not_fit_fails_its_receive() -> Result<()> {
    for provider in ["udp;ofi_rxd", "shm"] {
        let mut pair = Pair::new(&hints(provider))?;
        let peer = pair.a.other;
        for (room, len) in [(64, 64), (64, 65), (0, 8), (4, 1000), (10_000, 300_000), (64, 63)] {
            for buffer in [pair.b.ep.buffer(room)?, pair.b.ep.buffer_from_vec(vec![0; room])?] {
                pair.b.ep.recv(Filter::any(), buffer, 0)?;
                pair.post(pair.a.ep.buffer_from(&rig::pattern(len))?, |ep, buffer| ep.send(peer, buffer, 1));
                let (failure, buffer) = match pair.event(b) {
                    Event::Done(done) => (None, done.buffer),
                    Event::Failed(Failed { error: Error::Transfer(entry), buffer, .. }) => {
                        (Some((entry.code, entry.overflow)), buffer)
                    }
                    other => panic!("{other:?}"),
                };
                assert_eq!(failure, (len > room).then(|| (Code::TRUNCATED, len - room)), "{provider}");
                assert_eq!((&*buffer, pair.done(a).token), (&*rig::pattern(len.min(room)), 1));
            }
        }
    }
    Ok(())
}

/// `shm` of 2.6 would report a read that its target refuses as a success.
#[test]
fn a_read_beyond_a_region_never_reaches_shm() -> Result<()> {
    let mut pair = Pair::new(&hints("shm"))?;
    let (_region, remote) = pair.share(64, Access::REMOTE)?;
    for buffer in [pair.a.ep.buffer(65)?, pair.a.ep.buffer(60)?.chain(pair.a.ep.buffer(5)?)] {
        let error = pair.a.ep.read(&remote, 0, buffer, 0).unwrap_err().error;
        assert!(matches!(error, Error::TooLarge { value: 65, limit: 64, .. }), "{error}");
    }
    Ok(())
}

/// From libfabric 2.5 on, `shm` would crash at the end that has made the first contact.
#[test]
fn a_long_answer_from_a_peer_on_shm_in_this_process_names_its_source() -> Result<()> {
    let mut pair = Pair::new(&hints("shm").caps(Caps::MSG | Caps::SOURCE | Caps::DIRECTED_RECV))?;
    for _ in 0..3 {
        let peer = pair.a.other;
        pair.b.ep.recv(Filter::any().from(pair.b.other), pair.b.ep.buffer(100_000)?, 0)?;
        pair.post(pair.a.ep.buffer_from(&rig::pattern(100_000))?, |ep, buffer| ep.send(peer, buffer, 1));
        let got = pair.done(b);
        assert!(*got.buffer == rig::pattern(100_000));
        assert_eq!((got.source, pair.done(a).token), (Some(pair.b.other), 1));
        pair = Pair { a: pair.b, b: pair.a };
    }
    Ok(())
}

#[test]
fn a_fenced_send_follows_the_write_before_it() -> Result<()> {
    let mut pair = Pair::new(&hints("sockets").caps(rig::ALL_CAPS | Caps::FENCE))?;
    let ((region, remote), mut seen) = (pair.share(500_000, Access::REMOTE)?, vec![0; 500_000]);
    let fenced = Envelope::to(pair.a.other).flags(Flags::FENCE);
    pair.b.ep.recv(Filter::any(), pair.b.ep.buffer(0)?, 0)?;
    pair.post(pair.a.ep.buffer_from(&rig::pattern(500_000))?, |ep, buffer| ep.write(&remote, 0, buffer, 1));
    pair.post(pair.a.ep.buffer(0)?, |ep, buffer| ep.send(fenced, buffer, 2));
    pair.done(b);
    region.read(0, &mut seen)?;
    assert!(seen == rig::pattern(500_000));
    Ok(())
}

#[test]
fn a_send_that_must_be_delivered_waits_for_its_receiver() -> Result<()> {
    let mut pair = Pair::new(&hints("shm"))?;
    scenarios::many_posted_receives(&mut pair)?;
    for (flags, waits) in [(Flags::INJECT_COMPLETE, false), (Flags::DELIVERY_COMPLETE, true)] {
        pair.b.ep.recv(Filter::any(), pair.b.ep.buffer(8)?, 0)?;
        pair.a.ep.send(Envelope::to(pair.a.other).flags(flags), pair.a.ep.buffer(8)?, 1)?;
        assert_eq!(pair.a.ep.poll()?.is_none(), waits);
        pair.done(b);
    }
    assert_eq!(pair.done(a).token, 1);
    Ok(())
}

/// `ofi_rxm` would send this in segments, of which one look takes only the first.
#[test]
fn dropping_in_flight_at_either_end_of_a_message_that_has_partly_come() -> Result<()> {
    for (is_posted, receiver_drops) in [(false, true), (true, true), (false, false), (true, false)] {
        let mut pair = Pair::new(&hints("tcp;ofi_rxm"))?;
        let peer = pair.a.other;
        pair.b.ep.recv(Filter::any(), pair.b.ep.buffer(8)?, 0)?;
        pair.inject(|ep| ep.inject(peer, b"connect"));
        assert_eq!(*pair.done(b).buffer, *b"connect");
        if is_posted {
            pair.b.ep.recv(Filter::any(), pair.b.ep.buffer(100_000)?, 1)?;
        }
        pair.post(pair.a.ep.buffer(100_000)?, |ep, buffer| ep.send(peer, buffer, 2));
        pair.b.ep.progress()?;
        let (dropped, mut survivor) = if receiver_drops { (pair.b, pair.a) } else { (pair.a, pair.b) };
        drop(dropped);
        for _ in 0..20 {
            let _ = survivor.ep.poll();
        }
    }
    Ok(())
}

#[test]
fn the_addresses_of_dropped_regions_rest_and_then_serve_again() -> Result<()> {
    let ep: Endpoint = rig::endpoint(&hints("tcp").first()?, Wait::Poll)?;
    let mut starts = Vec::new();
    for round in 0..3000 {
        let (region, mut seen) = (ep.region(8 + round, Access::REMOTE)?, [1; 8]);
        region.read(0, &mut seen)?;
        assert_eq!(seen, [0; 8]);
        region.write(0, b"not zero")?;
        starts.push(region.as_ptr());
    }
    let distinct = |starts: &[_]| starts.iter().collect::<std::collections::HashSet<_>>().len();
    assert_eq!((distinct(&starts[..1025]), distinct(&starts)), (1025, 1025));
    Ok(())
}

#[test]
fn a_refused_region_leaves_the_addresses_of_an_earlier_one_mapped() -> Result<()> {
    let info = hints("sockets").caps(Caps::RMA | Caps::RMA_EVENT).first()?;
    let (ep, foreign): (Endpoint, _) = (rig::endpoint(&info, Wait::Poll)?, info.open()?.counter(Wait::Poll)?);
    let starts = (0..1025).map(|_| Ok(ep.region(8, Access::REMOTE)?.as_ptr())).collect::<Result<Vec<_>>>()?;
    assert!(matches!(ep.counted_region(8, Access::REMOTE, &foreign), Err(Error::Invalid(_))));
    // Had the oldest been unmapped, too few would rest, and this would be a new mapping.
    assert_eq!(ep.region(8, Access::REMOTE)?.as_ptr(), starts[1]);
    Ok(())
}

/// Left to itself, `shm` writes to whichever address it is given.
#[test]
fn a_stale_key_reaches_no_memory() -> Result<()> {
    for provider in ["shm", "sockets"] {
        let mut pair = Pair::new(&hints(provider))?;
        let (mut memory, peer) = ([0u8; 8], pair.a.other);
        let start = std::ptr::NonNull::from(&mut memory).cast();
        // SAFETY: the registration drops at once, before any access.
        let key = *unsafe { pair.b.ep.register(start, 8, Access::REMOTE) }?.key().unwrap();
        let remote = pair.a.ep.remote(peer, &key)?;
        pair.post(pair.a.ep.buffer_from(b"intruder")?, |ep, buffer| ep.write(&remote, 0, buffer, 1));
        // Providers differ in which end hears of the failure.
        rig::until(|| {
            let _ = pair.b.ep.poll();
            pair.a.ep.poll().transpose()
        })?;
        let _ = pair.b.ep.poll();
        // SAFETY: the array is alive; the read is volatile because the compiler knows of no write.
        assert_eq!(unsafe { start.cast::<[u8; 8]>().read_volatile() }, [0; 8], "{provider}");
    }
    Ok(())
}

#[test]
fn a_region_may_drop_while_a_peer_writes_it() -> Result<()> {
    const LEN: usize = 16 << 20;
    let mut pair = Pair::new(&hints("sockets"))?;
    let (region, remote) = pair.share(LEN, Access::REMOTE)?;
    let mut buffer = pair.a.ep.buffer(LEN)?;
    buffer[..4].copy_from_slice(b"head");
    pair.post(buffer, |ep, buffer| ep.write(&remote, 0, buffer, 1));
    // The sockets hold far less than the whole, so the provider has checked the key and has more to write.
    pair.await_bytes(&region, 0, b"head");
    drop(region);
    assert_eq!(pair.done(a).token, 1);
    Ok(())
}

#[test]
fn tokens_drop_once_with_their_endpoint() -> Result<()> {
    let token = Arc::new(());
    let mut ep = rig::endpoint(&hints("tcp").first()?, Wait::Poll)?;
    for buffer in ep.buffers(3, 8)? {
        ep.recv(Filter::any(), buffer, token.clone())?;
    }
    assert_eq!(Arc::strong_count(&token), 4);
    drop(ep);
    assert_eq!(Arc::strong_count(&token), 1);
    Ok(())
}
