use std::pin::Pin;
use std::sync::{Arc, Mutex, mpsc};
use std::task::{Context, Wake, Waker};
use std::time::Duration;
use std::{mem, thread};

use futures_lite::future::{block_on, zip};
use pmix_safe::{App, Client, Error, Info, Key, Scope, keys};

use crate::life::is_initialised;
use crate::{job, with_client};

const LATE: Key<u32> = Key::new("test.late");

fn waiting() -> Info {
    Info::new().with(keys::WAIT, 1)
}

#[test]
fn requests_overlap_and_are_futures() {
    with_client(2, |client| {
        let nothing = Info::new();
        if client.me().rank == 1 {
            client.fence(false).unwrap();
            client.put(Scope::Global, LATE, 7u32).unwrap();
            client.commit().unwrap();
            return block_on(client.start_publish(&Info::new().with(LATE, 8u32)).unwrap()).unwrap();
        }
        let lookup = client.start_lookup(LATE, &waiting()).unwrap();
        assert!(!lookup.wait_for(Duration::from_millis(1)) && !lookup.is_done());
        block_on(client.start_fence(&[], &nothing).unwrap()).unwrap();
        assert_eq!(block_on(lookup).unwrap(), Some((client.peer(1), 8)));
        let get = client.start_get(&client.peer(1), LATE, &nothing).unwrap();
        let (value, spawned) = block_on(zip(get, client.start_spawn(&[App::new("true")], &nothing).unwrap()));
        assert_eq!(value.unwrap(), 7);
        assert_ne!(spawned.unwrap(), client.job());
        let as_text = client.start_get(&client.peer(1), Key::<String>::new(LATE.name()), &nothing).unwrap();
        assert!(matches!(as_text.wait(), Err(Error::WrongType { .. })));
    });
}

#[test]
fn requests_may_be_dropped_or_outlive_their_client() {
    job(1, || {
        let client = Client::init().unwrap();
        let mut polled = client.start_lookup(LATE, &waiting()).unwrap();
        assert!(Pin::new(&mut polled).poll(&mut Context::from_waker(Waker::noop())).is_pending());
        drop(polled);
        drop(client.start_publish(&Info::new().with(LATE, 1u32)).unwrap());
        drop(client.start_lookup(Key::<u32>::new("test.never"), &waiting()).unwrap());
        let last = client.start_lookup(LATE, &waiting()).unwrap();
        drop(client);
        assert!(is_initialised());
        assert_eq!(last.wait().unwrap().unwrap().1, 1);
        assert!(!is_initialised());
    });
}

#[test]
fn a_forgotten_request_still_does_its_work() {
    job(1, || {
        let client = Client::init().unwrap();
        // It stays reachable, so that valgrind sees no leak.
        static FORGOTTEN: Mutex<Vec<mem::ManuallyDrop<pmix_safe::Request<()>>>> = Mutex::new(Vec::new());
        FORGOTTEN
            .lock()
            .unwrap()
            .push(mem::ManuallyDrop::new(client.start_publish(&Info::new().with(LATE, 2u32)).unwrap()));
        assert_eq!(client.lookup(LATE, &waiting()).unwrap().unwrap().1, 2);
        let library = client.library();
        drop(client);
        assert!(is_initialised());
        // SAFETY: nothing uses PMIx again. The launcher would take an exit without this for a failure.
        unsafe { library.functions.PMIx_Finalize(std::ptr::null(), 0) };
    });
}

/// On PMIx's own thread, the waker's call would wait for ever.
#[test]
fn a_waker_may_block_on_pmix_and_may_panic() {
    struct Calls(Client, mpsc::Sender<Option<u32>>);
    impl Wake for Calls {
        fn wake(self: Arc<Self>) {
            let (found, sender) = (self.0.lookup(LATE, &Info::new()).unwrap(), self.1.clone());
            drop(self);
            sender.send(found.map(|(_, value)| value)).unwrap();
            std::panic::resume_unwind(Box::new(thread::current().id()));
        }
    }
    with_client(1, |client| {
        let (sender, woken) = mpsc::channel();
        let mut lookups = [(); 2].map(|()| client.start_lookup(LATE, &waiting()).unwrap());
        for lookup in &mut lookups {
            let waker = Waker::from(Arc::new(Calls(client.clone(), sender.clone())));
            assert!(Pin::new(lookup).poll(&mut Context::from_waker(&waker)).is_pending());
        }
        client.publish(&Info::new().with(LATE, 3u32)).unwrap();
        assert_eq!(woken.iter().take(2).collect::<Vec<_>>(), [Some(3); 2]);
    });
}
