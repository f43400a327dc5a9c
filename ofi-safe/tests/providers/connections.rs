//! Connected endpoints and listeners.

use std::thread;

use ofi_safe::*;

use crate::rig::{PATIENCE, hints, pattern, until};

pub fn domain() -> Result<Domain> {
    hints("tcp").caps(Caps::MSG | Caps::RMA).endpoint_type(EndpointType::Connected).first()?.open()
}

fn connect(listener: &Listener, data: &[u8], wait: Wait) -> Result<Connection<u32>> {
    let domain = domain()?;
    domain.connect(&listener.address()?, data, domain.completion_queue(16, wait)?, &[])
}

fn request(listener: &mut Listener, client: &mut Connection<u32>) -> Request {
    until(|| {
        client.progress().unwrap();
        listener.poll().unwrap()
    })
}

/// The next event of `ours`, while `theirs` moves along.
fn event(ours: &mut Connection<u32>, theirs: &mut Connection<u32>) -> Event<u32> {
    until(|| {
        theirs.progress().unwrap();
        ours.poll().unwrap()
    })
}

fn done(ours: &mut Connection<u32>, theirs: &mut Connection<u32>) -> Completion<u32> {
    match event(ours, theirs) {
        Event::Done(done) => done,
        other => panic!("{other:?}"),
    }
}

/// A client and a server, whose listener has gone.
fn connected(wait: Wait) -> Result<(Connection<u32>, Connection<u32>)> {
    let mut listener = domain()?.listen(wait)?;
    let mut client = connect(&listener, b"from the client", wait)?;
    assert!(matches!(client.inject(client.peer(), b"too early"), Err(Error::Again)));
    let request = request(&mut listener, &mut client);
    assert_eq!((request.data(), request.address().unwrap().ip()), (&b"from the client"[..], client.address()?.ip()));
    let queue = listener.domain().completion_queue(16, wait)?;
    drop(listener);
    let mut server = request.accept(b"from the server", queue, &[])?;
    assert!(matches!(event(&mut server, &mut client), Event::Connected { .. }));
    assert!(matches!(event(&mut client, &mut server), Event::Connected { data, .. } if *data == *b"from the server"));
    Ok((client, server))
}

fn refusal(client: &mut Connection<u32>) -> (Option<Code>, Vec<u8>) {
    let Some(Event::Disconnected { code, data, .. }) = client.wait(Some(PATIENCE)).unwrap() else {
        panic!("no refusal")
    };
    assert!(matches!(client.inject(client.peer(), b""), Err(Error::Disconnected)));
    (code, data.into())
}

#[test]
fn messages_and_rma() -> Result<()> {
    for wait in [Wait::Poll, Wait::Fd] {
        let (mut client, mut server) = connected(wait)?;
        server.recv_many(Filter::any(), server.buffer(500_000)?, 200_001, 0)?;
        for len in [1, 200_000] {
            client.send(client.peer(), client.buffer(1)?.chain(client.buffer_from_vec(pattern(len))?), 1)?;
            assert!(matches!(event(&mut server, &mut client), Event::Message(got) if got.buffer[1..] == pattern(len)));
            assert_eq!(done(&mut client, &mut server).token, 1);
        }
        let region = server.region(64, Access::REMOTE)?;
        region.write(0, b"remote")?;
        client.read(&client.remote(client.peer(), region.key())?, 0, client.buffer(6)?, 2)?;
        assert_eq!(*done(&mut client, &mut server).buffer, *b"remote");
    }
    Ok(())
}

#[test]
fn the_end_comes_after_the_last_message_and_gives_the_buffers_back() -> Result<()> {
    for drops in [false, true] {
        let (mut client, mut server) = connected(Wait::Fd)?;
        for token in [1, 2] {
            server.recv(Filter::any(), server.buffer(8)?, token)?;
        }
        client.send(client.peer(), client.buffer_from(b"goodbye")?, 0)?;
        client.next_completion()?;
        if drops {
            drop(client);
        } else {
            client.shutdown()?;
            client.shutdown()?;
            assert_eq!(refusal(&mut client), (None, Vec::new()));
            assert!(client.poll()?.is_none());
        }
        assert_eq!(*server.next_completion()?.buffer, *b"goodbye");
        assert!(matches!(server.wait(Some(PATIENCE))?, Some(Event::Failed(Failed { token: 2, .. }))));
        assert_eq!(refusal(&mut server), (None, Vec::new()));
        assert!(matches!(server.recv(Filter::any(), server.buffer(8)?, 3).unwrap_err().error, Error::Disconnected));
    }
    Ok(())
}

#[test]
fn sends_to_a_peer_that_has_gone_all_come_back() -> Result<()> {
    let (mut client, server) = connected(Wait::Poll)?;
    drop(server);
    for token in 0..8 {
        client.send(client.peer(), client.buffer(100_000)?, token)?;
    }
    let mut has_ended = false;
    until(|| {
        has_ended |= matches!(client.poll().unwrap(), Some(Event::Disconnected { .. }));
        (has_ended && client.in_flight() == 0).then_some(())
    });
    Ok(())
}

#[test]
fn every_request_that_is_not_accepted_is_refused() -> Result<()> {
    let mut listener = domain()?.listen(Wait::Fd)?;
    let mut refuse = |answer: &dyn Fn(Request, &Domain)| {
        let mut client = connect(&listener, b"", Wait::Fd).unwrap();
        answer(request(&mut listener, &mut client), listener.domain());
        refusal(&mut client)
    };
    let silent = (Some(Code::REFUSED), Vec::new());
    assert_eq!(refuse(&|request, _| request.reject(b"full").unwrap()), (Some(Code::REFUSED), b"full".to_vec()));
    assert_eq!(refuse(&|request, _| drop(request)), silent);
    assert_eq!(refuse(&|request, _| assert!(matches!(request.reject(&[0; 257]), Err(Error::TooLarge { .. })))), silent);
    let accept = |request: Request, domain: &Domain, data: &[u8]| {
        request.accept::<()>(data, domain.completion_queue(1, Wait::Poll).unwrap(), &[]).unwrap_err()
    };
    let foreign = domain()?;
    assert_eq!(refuse(&|request, _| assert!(matches!(accept(request, &foreign, b""), Error::Invalid(_)))), silent);
    // The endpoint has taken the socket by now, and only closes it.
    let (code, _) =
        refuse(&|request, ours| assert!(matches!(accept(request, ours, &[0; 257]), Error::TooLarge { .. })));
    assert!(code.is_some());
    assert!(matches!(connect(&listener, &[0; 257], Wait::Poll), Err(Error::TooLarge { .. })));

    let mut unseen = connect(&listener, b"", Wait::Poll)?;
    (0..10).try_for_each(|_| unseen.progress())?;
    drop(listener);
    assert!(refusal(&mut unseen).0.is_some());
    Ok(())
}

#[test]
fn a_client_may_go_at_any_stage() -> Result<()> {
    let mut listener = domain()?.listen(Wait::Poll)?;
    for shuts_down in [false, true] {
        let mut client = connect(&listener, b"", Wait::Poll)?;
        client.recv(Filter::any(), client.buffer(8)?, 0)?;
        let request = request(&mut listener, &mut client);
        if shuts_down {
            client.shutdown()?;
            assert!(matches!(client.poll()?, Some(Event::Failed(_))));
            assert_eq!(refusal(&mut client).0, None);
        }
        drop(client);
        let mut server: Connection = request.accept(b"", listener.domain().completion_queue(1, Wait::Poll)?, &[])?;
        until(|| matches!(server.poll().unwrap(), Some(Event::Disconnected { .. })).then_some(()));
    }
    Ok(())
}

#[test]
fn threads_that_only_wait_connect_and_talk() -> Result<()> {
    let domain = hints("tcp").caps(Caps::MSG).endpoint_type(EndpointType::Connected).threading(Threading::Domain);
    let domain = domain.first()?.open()?;
    let mut listener = domain.listen(Wait::Fd)?;
    let address = Address::from(listener.address()?.socket_addr().unwrap());
    let talk = |mut connection: Connection| -> Result<()> {
        connection.recv(Filter::any(), connection.buffer(8)?, ())?;
        assert!(matches!(connection.wait(Some(PATIENCE))?, Some(Event::Connected { .. })));
        connection.send(connection.peer(), connection.buffer_from(b"hello")?, ())?;
        (0..2).try_for_each(|_| connection.next_completion().map(|done| assert_eq!(*done.buffer, *b"hello")))
    };
    thread::scope(|scope| {
        for wait in [Wait::Fd, Wait::Provider] {
            let queue = || domain.completion_queue(4, wait);
            let client = domain.connect(&address, b"", queue()?, &[])?;
            let client = scope.spawn(|| talk(client));
            talk(listener.wait(Some(PATIENCE))?.unwrap().accept(b"", queue()?, &[])?)?;
            client.join().unwrap()?;
        }
        Ok(())
    })
}

#[test]
fn the_two_kinds_of_endpoint_do_not_mix() -> Result<()> {
    let (mut client, server) = connected(Wait::Poll)?;
    let domain = client.domain().clone();
    let invalid = |result: Result<()>| assert!(matches!(result, Err(Error::Invalid(_))), "{result:?}");
    invalid(client.inject(server.peer(), b""));
    invalid(client.peers().insert(&server.address()?).map(drop));
    invalid(client.remove_peer(client.peer()));
    invalid(domain.endpoint::<()>(client.peers(), domain.completion_queue(1, Wait::Poll)?, &[]).map(drop));
    invalid(domain.connect::<()>(&b"nonsense"[..].into(), b"", domain.completion_queue(1, Wait::Poll)?, &[]).map(drop));
    invalid(hints("tcp").first()?.open()?.listen(Wait::Poll).map(drop));
    invalid(hints("sockets").endpoint_type(EndpointType::Connected).first()?.open()?.listen(Wait::Poll).map(drop));
    Ok(())
}
