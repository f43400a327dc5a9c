//! Matching, the overflow list, flow control, and who unlinks what.

use portals_safe::*;

use crate::harness::{Outcome, Rank, barrier, next_arrival, pair, peer, probe};
use crate::spy;

/// Between two barriers, puts 10 bytes of each value, with that value as the match bits.
fn send<K, const COUNT: u8>(rank: Rank<K>) -> Outcome {
    barrier();
    for value in 1..=COUNT {
        rank.queue.bind([value; 10])?.put(.., peer().match_bits(value.into()))?.wait()?;
    }
    barrier();
    Ok(())
}

fn receive() {
    barrier();
    barrier();
}

fn writable() -> EntryOptions<'static> {
    EntryOptions::new(Access::Put)
}

#[test]
fn the_first_entry_that_matches_takes_the_message() {
    pair::<Matching>(send::<_, 4>, |rank| {
        let rules = [
            Match::any().from(1),
            Match::any().whole(),
            Match::bits(4).from(0),
            Match::bits(2).ignoring(1),
            Match::any(),
        ];
        for (tag, rule) in (0..).zip(rules) {
            rank.portal.append(&Region::zeroed(6), rule, writable().tag(tag))?.detach();
        }
        receive();
        let seen =
            [(); 4].map(|()| next_arrival(&rank.queue)).map(|put| (put.match_bits, put.tag, put.requested, put.length));
        assert_eq!(seen, [(1, 4, 10, 6), (2, 3, 10, 6), (3, 3, 10, 6), (4, 2, 10, 6)]);
        Ok(())
    });
}

/// The entries are used up in turn. None of their events has been read when the first goes.
fn assert_never_unlinked<K>(rank: Rank<K>, [dropped, unlinked]: [Entry; 2], region: Region) -> Outcome {
    receive();
    drop(dropped);
    assert_eq!(unlinked.unlink()?, Removal::UsedUp);
    assert_eq!(region.to_vec(), [2; 10]);
    drop(rank);
    assert_eq!(spy::count("PtlMEUnlink") + spy::count("PtlLEUnlink"), 0);
    assert!(!region.is_shared());
    Ok(())
}

#[test]
fn a_used_match_entry_is_never_unlinked_again() {
    pair::<Matching>(send::<_, 2>, |rank| {
        let region = Region::zeroed(10);
        let used = rank.portal.append(&region, Match::any(), writable().use_once().quiet())?;
        let filled = rank.portal.append(&region, Match::any().packed(1), writable().quiet())?;
        assert_never_unlinked(rank, [used, filled], region)
    });
}

#[test]
fn a_used_list_entry_is_never_unlinked_again() {
    pair::<NonMatching>(send::<_, 2>, |rank| {
        let region = Region::zeroed(10);
        let entries = [(); 2].map(|()| rank.portal.append(&region, writable().use_once()).unwrap());
        assert_never_unlinked(rank, entries, region)
    });
}

#[test]
fn dropping_a_used_entry_spares_the_entry_that_came_after_it() {
    pair::<Matching>(send::<_, 1>, |rank| {
        let used = rank.portal.append(&Region::zeroed(10), Match::any(), writable().use_once())?;
        receive();
        // Sandia's library gives this one the same handle.
        let later = rank.portal.append(&Region::zeroed(10), Match::any(), writable().use_once())?;
        drop(used);
        assert_eq!((later.unlink()?, spy::count("PtlMEUnlink")), (Removal::Cancelled, 1));
        Ok(())
    });
}

#[test]
fn early_messages_wait_in_the_overflow_list() {
    pair::<Matching>(send::<_, 3>, |rank| {
        rank.portal.append(&Region::zeroed(35), Match::any().packed(10), writable().overflow().tag(100))?.detach();
        receive();
        assert_eq!([(); 3].map(|()| next_arrival(&rank.queue).location.unwrap().1), [0, 10, 20]);
        for value in [3, 1, 2] {
            let options = writable().use_once().quiet().tag(value);
            rank.portal.append(&Region::zeroed(0), Match::bits(value), options)?.detach();
            let Event::Matched(arrival) = rank.queue.wait()? else { panic!("no match for {value}") };
            assert_eq!((arrival.tag, arrival.to_vec()), (value, vec![value as u8; 10]));
        }
        assert!(matches!(rank.queue.wait()?, Event::Unlinked { tag: 100 }));
        drop(rank);
        assert_eq!(spy::count("PtlMEUnlink"), 0);
        Ok(())
    });
}

fn assert_cleared<K>(rank: Rank<K>, overflow: Entry, region: Region) -> Outcome {
    receive();
    let Failed { error, value } = overflow.unlink().unwrap_err();
    assert!(matches!(error, Error::Native { code: sys::PTL_IN_USE, .. }) && value.is_linked()?);
    drop(value);
    let Rank { interface, queue, portal } = rank;
    drop((queue, portal));
    assert!(!region.is_shared());
    assert_eq!(spy::count("PtlEQFree"), 1);
    drop(interface);
    Ok(())
}

#[test]
fn unclaimed_messages_do_not_keep_a_matching_portal() {
    pair::<Matching>(send::<_, 3>, |rank| {
        let region = Region::zeroed(100);
        let overflow = rank.portal.append(&region, Match::any().packed(0), writable().overflow())?;
        assert_cleared(rank, overflow, region)
    });
}

#[test]
fn unclaimed_messages_do_not_keep_a_non_matching_portal() {
    pair::<NonMatching>(send::<_, 3>, |rank| {
        let region = Region::zeroed(100);
        let overflow = rank.portal.append(&region, writable().overflow())?;
        assert_cleared(rank, overflow, region)
    });
}

#[test]
fn flow_control_disables_a_portal_until_it_is_enabled() {
    pair::<Matching>(
        |rank| {
            for expected in [Some(Failure::PortalDisabled), None, Some(Failure::PortalDisabled)] {
                barrier();
                assert_eq!(probe(&rank.queue, Target::new(1, 1)), expected);
                barrier();
            }
            Ok(())
        },
        |rank| {
            let portal = rank.interface.portal(&rank.queue, PortalOptions::new().index(1).flow_control())?;
            receive();
            assert!(matches!(rank.queue.wait()?, Event::Disabled { portal: 1 }));
            let _entry = portal.append(&Region::zeroed(8), Match::any(), writable())?;
            portal.enable()?;
            receive();
            portal.disable()?;
            receive();
            Ok(())
        },
    );
}

#[test]
fn after_lost_events_no_doubtful_entry_is_unlinked() {
    pair::<Matching>(send::<_, 200>, |Rank { interface, queue, portal }| {
        drop((portal, queue));
        let (queue, region) = (interface.event_queue(8)?, Region::zeroed(10));
        let portal = interface.portal(&queue, PortalOptions::new().index(0))?;
        let used = portal.append(&region, Match::any(), writable().use_once())?;
        let lasting = portal.append(&Region::zeroed(10), Match::any(), writable())?;
        receive();
        assert!(matches!(queue.wait()?, Event::Lost));
        assert!(matches!(used.unlink().map_err(Error::from), Err(Error::EventsLost)));
        drop((lasting, portal, queue));
        assert!(spy::count("PtlMEUnlink") == 1 && region.is_shared());
        drop(interface);
        assert!(!region.is_shared());
        Ok(())
    });
}
