//! A request of the bindings that has gone stale must not free the memory of an operation of the safe API.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use mpi_chapters::binding;

#[test]
fn a_receive_keeps_its_buffer_when_a_stale_request_frees_it() {
    mpi_core::run(|world| {
        let stale = binding::Request::persistent(
            mpi_engine::Engine::first(),
            std::sync::Arc::new(|| unreachable!("it is never started")),
        )?;
        stale.free()?;
        // The receives that do not get its number are cancelled.
        let mut receives = (0..100_000).map(|_| world.start_receive(vec![0u8; 64], 0, 0).unwrap());
        let receive = receives.find(|_| stale.free().is_ok()).expect("numbers come round again");

        let is_sent = &AtomicBool::new(false);
        std::thread::scope(|threads| {
            let waiter = threads.spawn(move || (receive.wait().is_err(), is_sent.load(SeqCst)));
            std::thread::sleep(std::time::Duration::from_millis(50));
            is_sent.store(true, SeqCst);
            world.send(&[7u8; 64], 0, 0)?;
            assert_eq!(waiter.join().unwrap(), (true, true), "the buffer was freed under a posted receive");
            Ok::<_, mpi_core::Error>(())
        })
    })
    .unwrap();
}
