//! Futures, under an executor that knows nothing of descriptors, and under tokio.

use std::os::fd::OwnedFd;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::task::{Context, Poll, Waker};
use std::time::Duration;
use std::{io, mem, thread};

use futures_lite::future::{self, block_on, poll_once, try_zip, zip};
use ofi_safe::*;

use crate::connections;
use crate::rig::{self, PATIENCE, hints, pattern, until};

/// Turns the long timer into a failure, so that a wake-up which is lost is not made good by it.
struct Strict<R>(R, Option<std::time::Instant>);

impl<R: Reactor> Reactor for Strict<R> {
    fn watch(&mut self, fd: OwnedFd) -> io::Result<()> {
        self.0.watch(fd)
    }

    fn poll_edge(&mut self, cx: &mut Context<'_>, limit: Duration) -> Poll<io::Result<()>> {
        let since = self.1.replace(std::time::Instant::now());
        assert!(since.is_none_or(|since| since.elapsed() < PATIENCE), "a wake-up was lost");
        self.0.poll_edge(cx, if limit > Duration::from_millis(10) { PATIENCE } else { limit })
    }
}

fn strict() -> Result<impl Reactor> {
    Ok(Strict(ThreadReactor::new()?, None))
}

type Opened = (AsyncEndpoint, Driver, Peer);

fn pair<R: Reactor>(hints: &Hints, reactor: impl Fn() -> Result<R>) -> Result<[Opened; 2]> {
    let info = hints.first()?;
    let wait = if info.provider() == "shm" { Wait::Poll } else { Wait::Fd };
    let (a, b) = (rig::endpoint(&info, wait)?, rig::endpoint(&info, wait)?);
    let (to_b, to_a) = (a.peers().insert(&b.address()?)?, b.peers().insert(&a.address()?)?);
    let ((a, drives_a), (b, drives_b)) = (AsyncEndpoint::new(a, reactor()?)?, AsyncEndpoint::new(b, reactor()?)?);
    Ok([(a, drives_a, to_b), (b, drives_b, to_a)])
}

/// Runs `work` beside the drivers, which end when it has dropped its handles.
fn drive<A: role::Role, B: role::Role>(
    drivers: (Driver<A>, Driver<B>),
    work: impl Future<Output = Result<()>>,
) -> Result<()> {
    block_on(try_zip(work, try_zip(drivers.0, drivers.1))).map(drop)
}

fn buffer<R: role::Role>(endpoint: &AsyncEndpoint<R>, bytes: &[u8]) -> Buffer {
    endpoint.with(|ep| ep.buffer_from(bytes)).unwrap()
}

/// Messages both ways, and then operations at a target that awaits nothing.
async fn converse(a: AsyncEndpoint, to_b: Peer, b: AsyncEndpoint, to_a: Peer) -> Result<()> {
    for len in [0, 8, 300_000, 8] {
        let echo = async {
            let message = b.recv(Filter::tag(1), buffer(&b, &vec![0; len])).await?;
            b.send(Envelope::to(to_a).tag(2), message.buffer).await
        };
        let ask = async {
            a.send(Envelope::to(to_b).tag(1), buffer(&a, &pattern(len))).await?;
            a.recv(Filter::tag(2), buffer(&a, &vec![0; len])).await
        };
        assert!(*try_zip(echo, ask).await?.1.buffer == pattern(len));
    }
    let region = b.with(|ep| ep.region(64, Access::REMOTE))?;
    let remote = a.with(|ep| ep.remote(to_b, region.key()))?;
    a.run(buffer(&a, b"written"), |ep, buffer, token| ep.write_with_data(&remote, 0, buffer, 42, token)).await?;
    assert!(matches!(b.event().await?, Event::RemoteWrite { data: 42, .. }));
    a.write(&remote.flags(Flags::DELIVERY_COMPLETE), 0, buffer(&a, b"sm")).await?;
    assert_eq!(*a.read(&remote, 0, buffer(&a, &[0; 7])).await?.buffer, *b"smitten");
    Ok(())
}

/// With no atomics, libfabric 2 gives plain `tcp`.
fn providers() -> [Hints; 5] {
    let plain = hints("tcp").caps(rig::ALL_CAPS - Caps::ATOMIC).threading(Threading::Domain);
    [hints("tcp;ofi_rxm"), plain, hints("sockets"), hints("shm"), hints("udp;ofi_rxd")]
}

#[test]
fn each_driver_in_a_thread_of_its_own() -> Result<()> {
    for hints in providers() {
        let [(a, drives_a, to_b), (b, drives_b, to_a)] = pair(&hints, strict)?;
        let threads = [drives_a, drives_b].map(|driver| thread::spawn(|| block_on(driver)));
        block_on(converse(a, to_b, b, to_a))?;
        threads.into_iter().try_for_each(|thread| thread.join().unwrap())?;
    }
    Ok(())
}

#[cfg(feature = "tokio")]
#[test]
fn on_the_edge_triggered_reactor_of_tokio() -> Result<()> {
    assert!(matches!(TokioReactor::new(), Err(Error::System { .. })));
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
        for hints in providers() {
            let [(a, drives_a, to_b), (b, drives_b, to_a)] = pair(&hints, || Ok(Strict(TokioReactor::new()?, None)))?;
            let tasks = [drives_a, drives_b].map(tokio::spawn);
            tokio::spawn(converse(a, to_b, b, to_a)).await.unwrap()?;
            for task in tasks {
                task.await.unwrap()?;
            }
        }
        Ok(())
    })
}

/// Has no edges and no timer, and notes how long it is asked to sleep.
struct Recording(Arc<AtomicUsize>);

impl Reactor for Recording {
    fn watch(&mut self, _: OwnedFd) -> io::Result<()> {
        Ok(())
    }

    fn poll_edge(&mut self, _: &mut Context<'_>, limit: Duration) -> Poll<io::Result<()>> {
        self.0.store(limit.as_millis() as usize, Ordering::Relaxed);
        Poll::Pending
    }
}

#[test]
fn an_idle_driver_goes_to_sleep() -> Result<()> {
    for (hints, expected) in providers().into_iter().zip([100, 100, 1, 1]) {
        let limit = Arc::new(AtomicUsize::new(0));
        let [(a, drives_a, to_b), (b, drives_b, to_a)] = pair(&hints, || Ok(Recording(limit.clone())))?;
        let (mut drivers, mut cx) = (pin!(zip(drives_a, drives_b)), Context::from_waker(Waker::noop()));
        let mut work = pin!(converse(a.clone(), to_b, b.clone(), to_a));
        until(|| {
            assert!(drivers.as_mut().poll(&mut cx).is_pending());
            block_on(poll_once(&mut work))
        })?;
        until(|| {
            limit.store(0, Ordering::Relaxed);
            assert!(drivers.as_mut().poll(&mut cx).is_pending());
            (limit.load(Ordering::Relaxed) == expected).then_some(())
        });
    }
    Ok(())
}

#[test]
fn receives_that_are_dropped_at_any_point_lose_no_message() -> Result<()> {
    for provider in ["tcp", "shm"] {
        let [(a, drives_a, to_b), (b, drives_b, _)] = pair(&hints(provider).order(Order::SAS), strict)?;
        drive((drives_a, drives_b), async move {
            for round in 0..24u8 {
                let mut dropped = Box::pin(b.recv(Filter::any(), buffer(&b, &[0])));
                assert!(poll_once(&mut dropped).await.is_none());
                a.inject(to_b, &[round]).await?;
                a.inject(to_b, &[!round]).await?;
                for _ in 0..round % 6 {
                    future::yield_now().await;
                }
                drop(dropped);
                for expected in [round, !round] {
                    assert_eq!(*b.recv(Filter::any(), buffer(&b, &[0])).await?.buffer, [expected], "{provider}");
                }
            }
            Ok(())
        })?;
    }
    Ok(())
}

#[test]
fn a_send_goes_on_when_its_future_is_dropped_or_forgotten() -> Result<()> {
    let [(a, drives_a, to_b), (b, drives_b, _)] = pair(&hints("tcp"), strict)?;
    drive((drives_a, drives_b), async move {
        try_zip(a.send(to_b, buffer(&a, b"")), b.recv(Filter::any(), buffer(&b, b""))).await?;
        for forgets in [false, true] {
            let send = a.send(to_b, a.with(|ep| ep.buffer_from_vec(pattern(300_000)))?);
            let mut send = Box::pin(send);
            assert!(poll_once(&mut send).await.is_none());
            if forgets {
                mem::forget(send)
            } else {
                drop(send)
            }
            assert!(*b.recv(Filter::any(), buffer(&b, &[0; 300_000])).await?.buffer == pattern(300_000));
        }
        Ok(())
    })
}

#[test]
fn more_operations_than_the_queue_holds_wait_their_turn() -> Result<()> {
    let [(a, drives_a, to_b), (b, drives_b, _)] = pair(&hints("tcp"), strict)?;
    drive((drives_a, drives_b), async move {
        let send = |index: u16| Box::pin(a.send(to_b, buffer(&a, &index.to_le_bytes())));
        let mut sends: Vec<_> = (0..300).map(send).collect();
        let all_sent = future::poll_fn(|cx| {
            sends.retain_mut(|send| send.as_mut().poll(cx).map(Result::unwrap).is_pending());
            if sends.is_empty() { Poll::Ready(Ok(())) } else { Poll::Pending }
        });
        let all_received = async {
            b.recv_many(Filter::any(), buffer(&b, &[0; 4096]), 2).await?;
            let mut seen = Vec::new();
            while seen.len() < 300 {
                let Event::Message(message) = b.event().await? else { panic!("there is room for all") };
                seen.extend(message.buffer.values::<u16>());
            }
            seen.sort();
            Ok::<_, Error>(seen)
        };
        assert!(try_zip(all_sent, all_received).await?.1.into_iter().eq(0..300));
        Ok(())
    })
}

#[test]
fn a_driver_that_drops_fails_all_that_wait() -> Result<()> {
    let [(a, driver, _), _] = pair(&hints("tcp"), strict)?;
    let waits = zip(a.recv(Filter::any(), buffer(&a, &[0; 8])), a.event());
    let ((received, event), ()) = block_on(zip(waits, async { drop(driver) }));
    assert!(matches!((received.unwrap_err().error, event), (Error::Invalid(_), Err(Error::Invalid(_)))));
    assert!(matches!(a.with(|ep| ep.address()), Err(Error::Invalid(_))));
    Ok(())
}

#[test]
fn a_panic_in_a_post_leaves_the_endpoint_whole() -> Result<()> {
    let [(a, drives_a, to_b), (b, drives_b, to_a)] = pair(&hints("tcp"), strict)?;
    let panics = a.run(buffer(&a, b""), |ep, buffer, token| {
        ep.recv(Filter::tag(99), buffer, token)?;
        std::panic::resume_unwind(Box::new(()))
    });
    assert!(std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| block_on(panics))).is_err());
    drive((drives_a, drives_b), converse(a, to_b, b, to_a))
}

#[test]
fn a_connection_from_its_request_to_its_end() -> Result<()> {
    let (ours, theirs) = (connections::domain()?, connections::domain()?);
    let mut listener = AsyncListener::new(ours.listen(Wait::Fd)?, strict()?)?;
    let client = theirs.connect(&listener.get_ref().address()?, b"", theirs.completion_queue(4, Wait::Fd)?, &[])?;
    let to_server = client.peer();
    let (client, driver) = AsyncEndpoint::new(client, strict()?)?;
    // The send waits for the connection, which ends as the handle drops.
    let work = async move { client.send(to_server, buffer(&client, b"hello")).await.map(drop).map_err(Error::from) };
    let client = thread::spawn(|| block_on(try_zip(work, driver)));

    let server = block_on(listener.request())?.accept(b"", ours.completion_queue(4, Wait::Fd)?, &[])?;
    let (server, driver) = AsyncEndpoint::new(server, strict()?)?;
    let work = async move {
        assert_eq!(*server.recv(Filter::any(), buffer(&server, &[0; 8])).await?.buffer, *b"hello");
        assert!(matches!(server.event().await?, Event::Connected { .. }));
        assert!(matches!(server.event().await?, Event::Disconnected { .. }));
        Ok(())
    };
    block_on(try_zip(work, driver))?;
    client.join().unwrap().map(drop)
}
