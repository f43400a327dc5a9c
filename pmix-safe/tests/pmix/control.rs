use std::sync::mpsc;
use std::{env, fs};

use pmix_safe::{Allocation, App, Client, Error, Info, Range, Status, keys};

use crate::{launch, shown, with_client};

#[test]
fn a_spawned_job_gets_a_signal() {
    with_client(1, |client| {
        let pipe = env::temp_dir().join("pipe");
        assert!(std::process::Command::new("mkfifo").arg(&pipe).status().unwrap().success());
        let script = r#"trap 'echo $WORD >"$0"; exit 0' WINCH; echo ready >"$0"; while :; do sleep 0.1; done"#;
        let app = App::new("sh").args(["-c", script]).args([&pipe]);
        let job =
            client.spawn(&[app], &Info::new().with(keys::SET_ENVAR, pmix_safe::EnvVar::new("WORD", "caught"))).unwrap();
        assert_eq!(fs::read_to_string(&pipe).unwrap(), "ready\n");
        // PRRTE 3.0 signals this process too, so the signal is one that it ignores.
        client.signal(&job.namespace, libc::SIGWINCH).unwrap();
        assert_eq!(fs::read_to_string(&pipe).unwrap(), "caught\n");
    });
}

#[test]
fn a_spawned_job_is_killed() {
    with_client(1, |client| {
        let (sender, events) = mpsc::channel();
        let _handler = client.on_event(&[Status::JOB_END], move |event| drop(sender.send(event))).unwrap();
        let job = client
            .spawn(&[App::new("sleep").args(["1000"])], &Info::new().with(keys::NOTIFY_COMPLETION, true))
            .unwrap();
        client.kill(std::slice::from_ref(&job)).unwrap();
        assert_eq!(
            events.recv().unwrap().info.get(keys::EVENT_AFFECTED_PROC).unwrap().unwrap().namespace,
            job.namespace
        );
    });
}

#[test]
fn a_message_is_logged_and_a_file_is_cleaned_up() {
    let Some(output) = launch(1) else {
        let client = Client::init().unwrap();
        let file = format!("{}/to-clean-{}", env!("CARGO_TARGET_TMPDIR"), std::process::id());
        fs::write(&file, "").unwrap();
        _ = client.control(&[client.me().clone()], &Info::new().with(keys::REGISTER_CLEANUP, &file)).unwrap();
        return client.log(&Info::new().with(keys::LOG_STDOUT, format!("logged <{file}>\n")), &Info::new()).unwrap();
    };
    let text = shown(&output);
    let file = text.split_once("logged <").and_then(|(_, rest)| rest.split_once('>')).expect(&text).0;
    assert!(output.status.success() && !fs::exists(file).unwrap(), "{text}");
}

#[test]
fn what_the_launcher_does_not_offer_is_an_error() {
    with_client(1, |client| {
        let nodes = client.allocate(Allocation::Extend, &Info::new().with(keys::ALLOC_NUM_NODES, 1u64));
        assert!(nodes.unwrap_err().status().is_some());
        assert!(matches!(client.control(&[], &Info::new()), Err(Error::Invalid { .. })));
    });
}

#[test]
fn a_monitor_raises_its_alarm_when_the_heartbeats_stop() {
    with_client(2, |client| {
        let ((sender, events), alarm) = (mpsc::channel(), Status(pmix_safe::sys::PMIX_MONITOR_HEARTBEAT_ALERT));
        let _handler = client.on_event(&[alarm], move |event| drop(sender.send(event))).unwrap();
        client.fence(false).unwrap();
        if client.me().rank == 1 {
            return assert_eq!(events.recv().unwrap().source, Some(client.peer(0)));
        }
        let often = Info::new().with(keys::MONITOR_HEARTBEAT_TIME, 1u32).with(keys::MONITOR_APP_CONTROL, true);
        _ = client.start_monitor(keys::MONITOR_HEARTBEAT, true, alarm, &often).unwrap().wait().unwrap();
        client.heartbeat().unwrap();
    });
}

#[test]
fn an_event_reaches_a_chosen_process() {
    with_client(2, |client| {
        let ((sender, events), code) = (mpsc::channel(), Status::application(1));
        let _handler = client.on_event(&[code], move |event| drop(sender.send(event))).unwrap();
        assert!(matches!(client.notify(code, Range::Custom, &Info::new()), Err(Error::Invalid { .. })));
        client.fence(false).unwrap();
        match client.me().rank {
            0 => assert_eq!(events.recv().unwrap().source, Some(client.peer(1))),
            _ => client
                .notify(code, Range::Custom, &Info::new().with(keys::EVENT_CUSTOM_RANGE, [client.peer(0)]))
                .unwrap(),
        }
    });
}
