//! Wait objects, counters and threads.

use std::thread;
use std::time::Duration;

use ofi_safe::*;
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use crate::rig::{self, PATIENCE, Pair, a, b, hints};

#[test]
fn a_wait_with_nothing_to_wait_for_times_out() -> Result<()> {
    for (provider, wait) in
        [("tcp", Wait::Poll), ("tcp", Wait::Fd), ("sockets", Wait::Provider), ("shm", Wait::Provider)]
    {
        let mut ep: Endpoint = rig::endpoint(&hints(provider).first()?, wait)?;
        assert!(ep.wait(Some(Duration::from_millis(5)))?.is_none());
        assert!(!ep.domain().counter(wait)?.wait(1, Some(Duration::from_millis(5)))?);
    }
    Ok(())
}

#[test]
fn a_message_wakes_a_thread_that_sleeps_on_the_descriptor() -> Result<()> {
    let info = hints("tcp").first()?;
    let mut pair = Pair::join(rig::endpoint(&info, Wait::Fd)?, rig::endpoint(&info, Wait::Fd)?)?;
    let peer = pair.a.other;
    for buffer in pair.b.ep.buffers(2, 8)? {
        pair.b.ep.recv(Filter::any(), buffer, 0)?;
    }
    pair.inject(|ep| ep.inject(peer, b"connect"));
    pair.done(b);

    rig::until(|| (pair.b.ep.poll().unwrap().is_none() && pair.b.ep.may_sleep().unwrap()).then_some(()));
    pair.a.ep.inject(peer, b"wake")?;
    pair.a.ep.progress()?;
    let patience = Timespec::try_from(PATIENCE).unwrap();
    assert_eq!(poll(&mut [PollFd::new(&pair.b.ep.wait_fd()?, PollFlags::IN)], Some(&patience)), Ok(1));
    // With the message in the queue, sleeping would be for ever.
    rig::until(|| (!pair.b.ep.may_sleep().unwrap()).then_some(()));
    assert_eq!(*pair.done(b).buffer, *b"wake");
    Ok(())
}

#[test]
fn nobody_is_sent_to_sleep_on_a_descriptor_of_sockets() -> Result<()> {
    assert!(!rig::endpoint::<()>(&hints("sockets").first()?, Wait::Fd)?.may_sleep()?);
    Ok(())
}

#[test]
fn counters_count_what_they_are_bound_to() -> Result<()> {
    for provider in ["tcp", "sockets", "shm"] {
        let info = hints(provider).first()?;
        let domain = info.open()?;
        let (sent, received) = (domain.counter(Wait::Poll)?, domain.counter(Wait::Poll)?);
        let counters = [(&sent, Access::SEND), (&received, Access::RECV)];
        let counted =
            domain.endpoint(&domain.address_vector(1)?, domain.completion_queue(8, Wait::Poll)?, &counters)?;
        let mut pair = Pair::join(counted, rig::endpoint(&info, Wait::Poll)?)?;
        let peer = pair.a.other;
        sent.set(10)?;
        sent.add(5)?;
        pair.b.ep.recv(Filter::any(), pair.b.ep.buffer(8)?, 0)?;
        pair.post(pair.a.ep.buffer(8)?, |ep, buffer| ep.send(peer, buffer, 0));
        pair.done(a);
        assert!(sent.wait(16, Some(PATIENCE))?);
        assert_eq!((sent.read(), sent.errors(), received.read()), (16, 0, 0), "{provider}");
    }
    Ok(())
}

/// Both threads sleep in one domain whose provider takes no locks.
#[test]
fn threads_share_a_domain() -> Result<()> {
    let domain = hints("tcp").threading(Threading::Domain).first()?.open()?;
    let open = || domain.endpoint(&domain.address_vector(1)?, domain.completion_queue(64, Wait::Fd)?, &[]);
    let mut pair = Pair::join(open()?, open()?)?;
    let talk = |side: &mut rig::Side| -> Result<()> {
        for round in 0..20u8 {
            side.ep.recv(Filter::tag(round.into()), side.ep.buffer(1)?, 0)?;
            while let Err(error) = side.ep.inject(Envelope::to(side.other).tag(round.into()), &[round]) {
                assert!(matches!(error, Error::Again), "{error}");
                side.ep.progress()?;
                thread::yield_now();
            }
            assert!(matches!(side.ep.wait(Some(PATIENCE))?, Some(Event::Done(done)) if *done.buffer == [round]));
        }
        Ok(())
    };
    rig::scenarios::many_posted_receives(&mut pair)?;
    thread::scope(|scope| {
        let other = scope.spawn(|| talk(&mut pair.a));
        talk(&mut pair.b).and(other.join().unwrap())
    })
}

#[test]
fn threads_open_endpoints_on_one_address_vector_while_they_fill_it() -> Result<()> {
    let domain = hints("shm").first()?.open()?;
    let peers = domain.address_vector(64)?;
    let open = |_| {
        let ep: Endpoint = domain.endpoint(&peers, domain.completion_queue(1, Wait::Poll)?, &[])?;
        peers.insert(&ep.address()?)
    };
    let inserted = thread::scope(|scope| {
        let threads = [(); 3].map(|()| scope.spawn(|| (0..20).map(open).collect::<Result<Vec<_>>>()));
        threads.into_iter().map(|thread| thread.join().unwrap()).collect::<Result<Vec<_>>>()
    })?;
    assert_eq!(inserted.iter().flatten().collect::<std::collections::HashSet<_>>().len(), 60);
    Ok(())
}

#[test]
fn everything_may_cross_threads() {
    fn shareable<T: Send + Sync>() {}
    shareable::<(Info, Fabric, Domain, AddressVector, CompletionQueue, Counter, Endpoint, ScalableEndpoint)>();
    shareable::<(TxContext, RxContext, Buffer, Region, Registration, RemoteRegion, Event, Error)>();
    shareable::<(Connection, Listener, Request, AsyncEndpoint)>();
}
