use portals_safe::*;

use crate::harness::{Outcome, Rank, barrier, next_arrival, pair, peer};

fn send_three<K>(rank: Rank<K>) -> Outcome {
    barrier();
    for (bits, text) in [(1, "one"), (2, "second"), (2, "third")] {
        rank.queue.bind(text)?.put(.., peer().match_bits(bits).header(10 * bits))?.wait()?;
    }
    barrier();
    Ok(())
}

#[test]
fn a_search_looks_and_a_claim_takes_the_oldest_match() {
    pair::<Matching>(send_three, |rank| {
        // The third message fills it, so the last claim frees it.
        let options = EntryOptions::new(Access::Put).overflow();
        rank.portal.append(&Region::zeroed(16), Match::any().packed(4), options)?.detach();
        assert_eq!(rank.portal.search(Match::any())?, None);
        barrier();
        (0..3).for_each(|_| drop(next_arrival(&rank.queue)));
        for _ in 0..2 {
            let found = rank.portal.search(Match::bits(2).from(0).whole())?.unwrap();
            assert_eq!((found.initiator, found.match_bits, found.requested, found.header), (0, 2, 6, 20));
        }
        assert!(rank.portal.search(Match::any().from(1))?.is_none() && rank.portal.claim(Match::bits(3))?.is_none());
        let claim = |rule| rank.portal.claim(rule).unwrap().map(|message| message.to_vec());
        assert_eq!(
            [2, 2, 2].map(|bits| claim(Match::bits(bits))),
            [Some(b"second".into()), Some(b"third".into()), None]
        );
        assert_eq!(claim(Match::any()), Some(b"one".into()));
        assert!(std::iter::from_fn(|| rank.queue.poll().unwrap()).all(|event| matches!(event, Event::Unlinked { .. })));
        barrier();
        Ok(())
    });
}

#[test]
fn an_entry_for_whole_messages_leaves_an_early_one_that_is_too_long() {
    pair::<Matching>(send_three, |rank| {
        let options = EntryOptions::new(Access::Put);
        let _spare = rank.portal.append(&Region::zeroed(64), Match::any().packed(0), options.overflow())?;
        barrier();
        (0..3).for_each(|_| drop(next_arrival(&rank.queue)));
        let _five = rank.portal.append(&Region::zeroed(5), Match::bits(2).whole(), options.use_once())?;
        assert_eq!(rank.portal.claim(Match::bits(2))?.unwrap().to_vec(), b"second");
        barrier();
        Ok(())
    });
}

#[test]
fn a_list_is_searched_in_order() {
    pair::<NonMatching>(send_three, |rank| {
        let _spare = rank.portal.append(&Region::zeroed(8), EntryOptions::new(Access::Put).overflow())?;
        barrier();
        (0..3).for_each(|_| drop(next_arrival(&rank.queue)));
        for length in [3, 6, 5] {
            assert_eq!((rank.portal.search()?.unwrap().length, rank.portal.claim()?.unwrap().length), (length, length));
        }
        assert_eq!(rank.portal.search()?, None);
        barrier();
        Ok(())
    });
}
