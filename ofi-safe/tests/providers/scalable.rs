//! Scalable endpoints, which only `sockets` has.

use std::thread;

use ofi_safe::*;

use crate::rig::{self, PATIENCE, hints};

fn domain() -> Result<Domain> {
    hints("sockets").caps(Caps::MSG | Caps::NAMED_RX_CTX).first()?.open()
}

#[test]
fn each_thread_has_its_own_contexts() -> Result<()> {
    let domain = domain()?;
    let peers = domain.scalable_address_vector(2, 3)?;
    let (from, to) = (domain.scalable_endpoint(&peers, 3, 3)?, domain.scalable_endpoint(&peers, 3, 3)?);
    let lanes = (0..3).map(|index| {
        let queue = || domain.completion_queue(4, Wait::Fd);
        // The provider has a context of each kind answer for its peer's.
        let idle: (RxContext, TxContext) =
            (from.rx_context(index, queue()?, &[])?, to.tx_context(index, queue()?, &[])?);
        Ok((from.tx_context(index, queue()?, &[])?, to.rx_context(index, queue()?, &[])?, idle))
    });
    let mut lanes: Vec<(TxContext, RxContext, _)> = lanes.collect::<Result<_>>()?;
    let peer = peers.insert(&to.address()?)?;
    assert!(matches!(peers.rx_context(peer, 3), Err(Error::TooLarge { .. })));
    drop((from, to, domain));

    let exchange = |index: usize, tx: &mut TxContext, rx: &mut RxContext| {
        rx.recv(Filter::any(), rx.buffer(1).unwrap(), ()).unwrap();
        tx.send(peers.rx_context(peer, index).unwrap(), tx.buffer_from(&[index as u8]).unwrap(), ()).unwrap();
        let sent = rig::until(|| {
            rx.progress().unwrap();
            tx.poll().unwrap()
        });
        assert!(matches!(sent, Event::Done(_)));
        assert!(matches!(rx.wait(Some(PATIENCE)), Ok(Some(Event::Done(done))) if *done.buffer == [index as u8]));
    };
    // The threads also race to make the connection.
    thread::scope(|scope| {
        for (index, (tx, rx, _)) in lanes.iter_mut().enumerate() {
            scope.spawn(move || exchange(index, tx, rx));
        }
    });
    Ok(())
}

#[test]
fn counts_and_indices_are_checked() -> Result<()> {
    let domain = domain()?;
    let peers = domain.address_vector(1)?;
    let error = domain.scalable_endpoint(&peers, 96, 1).unwrap_err();
    assert_eq!(error.to_string(), "provider sockets has 16 transmit contexts for an endpoint, and 96 were asked for");

    let scalable = domain.scalable_endpoint(&peers, 2, 1)?;
    let open = |index| scalable.tx_context::<()>(index, domain.completion_queue(1, Wait::Poll)?, &[]);
    assert!(matches!(open(2), Err(Error::TooLarge { .. })));
    open(0)?;
    assert!(matches!(open(0), Err(Error::Invalid(_))));
    open(1).map(drop)
}

#[test]
fn a_provider_without_them_gives_an_error() -> Result<()> {
    let domain = hints("tcp").first()?.open()?;
    let error = domain.scalable_endpoint(&domain.address_vector(1)?, 1, 1).unwrap_err();
    assert!(matches!(error, Error::Native { call: "fi_scalable_ep", code: Code::NOT_IMPLEMENTED }), "{error}");
    Ok(())
}

/// The contexts share one connection, so a sibling reads the reply that is meant for the one that has dropped.
#[test]
fn a_context_may_drop_with_a_read_in_flight_while_its_sibling_goes_on() -> Result<()> {
    let info = hints("sockets").first()?;
    let (domain, mut target) = (info.open()?, rig::endpoint::<()>(&info, Wait::Poll)?);
    let scalable = domain.scalable_endpoint(&domain.address_vector(1)?, 2, 1)?;
    let open = |index| scalable.tx_context(index, domain.completion_queue(4, Wait::Poll)?, &[]);
    let (mut first, mut second) = (open(0)?, open(1)?);
    let region = target.region(4096, Access::REMOTE)?;
    let remote = first.remote(first.peers().insert(&target.address()?)?, region.key())?;

    first.read(&remote, 0, first.buffer(4096)?, ())?;
    for _ in 0..10 {
        assert!(first.poll()?.is_none());
    }
    drop(first);
    second.read(&remote, 0, second.buffer(8)?, ())?;
    let event = rig::until(|| {
        target.progress().unwrap();
        second.poll().unwrap()
    });
    assert!(matches!(event, Event::Done(_)), "{event:?}");
    Ok(())
}
