//! Failing each acquisition in turn. The shim itself aborts if a parent closes before its child.

use std::any::Any;
use std::collections::BTreeSet;

use ofi_safe::*;

use crate::rig::{self, Pair, hints, scenarios};
use crate::shim::Shim;

/// Fails the k-th acquisition of `chain` for every k, until it has none left. Gives the calls that failed.
fn fail_each(shim: &Shim, chain: impl Fn() -> Result<()>) -> BTreeSet<&'static str> {
    let mut failed = BTreeSet::new();
    for k in 1.. {
        shim.set("FAIL", &format!("any:{k}:12"));
        let result = chain();
        let events = shim.events();
        let of = |kind: &str| {
            let mut objects: Vec<_> = events.iter().filter(|event| event[0] == kind).map(|event| &event[1..]).collect();
            objects.sort();
            objects
        };
        assert_eq!(of("open"), of("close"), "at acquisition {k}");
        assert_eq!(shim.held(), 0, "at acquisition {k}");
        match (result, &of("fail")[..]) {
            (Ok(()), []) => break,
            (Err(Error::Native { call, code: Code::NO_MEMORY }), [fault]) if fault[0] == call => failed.insert(call),
            other => panic!("at acquisition {k}: {other:?}"),
        };
    }
    failed
}

fn plain_chain(hints: &Hints) -> Result<Vec<Box<dyn Any>>> {
    let info = hints.first()?;
    let fabric = Fabric::open(&info)?;
    let domain = fabric.domain(&info)?;
    let (peers, counter) = (domain.address_vector(1)?, domain.counter(Wait::Poll)?);
    let mut ep = domain.endpoint(&peers, domain.completion_queue(4, Wait::Poll)?, &[(&counter, Access::SEND)])?;
    let me = peers.insert(&ep.address()?)?;
    ep.recv(Filter::any(), ep.buffer(8)?, ())?;
    let region = ep.region(8, Access::REMOTE)?;
    let remote = ep.remote(me, region.key())?;
    Ok(vec![
        Box::new((info, fabric, domain)),
        Box::new((peers, counter)),
        Box::new(ep),
        Box::new(region),
        Box::new(remote),
    ])
}

#[test]
fn each_acquisition_of_a_plain_endpoint() {
    let shim = Shim::take();
    for provider in ["tcp", "sockets", "shm"] {
        let failed = fail_each(&shim, || plain_chain(&hints(provider)).map(drop));
        let expected = "fi_av_insert fi_av_open fi_cntr_open fi_cq_open fi_domain fi_dupinfo fi_enable fi_endpoint \
                        fi_ep_bind fi_fabric fi_getinfo fi_mr_reg";
        assert_eq!(failed, expected.split(' ').collect(), "{provider}");
    }
}

#[test]
fn each_acquisition_of_a_region_under_every_mode() {
    let shim = Shim::take();
    shim.set("MODES", "all");
    let failed = fail_each(&shim, || {
        let ep: Endpoint = rig::endpoint(&hints("sockets").caps(Caps::RMA | Caps::RMA_EVENT).first()?, Wait::Poll)?;
        let region = ep.counted_region(8, Access::REMOTE, &ep.domain().counter(Wait::Poll)?)?;
        ep.remote(ep.peers().insert(&ep.address()?)?, region.key())?;
        ep.buffers(2, 8).map(drop)
    });
    let expected = ["fi_mr_reg", "fi_mr_bind", "fi_mr_enable", "fi_mr_refresh", "fi_mr_raw_attr", "fi_mr_map_raw"];
    assert!(failed.is_superset(&expected.into()), "{failed:?}");
}

fn scalable_chain(count: usize) -> Result<()> {
    let domain = hints("sockets").first()?.open()?;
    let scalable = domain.scalable_endpoint(&domain.address_vector(1)?, count, count)?;
    let queue = || domain.completion_queue(1, Wait::Poll);
    let _tx = (0..count).map(|i| scalable.tx_context(i, queue()?, &[])).collect::<Result<Vec<TxContext>>>()?;
    (0..count).map(|i| scalable.rx_context(i, queue()?, &[])).collect::<Result<Vec<RxContext>>>().map(drop)
}

#[test]
fn each_acquisition_of_a_scalable_endpoint() {
    let failed = fail_each(&Shim::take(), || scalable_chain(2));
    assert!(failed.is_superset(&["fi_scalable_ep", "fi_tx_context", "fi_rx_context"].into()), "{failed:?}");
}

#[test]
fn failing_at_context_k_closes_those_before_it_and_then_the_endpoint() {
    let shim = Shim::take();
    for k in 1..=16 {
        shim.set("FAIL", &format!("fi_tx_context:{k}:28"));
        assert!(matches!(scalable_chain(16), Err(Error::Native { call: "fi_tx_context", code: Code(28) })));
        let events = shim.events();
        let closed = events.iter().filter(|event| event[0] == "close" && event[1] != "fi_cq_open");
        let mut expected = vec!["fi_tx_context"; k - 1];
        expected.extend(["fi_scalable_ep", "fi_av_open", "fi_domain", "fi_fabric"]);
        assert_eq!(closed.map(|event| &event[1]).collect::<Vec<_>>(), expected);
    }
}

#[test]
fn a_context_that_failed_can_be_opened_again() -> Result<()> {
    let shim = Shim::take();
    let domain = hints("sockets").first()?.open()?;
    let scalable = domain.scalable_endpoint(&domain.address_vector(1)?, 1, 1)?;
    let open = || scalable.tx_context::<()>(0, domain.completion_queue(1, Wait::Poll)?, &[]);
    shim.set("FAIL", "fi_enable:1:12");
    assert_eq!(open().unwrap_err().code(), Some(Code::NO_MEMORY));
    open().map(drop)
}

/// Polling one context of `sockets` walks all that were ever opened.
#[test]
fn a_context_that_failed_stays_until_all_close_in_one_go() -> Result<()> {
    let shim = Shim::take();
    let domain = hints("sockets").first()?.open()?;
    let scalable = domain.scalable_endpoint(&domain.address_vector(1)?, 2, 1)?;
    let open = |index| scalable.tx_context::<()>(index, domain.completion_queue(1, Wait::Poll)?, &[]);
    let mut first = open(0)?;
    shim.set("FAIL", "fi_enable:1:12");
    assert_eq!(open(1).unwrap_err().code(), Some(Code::NO_MEMORY));
    assert!(first.poll()?.is_none());
    drop((first, scalable));

    let events = shim.events();
    let closed: Vec<_> = events.iter().filter(|event| event[0] == "close").map(|event| &event[1]).take(4).collect();
    assert_eq!(closed, ["fi_tx_context", "fi_tx_context", "fi_cq_open", "fi_cq_open"]);
    Ok(())
}

#[test]
fn after_enosys_from_fi_domain_the_next_provider_and_then_the_same_one_work() -> Result<()> {
    let shim = Shim::take();
    shim.set("PROVIDER", "tcp");
    shim.set("FAIL", "fi_domain:0:38");
    let info = hints("tcp").first()?;
    for _ in 0..3 {
        assert_eq!(info.open().unwrap_err().to_string(), "fi_domain failed: Function not implemented (error 38)");
    }
    scenarios::many_posted_receives(&mut Pair::new(&hints("sockets"))?)?;
    shim.set("FAIL", "");
    scenarios::many_posted_receives(&mut Pair::join(
        rig::endpoint(&info, Wait::Poll)?,
        rig::endpoint(&info, Wait::Poll)?,
    )?)
}

#[test]
fn every_order_of_dropping() -> Result<()> {
    let shim = Shim::take();
    shim.set("MODES", "all");
    for mut order in 0..(1..=5).product() {
        let mut objects = plain_chain(&hints("sockets"))?;
        for left in (1..=objects.len()).rev() {
            objects.remove(order % left);
            order /= left;
        }
        assert_eq!(shim.held(), 0);
    }
    Ok(())
}
