use portals_safe::*;

use crate::harness::{alone, barrier, interface_alone, next_arrival, pair, peer};
use crate::spy;

#[test]
fn a_message_sets_off_its_answer_while_the_target_does_nothing() {
    pair::<Matching>(
        |rank| {
            let _inbox = rank.portal.append(&Region::zeroed(4), Match::any(), EntryOptions::new(Access::Put))?;
            barrier();
            rank.queue.bind("one")?.put(.., peer())?.wait()?;
            assert!(rank.queue.poll()?.is_none());
            rank.queue.bind("two")?.put(.., peer())?.wait()?;
            assert_eq!(next_arrival(&rank.queue).to_vec(), b"both");
            barrier();
            barrier();
            Ok(())
        },
        |rank| {
            let arrived = rank.interface.counter()?;
            let options = EntryOptions::new(Access::Put).count(&arrived);
            let _inbox = rank.portal.append(&Region::zeroed(3), Match::any(), options)?;
            let answer = rank.queue.bind("both")?.after(&arrived, 2).put(.., Target::new(0, 0))?;
            barrier();
            barrier();
            assert_eq!(answer.wait()?.length, 4);
            barrier();
            Ok(())
        },
    );
}

#[test]
fn every_operation_has_a_triggered_form_and_they_chain() {
    pair::<Matching>(
        |rank| {
            let step = rank.interface.counter()?;
            let after =
                |threshold, bytes: [u8; 2]| rank.queue.bind_counted(bytes, &step).unwrap().after(&step, threshold);
            let bundle = rank.interface.bundle()?;
            // They are armed last to first, and each one's end sets off the next.
            let transfers = [
                after(5, [0, 0]).get(1.., peer())?,
                after(4, [50, 0]).swap(..1, 1, Swap::IfEqual(30u8), peer())?,
                after(3, [2, 0]).fetch_atomic::<u8>(..1, 1, Reduction::Product, peer())?,
                after(2, [5, 0]).atomic::<u8>(..1, Reduction::Sum, peer())?,
                after(1, [10, 0]).put(..1, peer())?,
            ];
            rank.interface.bundle()?.end()?;
            drop(bundle);
            barrier();
            step.add(1)?;
            assert_eq!(transfers.map(|transfer| transfer.wait().unwrap().descriptor[1]), [50, 30, 15, 0, 0]);
            barrier();
            Ok(())
        },
        |rank| {
            let _cell = rank.portal.append(&Region::zeroed(1), Match::any(), EntryOptions::new(Access::PutAndGet))?;
            barrier();
            barrier();
            Ok(())
        },
    );
}

#[test]
fn counters_change_each_other_and_still_go() {
    alone(|| {
        let interface = interface_alone::<Matching>(&spy::open()?)?;
        let [first, second, dropped] = [(); 3].map(|()| interface.counter().unwrap());
        second.add_after(3, &first, 2)?;
        dropped.add_after(1, &first, 2)?;
        first.set_after(Count { success: 100, failure: 0 }, &second, 3)?;
        first.add_after(1, &second, 1000)?;
        second.add_after(1, &first, 1000)?;
        drop(dropped);
        // A failure counts towards a threshold too.
        first.set(Count { success: 1, failure: 1 })?;
        second.wait(3, None)?;
        assert_eq!([first.get()?.success, second.get()?.success], [100, 3]);
        drop((first, second, interface));
        assert_eq!(["PtlCTFree", "PtlNIFini"].map(spy::count), [3, 1]);
        Ok(())
    });
}

#[test]
fn cancelling_gives_back_only_the_buffers_that_portals_cannot_use() {
    pair::<Matching>(
        |rank| {
            let (queue, trigger) = (rank.interface.event_queue(8)?, rank.interface.counter()?);
            let put = |trigger, threshold| {
                queue.bind([7]).unwrap().after(trigger, threshold).put(.., peer().notify(threshold))
            };
            barrier();
            let [due, waiting, dropped] = [put(&trigger, 1)?, put(&trigger, 2)?, put(&trigger, 3)?];
            drop(dropped);
            trigger.add(1)?;
            trigger.cancel_triggered()?;
            due.wait()?;
            assert!(
                matches!(waiting.wait(), Err(Failed { error: Error::Cancelled, value: Some(buffer) }) if *buffer == [7])
            );
            assert_eq!(std::iter::from_fn(|| queue.poll().unwrap()).count(), 3);
            assert_eq!(spy::count("PtlMDRelease"), 3);

            // It might have been reached before it was set back.
            let doubtful = put(&trigger, 2)?;
            trigger.set(Count::default())?;
            trigger.cancel_triggered()?;
            assert!(matches!(doubtful.wait(), Err(Failed { error: Error::MaybeCancelled, value: None })));

            let orphans = [(); 4].map(|()| put(&trigger, 9).unwrap());
            assert!(matches!(put(&trigger, 9), Err(Failed { error: Error::QueueFull, .. })));
            drop(trigger);
            assert!(
                orphans.into_iter().all(|orphan| matches!(orphan.wait(), Err(Failed { error: Error::Cancelled, .. })))
            );
            barrier();
            Ok(())
        },
        |rank| {
            let arrived = rank.interface.counter()?;
            let options = EntryOptions::new(Access::Put).count(&arrived);
            let _inbox = rank.portal.append(&Region::zeroed(1), Match::any(), options)?;
            barrier();
            barrier();
            assert_eq!(arrived.wait(1, None)?.unwrap().success, 1);
            Ok(())
        },
    );
}
