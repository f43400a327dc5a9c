//! Peers that come and go.

use std::time::Duration;

use ofi_safe::*;

use crate::rig::{self, Pair, a, b, hints, until};

const PROVIDERS: [&str; 4] = ["tcp", "sockets", "shm", "udp;ofi_rxd"];

/// A client that the server has never heard of asks, and is answered. Gives the server's name for it.
fn visit(server: &mut Endpoint<u32>, client: &mut Endpoint<u32>) -> Result<Peer> {
    fn exchange(from: &mut Endpoint<u32>, peer: Peer, buffer: Buffer, to: &mut Endpoint<u32>) -> Result<Buffer> {
        to.recv(Filter::any(), to.buffer(300)?, 0)?;
        let (mut unsent, mut is_sent, mut received) = (Some(buffer), false, None);
        Ok(until(|| {
            unsent = unsent.take().and_then(|buffer| from.send(peer, buffer, 1).err()).map(|failed| {
                assert!(matches!(failed.error, Error::Again), "{failed}");
                failed.buffer
            });
            is_sent |= matches!(from.poll().unwrap(), Some(Event::Done(_)));
            if let Some(Event::Done(done)) = to.poll().unwrap() {
                received = Some(done.buffer);
            }
            received.take_if(|_| is_sent)
        }))
    }
    let to_server = client.peers().insert(&server.address()?)?;
    let request = exchange(client, to_server, client.with_return_address(client.buffer_from(b"ping")?)?, server)?;
    let (sender, request) = server.peers().insert_sender(&request)?;
    assert_eq!(request, b"ping");
    assert_eq!(*exchange(server, sender, server.buffer_from(b"pong")?, client)?, *b"pong");
    Ok(sender)
}

#[test]
fn strangers_are_answered_and_removed_and_their_old_names_refused() -> Result<()> {
    for provider in PROVIDERS {
        let info = hints(provider).first()?;
        let mut server = rig::endpoint(&info, Wait::Poll)?;
        let (mut clients, mut removed) = (Vec::new(), Vec::new());
        for _ in 0..3 {
            let mut client = rig::endpoint(&info, Wait::Poll)?;
            let peer = visit(&mut server, &mut client)?;
            assert_eq!(visit(&mut server, &mut client)?, peer, "{provider}");
            for &stale in &removed {
                assert!(stale != peer && matches!(server.inject(stale, b""), Err(Error::Invalid(_))), "{provider}");
                assert!(matches!(server.remove_peer(stale), Err(Error::Invalid(_))));
            }
            server.remove_peer(peer)?;
            removed.push(peer);
            clients.push(client);
        }
        // A peer that has been removed may still send, and come back.
        assert!(!removed.contains(&visit(&mut server, &mut clients[0])?));
    }
    Ok(())
}

fn unused_address(port: u16) -> Address {
    std::net::SocketAddr::from(([127, 0, 0, 1], port)).into()
}

/// These addresses are only inserted, and nothing is sent to them.
#[test]
fn a_handle_is_freed_only_when_nothing_can_use_it() -> Result<()> {
    let mut pair = Pair::new(&hints("tcp;ofi_rxm"))?;
    let (peers, peer) = (pair.a.ep.peers().clone(), pair.a.other);
    let mut port = 0;
    let mut next_handle = |ep: &mut Endpoint<u32>| {
        port += 1;
        ep.remove_peer(peers.insert(&unused_address(port)).unwrap()).unwrap();
        port += 1;
        let probe = peers.insert(&unused_address(port)).unwrap();
        ep.remove_peer(probe).unwrap();
        probe.as_raw()
    };
    assert_eq!(next_handle(&mut pair.a.ep), next_handle(&mut pair.a.ep));

    pair.post(pair.a.ep.buffer_from(&rig::pattern(300_000))?, |ep, buffer| ep.send(peer, buffer, 1));
    pair.a.ep.remove_peer(peer)?;
    assert_ne!(next_handle(&mut pair.a.ep), peer.as_raw());
    pair.b.ep.recv(Filter::any(), pair.b.ep.buffer(300_000)?, 0)?;
    assert!(*pair.done(b).buffer == rig::pattern(300_000));
    pair.done(a);

    let domain = pair.a.ep.domain().clone();
    let mut sibling: Endpoint = domain.endpoint(&peers, domain.completion_queue(1, Wait::Poll)?, &[])?;
    assert!(matches!(sibling.inject(peer, b""), Err(Error::Invalid(_))));
    assert_ne!(next_handle(&mut pair.a.ep), peer.as_raw());
    drop(sibling);
    assert_eq!(next_handle(&mut pair.a.ep), peer.as_raw());
    Ok(())
}

/// The provider goes on naming the connection by its old handle.
#[test]
fn the_message_of_a_removed_peer_is_not_taken_for_that_of_a_later_one() -> Result<()> {
    let mut pair = Pair::new(&hints("tcp").caps(Caps::MSG | Caps::SOURCE))?;
    let source = |pair: &mut Pair| {
        let peer = pair.a.other;
        pair.b.ep.recv(Filter::any(), pair.b.ep.buffer(8).unwrap(), 0).unwrap();
        pair.inject(|ep| ep.inject(peer, b"hello"));
        pair.done(b).source
    };
    assert_eq!(source(&mut pair), Some(pair.b.other));
    pair.b.ep.remove_peer(pair.b.other)?;
    pair.b.ep.peers().insert(&unused_address(1))?;
    assert_eq!(source(&mut pair), None);
    let again = pair.b.ep.peers().insert(&pair.a.ep.address()?)?;
    assert_eq!(source(&mut pair), Some(again));
    Ok(())
}

/// The peer's socket is open, so nobody else can take its port, but it never polls.
#[test]
fn a_peer_that_never_answers_is_given_up_and_serves_once_it_does() -> Result<()> {
    const SHORT: Duration = Duration::from_millis(50);
    let mut pair = Pair::new(&hints("tcp"))?;
    let peer = pair.a.other;
    pair.a.ep.give_up_after(Some(SHORT));
    let error = until(|| {
        pair.a.ep.progress().unwrap();
        Some(pair.a.ep.inject(peer, b"hello").unwrap_err()).filter(|error| !matches!(error, Error::Again))
    });
    assert!(matches!(error, Error::Unreachable(SHORT)), "{error}");
    until(|| {
        pair.pump();
        pair.a.ep.inject(peer, b"hello").ok()
    });
    Ok(())
}

#[test]
fn socket_addresses_come_back_the_same() {
    for text in ["127.0.0.1:7000", "[::1]:258"] {
        let socket: std::net::SocketAddr = text.parse().unwrap();
        assert_eq!(Address::from(socket).socket_addr(), Some(socket));
    }
}
