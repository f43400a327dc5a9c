//! Tests on the real PMIx. Each starts itself again as a job under prterun.

mod control;
mod events;
mod exchange;
mod faults;
mod groups;
mod jobs;
mod life;
mod queries;
mod requests;
mod start;
mod tools;

use std::process::{Command, Output};
use std::{env, thread};

use pmix_safe::Client;

/// The arguments that make this program run only the current test.
fn this_test() -> [String; 3] {
    ["--exact".into(), "--nocapture".into(), thread::current().name().unwrap().into()]
}

/// Runs the current test as `count` processes. In those, it returns `None`.
fn launch(count: usize) -> Option<Output> {
    let mut launcher = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/launch/prterun"));
    launcher.arg(count.to_string()).arg(env::current_exe().unwrap()).args(this_test());
    (!Client::is_launched()).then(|| launcher.output().unwrap())
}

fn shown(output: &Output) -> String {
    format!("{}\n{}{}", output.status, String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr))
}

/// Runs `body` in each process of a job of `count`, and checks that all got to its end.
fn job(count: usize, body: impl FnOnce()) {
    const DONE: &str = "this process is done";
    match launch(count) {
        Some(output) => {
            let text = shown(&output);
            assert!(output.status.success() && text.matches(DONE).count() >= count, "{text}");
        }
        None => {
            // A process that unwinds would finalise, and leave the others waiting in their next fence.
            std::panic::set_hook(Box::new(|panic| {
                eprintln!("{panic}");
                std::process::exit(101);
            }));
            body();
            println!("{DONE}");
        }
    }
}

/// As [`job`], with a client that no process drops before all are done.
fn with_client(count: usize, body: impl FnOnce(&Client)) {
    job(count, || {
        let client = Client::init().unwrap();
        body(&client);
        client.fence(false).unwrap();
        client.finalize().unwrap();
    });
}

/// How the major version of the loaded PMIx compares with the launcher's.
fn against_launcher(client: &Client) -> std::cmp::Ordering {
    let major = |text: &str| text.split([' ', '.']).find_map(|word| word.parse::<u32>().ok()).unwrap();
    major(&client.version()).cmp(&major(&env::var("PMIX_VERSION").unwrap()))
}
