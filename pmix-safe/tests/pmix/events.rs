use std::sync::mpsc::{self, Receiver};

use pmix_safe::{App, Client, Event, EventHandler, Info, Key, Range, Status, keys};

use crate::with_client;

const PING: Status = Status::application(0);
const PONG: Status = Status::application(1);

fn listen(client: &Client, codes: &[Status]) -> (EventHandler, Receiver<Event>) {
    let (sender, events) = mpsc::channel();
    (client.on_event(codes, move |event| sender.send(event).unwrap()).unwrap(), events)
}

#[test]
fn a_handler_answers_another_process() {
    const NUMBER: Key<u32> = Key::new("test.number");
    with_client(2, |client| {
        let answerer = client.clone();
        let answer = move |event: Event| {
            // Both calls wait for PMIx's thread, so they would hang on it.
            let sum = event.info.get(NUMBER).unwrap().unwrap() + answerer.job_size().unwrap();
            answerer.notify(PONG, Range::Namespace, &Info::new().with(NUMBER, sum)).unwrap();
        };
        let _answer = (client.me().rank == 1).then(|| client.on_event(&[PING], answer).unwrap());
        let (_handler, pongs) = listen(client, &[PONG]);
        client.fence(false).unwrap();
        if client.me().rank == 0 {
            client.notify(PING, Range::Namespace, &Info::new().with(NUMBER, 40u32)).unwrap();
            let pong = pongs.recv().unwrap();
            assert_eq!((pong.status, pong.source), (PONG, Some(client.peer(1))));
            assert_eq!(pong.info.get(NUMBER).unwrap(), Some(42));
        }
        client.fence(false).unwrap();
    });
}

#[test]
fn each_handler_gets_its_own_codes_until_it_is_dropped() {
    with_client(1, |client| {
        let send = |status| client.notify(status, Range::Process, &Info::new()).unwrap();
        let ((first, pings), (_second, all)) = (listen(client, &[PING]), listen(client, &[]));
        for status in [PONG, PING] {
            send(status);
            assert_eq!(all.recv().unwrap().status, status);
        }
        drop(first);
        send(PING);
        assert_eq!(all.recv().unwrap().status, PING);
        assert_eq!(pings.iter().map(|event| event.status).collect::<Vec<_>>(), [PING]);
        assert!(client.notify(Status::LOST_CONNECTION, Range::Namespace, &Info::new()).is_err());
    });
}

#[test]
fn handlers_come_and_go_while_events_pass() {
    with_client(1, |client| {
        let (_steady, all) = listen(client, &[PONG, PING, PING]);
        for _ in 0..50 {
            let (_brief, pings) = listen(client, &[PING]);
            client.notify(PING, Range::Process, &Info::new()).unwrap();
            assert_eq!((pings.recv().unwrap().status, all.recv().unwrap().status), (PING, PING));
        }
        client.notify(PONG, Range::Process, &Info::new()).unwrap();
        assert_eq!(all.recv().unwrap().status, PONG);
    });
}

#[test]
fn a_handler_can_drop_itself() {
    with_client(1, |client| {
        let ((give, take), (alive, ended)) = (mpsc::channel::<EventHandler>(), mpsc::channel());
        let handler = client.on_event(&[PING], move |_| alive.send(take.recv().map(drop)).unwrap());
        give.send(handler.unwrap()).unwrap();
        client.notify(PING, Range::Process, &Info::new()).unwrap();
        assert_eq!(ended.iter().collect::<Vec<_>>(), [Ok(())]);
    });
}

#[test]
fn the_launcher_reports_the_end_of_a_job() {
    with_client(1, |client| {
        let (_handler, events) = listen(client, &[Status::JOB_END]);
        let child = client.spawn(&[App::new("true")], &Info::new().with(keys::NOTIFY_COMPLETION, true)).unwrap();
        let details = events.recv().unwrap().info;
        assert_eq!(details.get(keys::EVENT_AFFECTED_PROC).unwrap().unwrap().namespace, child.namespace);
        assert_eq!(details.get(keys::JOB_TERM_STATUS).unwrap(), Some(Status::SUCCESS));
    });
}
