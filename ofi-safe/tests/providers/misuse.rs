//! Arguments that a provider would not survive are refused first, and nothing is lost.

use ofi_safe::*;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::rig::{self, Pair, hints};

macro_rules! refused {
    ($call:expr, $error:pat) => {
        match $call.map_err(Error::from) {
            Err($error) => {}
            other => panic!("{other:?}"),
        }
    };
}

#[test]
fn objects_of_another_domain() -> Result<()> {
    let Pair { mut a, b } = Pair::new(&hints("tcp"))?;
    let (ours, theirs) = (a.ep.domain().clone(), b.ep.domain());
    let queue = |domain: &Domain| domain.completion_queue(1, Wait::Poll).unwrap();
    refused!(ours.endpoint::<()>(b.ep.peers(), queue(&ours), &[]), Error::Invalid(_));
    refused!(ours.endpoint::<()>(a.ep.peers(), queue(theirs), &[]), Error::Invalid(_));
    refused!(
        ours.endpoint::<()>(a.ep.peers(), queue(&ours), &[(&theirs.counter(Wait::Poll)?, Access::SEND)]),
        Error::Invalid(_)
    );
    refused!(a.ep.inject(b.other, b""), Error::Invalid(_));
    refused!(Fabric::open(ours.info())?.domain(&hints("sockets").first()?), Error::Invalid(_));

    let failed = a.ep.send(a.other, b.ep.buffer_from(b"back")?, 5).unwrap_err();
    assert_eq!((failed.token, &*failed.buffer, a.ep.in_flight()), (5, &b"back"[..], 0));
    Ok(())
}

#[test]
fn capabilities_that_were_not_asked_for() -> Result<()> {
    let Pair { mut a, .. } = Pair::new(&hints("tcp").caps(Caps::TAGGED))?;
    refused!(a.ep.inject(a.other, b""), Error::MissingCaps(Caps::MSG));
    refused!(a.ep.recv(Filter::tag(0).from(a.other), a.ep.buffer(1)?, 0), Error::MissingCaps(Caps::DIRECTED_RECV));
    refused!(a.ep.atomic_limit::<u8>(AtomicOp::Sum), Error::MissingCaps(Caps::ATOMIC));
    refused!(a.ep.wait_fd(), Error::Invalid(_));
    refused!(a.ep.may_sleep(), Error::Invalid(_));
    refused!(a.ep.next_completion(), Error::Invalid(_));
    Ok(())
}

#[test]
fn sizes_past_their_limits() -> Result<()> {
    let pair = Pair::new(&hints("tcp"))?;
    let (region, remote) = pair.share(16, Access::REMOTE)?;
    let (mut ep, peer) = (pair.a.ep, pair.a.other);
    refused!(ep.inject(peer, &vec![0; ep.domain().info().limits().inject_size + 1]), Error::TooLarge { .. });
    refused!(ep.read(&remote, 9, ep.buffer(8)?, 0), Error::TooLarge { value: 17, limit: 16, .. });
    refused!(ep.write(&remote, usize::MAX, ep.buffer(8)?, 0), Error::TooLarge { .. });
    refused!(region.read(16, &mut [0]), Error::TooLarge { .. });
    refused!(ep.buffer(8)?.set_len(9), Error::TooLarge { .. });
    refused!(ep.buffers(usize::MAX, 2), Error::OutOfMemory(_));
    refused!(ep.region(usize::MAX, Access::REMOTE), Error::OutOfMemory(_));
    refused!(ep.region(0, Access::REMOTE), Error::Invalid(_));
    refused!(ep.region(8, Access::LOCAL), Error::Invalid(_));
    refused!(ep.domain().completion_queue(0, Wait::Poll), Error::Invalid(_));

    refused!(ep.atomic(AtomicOp::Sum, &remote, 4, &[1u64], ep.buffer(8)?, 0), Error::Invalid(_));
    refused!(ep.atomic(AtomicOp::Read, &remote, 0, &[1u64], ep.buffer(8)?, 0), Error::Invalid(_));
    refused!(
        ep.atomic(AtomicOp::BitOr, &remote, 0, &[1f64], ep.buffer(8)?, 0),
        Error::Native { call: "fi_atomicvalid", .. }
    );
    refused!(ep.fetch_atomic(AtomicOp::Sum, &remote, 0, &[1u64], ep.buffer(15)?, 0), Error::TooLarge { .. });
    Ok(())
}

#[test]
fn flags_and_parts_that_do_not_apply() -> Result<()> {
    let pair = Pair::new(&hints("tcp"))?;
    let (_region, remote) = pair.share(16, Access::REMOTE)?;
    let (mut ep, to) = (pair.a.ep, Envelope::to(pair.a.other));
    refused!(ep.send(to.flags(Flags::FENCE), ep.buffer(1)?, 0), Error::MissingCaps(Caps::FENCE));
    refused!(ep.inject(to.flags(Flags::MORE), b""), Error::Invalid(_));
    refused!(ep.inject_write(&remote.flags(Flags::MORE), 0, b""), Error::Invalid(_));
    let chain = |ep: &Endpoint<u32>, parts| ep.buffers(parts, 8).unwrap().into_iter().reduce(Buffer::chain).unwrap();
    let limits = ep.domain().info().limits();
    refused!(ep.send(to, chain(&ep, limits.tx_parts + 1), 0), Error::TooLarge { .. });
    refused!(ep.recv(Filter::any(), chain(&ep, limits.rx_parts + 1), 0), Error::TooLarge { .. });
    refused!(ep.atomic(AtomicOp::Sum, &remote, 0, &[1u64], chain(&ep, 2), 0), Error::Invalid(_));
    refused!(ep.recv_many(Filter::any(), chain(&ep, 2), 8, 0), Error::Invalid(_));
    refused!(ep.recv_many(Filter::any(), ep.buffer(8)?, 0, 0), Error::Invalid(_));
    refused!(ep.recv_many(Filter::any(), ep.buffer(8)?, 9, 0), Error::TooLarge { .. });
    assert_eq!(ep.in_flight(), 0);
    Ok(())
}

#[test]
fn shared_bytes_are_never_written() -> Result<()> {
    let pair = Pair::new(&hints("tcp"))?;
    let (_region, remote) = pair.share(16, Access::REMOTE)?;
    let mut ep = pair.a.ep;
    let shared = |ep: &Endpoint<u32>| ep.buffer_from_shared("in read-only pages").unwrap();
    refused!(ep.recv(Filter::any(), shared(&ep), 0), Error::Invalid(_));
    refused!(ep.recv(Filter::any(), ep.buffer(1)?.chain(shared(&ep)), 0), Error::Invalid(_));
    refused!(ep.recv_many(Filter::any(), shared(&ep), 1, 0), Error::Invalid(_));
    refused!(ep.read(&remote, 0, ep.buffer_from_shared("short")?, 0), Error::Invalid(_));
    refused!(ep.atomic(AtomicOp::Sum, &remote, 0, &[1u8], shared(&ep), 0), Error::Invalid(_));
    Ok(())
}

#[test]
fn a_full_queue_refuses_until_a_completion_is_taken() -> Result<()> {
    let domain = hints("tcp").first()?.open()?;
    let mut ep = domain.endpoint(&domain.address_vector(1)?, domain.completion_queue(1, Wait::Poll)?, &[])?;
    let ticket = ep.recv(Filter::any(), ep.buffer(1)?, ())?;
    refused!(ep.recv(Filter::any(), ep.buffer(1)?, ()), Error::Again);
    ep.cancel(ticket)?;
    refused!(ep.next_completion(), Error::Transfer(_));
    ep.recv(Filter::any(), ep.buffer(1)?, ())?;
    Ok(())
}

#[test]
fn addresses_of_the_wrong_shape() -> Result<()> {
    let open = |provider| rig::endpoint::<()>(&hints(provider).first()?, Wait::Poll);
    let (tcp, shm) = (open("tcp")?, open("shm")?);
    for (ep, other) in [(&tcp, &shm), (&shm, &tcp)] {
        let good = ep.address()?;
        for bad in [&[][..], &good.as_bytes()[..5], &[0; 300], other.address()?.as_bytes()] {
            refused!(ep.peers().insert(&bad.into()), Error::Invalid(_));
        }
        let peer = ep.peers().insert(&good)?;
        // SAFETY: the peer has had no operation, and is not used again.
        unsafe { ep.peers().remove(peer) }?;
        for message in [&[][..], &[5], &[5, 0, 1, 2], &[1, 0, 1]] {
            refused!(ep.peers().insert_sender(message), Error::Invalid(_));
        }
    }
    Ok(())
}

#[test]
fn two_counters_for_one_kind_of_operation() -> Result<()> {
    let domain = hints("sockets").first()?.open()?;
    let (first, second) = (domain.counter(Wait::Poll)?, domain.counter(Wait::Poll)?);
    let (peers, queue) = (domain.address_vector(1)?, || domain.completion_queue(1, Wait::Poll));
    let counters = [(&first, Access::SEND), (&second, Access::SEND | Access::READ)];
    refused!(domain.endpoint::<()>(&peers, queue()?, &counters), Error::Invalid(_));
    refused!(domain.scalable_endpoint(&peers, 1, 1)?.tx_context::<()>(0, queue()?, &counters), Error::Invalid(_));
    assert_eq!(first.read(), 0);
    Ok(())
}

#[test]
fn a_key_whose_range_would_wrap_round_at_the_target() -> Result<()> {
    let region = rig::endpoint::<()>(&hints("sockets").first()?, Wait::Poll)?.region(16, Access::REMOTE)?;
    let mut bytes = region.key().as_bytes().to_vec();
    bytes[..8].copy_from_slice(&(region.as_ptr().addr() + 8).wrapping_neg().to_le_bytes());
    refused!(RegionKey::from_bytes(&bytes), Error::Invalid(_));
    Ok(())
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_bytes_are_refused_as_a_key_or_come_back_the_same(bytes in prop::collection::vec(any::<u8>(), 0..100)) {
        match RegionKey::from_bytes(&bytes) {
            Ok(key) => prop_assert_eq!(key.as_bytes(), bytes),
            Err(error) => prop_assert!(matches!(error, Error::Invalid(_))),
        }
    }
}
