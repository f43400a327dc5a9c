//! Receiving many messages into one buffer, packed by the provider and by the crate.

use ofi_safe::*;

use crate::rig::{Pair, a, b, hints, pattern, scenarios, until};

/// On libfabric 2, the first and the second pack messages themselves.
fn pairs() -> impl Iterator<Item = (&'static str, Pair)> {
    let caps = Caps::MSG | Caps::TAGGED | Caps::MULTI_RECV;
    let providers = ["tcp", "sockets", "tcp;ofi_rxm", "shm", "udp;ofi_rxd"];
    providers.into_iter().map(move |provider| (provider, Pair::new(&hints(provider).caps(caps)).unwrap()))
}

#[test]
fn messages_fill_the_buffer() -> Result<()> {
    pairs().take(2).try_for_each(|(_, mut pair)| scenarios::many_messages(&mut pair))
}

#[test]
fn cancelling_gives_the_buffer_back_and_loses_no_message() -> Result<()> {
    for (provider, mut pair) in pairs() {
        let peer = pair.a.other;
        for is_queued in [false, true] {
            let ticket = pair.b.ep.recv_many(Filter::any(), pair.b.ep.buffer(1000)?, 100, 7)?;
            pair.post(pair.a.ep.buffer_from(b"first")?, |ep, buffer| ep.send(peer, buffer, 1));
            until(|| {
                pair.b.ep.progress().unwrap();
                pair.a.ep.poll().unwrap()
            });
            if is_queued {
                // `ofi_rxm` may not have the message yet, though its send has completed.
                until(|| {
                    (pair.b.ep.progress().is_ok() && format!("{:?}", pair.b.ep.queue()).contains("Entry")).then_some(())
                });
                pair.b.ep.cancel(ticket)?;
            }
            let event = until(|| pair.b.ep.poll().unwrap());
            assert!(matches!(&event, Event::Message(message) if *message.buffer == *b"first"), "{provider}: {event:?}");
            drop(event);
            pair.b.ep.cancel(ticket)?;
            let (token, buffer) = match pair.event(b) {
                Event::Done(done) if is_queued => (done.token, done.buffer),
                Event::Failed(failed) if failed.error.code() == Some(Code::CANCELLED) => (failed.token, failed.buffer),
                other => panic!("{provider}: {other:?}"),
            };
            assert_eq!((token, buffer.capacity(), pair.b.ep.in_flight()), (7, 1000, 0), "{provider}");
        }
    }
    Ok(())
}

/// The shared code of several providers would put the third message beyond the buffer.
#[test]
fn a_message_that_is_too_long_spoils_nothing_beyond_the_buffer() -> Result<()> {
    for (provider, mut pair) in pairs() {
        let peer = pair.a.other;
        let mut buffers = pair.b.ep.buffers(8, 256)?;
        pair.b.ep.recv_many(Filter::any(), buffers.remove(0), 64, 7)?;
        let (mut lens, mut truncated) = (Vec::new(), 0);
        for len in [100, 400, 50] {
            pair.post(pair.a.ep.buffer_from(&pattern(len))?, |ep, buffer| ep.send(peer, buffer, 1));
            let (before, mut spins) = (lens.len() + truncated, 0);
            until(|| {
                // The sender of the long message may hear of it.
                let _ = pair.a.ep.poll();
                // `tcp` of 1.17 drops the connection after it, and the next message with that.
                spins += 1;
                if len == 50 && spins % 1000 == 0 {
                    let _ = pair.a.ep.inject(peer, &pattern(len));
                }
                match pair.b.ep.poll() {
                    Ok(Some(Event::Message(message))) => lens.push(message.buffer.len()),
                    Ok(Some(Event::Done(end))) => _ = pair.b.ep.recv_many(Filter::any(), end.buffer, 64, 7).unwrap(),
                    Ok(None) => {}
                    Err(error) if error.code() == Some(Code::TRUNCATED) => truncated += 1,
                    other => panic!("{provider}: {other:?}"),
                }
                (lens.len() + truncated > before).then_some(())
            });
        }
        assert_eq!((&lens[..], truncated), (&[100, 50][..], 1), "{provider}");
        assert!(buffers.iter().all(|buffer| **buffer == [0; 256]), "{provider}");
    }
    Ok(())
}

#[test]
fn a_piece_outlives_its_endpoint_and_can_be_sent_on() -> Result<()> {
    for (provider, mut pair) in pairs() {
        let (to_b, to_a) = (pair.a.other, pair.b.other);
        pair.b.ep.recv_many(Filter::any(), pair.b.ep.buffer_from_vec(vec![0; 1000])?, 100, 7)?;
        pair.a.ep.recv(Filter::any(), pair.a.ep.buffer(8)?, 0)?;
        pair.inject(|ep| ep.inject(to_b, b"echo"));
        let Event::Message(message) = pair.event(b) else { panic!("{provider}") };
        let mut pair = Pair { a: pair.b, b: pair.a };
        pair.post(message.buffer, |ep, buffer| ep.send(to_a, buffer, 1));
        assert_eq!(*pair.done(b).buffer, *b"echo");
        let piece = pair.done(a).buffer;
        drop(pair);
        assert_eq!(*piece, *b"echo");
    }
    Ok(())
}
