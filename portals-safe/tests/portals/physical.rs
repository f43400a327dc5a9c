use portals_safe::*;

use crate::harness::{Outcome, Rank, barrier, exchange, next_arrival, pair, peer};

/// Each rank opens a physical interface beside its logical one. Only rank 0 is told where the other is.
fn talk(rank: Rank<Matching>) -> Outcome {
    let interface = rank.interface.portals().physical_interface::<Matching>(Device::Default, None)?;
    let (me, queue, options) = (interface.physical_id(), interface.event_queue(16)?, EntryOptions::new(Access::Put));
    let portal = interface.portal(&queue, PortalOptions::new().index(0))?;
    let _own = portal.append(&Region::zeroed(8), Match::any().from_physical(me), options.tag(1))?;
    let _any = portal.append(&Region::zeroed(8), Match::any(), options.tag(2))?;
    let other = PhysicalId::from_bytes(exchange(me.to_bytes()));
    if rank.interface.rank() == 0 {
        queue.bind("ask")?.put(.., Target::physical(other, 0))?.wait()?;
    }
    let arrival = next_arrival(&queue);
    assert_eq!((arrival.tag, arrival.initiator, arrival.physical_initiator), (2, u32::MAX, Some(other)));
    if arrival.to_vec() == b"ask" {
        queue.bind("answer")?.put(.., Target::physical(arrival.physical_initiator.unwrap(), 0))?.wait()?;
    }

    let anybody = PhysicalId { process: sys::PTL_PID_ANY, ..me };
    for (queue, target) in
        [(&queue, peer()), (&queue, Target::physical(anybody, 0)), (&rank.queue, Target::physical(me, 0))]
    {
        assert!(matches!(queue.bind([1])?.put(.., target), Err(Failed { error: Error::InvalidArgument(_), .. })));
    }
    assert!(matches!(portal.search(Match::any().from(0)), Err(Error::InvalidArgument(_))));
    assert!(matches!(rank.portal.search(Match::any().from_physical(me)), Err(Error::InvalidArgument(_))));
    assert!(matches!(
        interface.portals().physical_interface::<Matching>(Device::Default, None),
        Err(Error::AlreadyOpen)
    ));
    barrier();
    Ok(())
}

#[test]
fn a_process_answers_a_sender_that_is_in_no_map() {
    pair(talk, talk);
}
