//! A rank for the tests of `mpiexec`. It does what its arguments say, in order, and prints what it learns.
//!
//! An argument that begins with `N@` is for rank N alone.

use std::error::Error;
use std::io::Write;
use std::process::{Command, exit};
use std::{env, thread};

use mpi_roster::{MAX_CARD, Seat, abort_unseated};
use rustix::process::{Signal, getpid, kill_process};

fn act(seat: &Seat, action: &str, value: &str) -> Result<(), Box<dyn Error>> {
    match action {
        // Also a barrier: nobody gets past it until all have published.
        "meet" => {
            seat.publish(format!("{value}{}", seat.rank()).as_bytes())?;
            for peer in 0..seat.size() {
                assert_eq!(seat.card(peer)?, format!("{value}{peer}").as_bytes());
            }
        }
        "who" => println!("{} of {} in program {}", seat.rank(), seat.size(), seat.app_number()),
        "publish" => seat.publish(&[7; MAX_CARD + 1][..value.parse()?])?,
        "card" => println!("{} bytes", seat.card(value.parse()?)?.len()),
        "leave" => seat.leave(),
        "abort" => {
            // Only `exit` flushes this.
            print!("last words");
            seat.abort(value.parse()?, &format!("keel: rank {} gives up", seat.rank()));
            exit(99);
        }
        "abort-at-length" => seat.abort(1, &"x".repeat(value.parse()?)),
        _ => return Err(format!("no action {action}").into()),
    }
    Ok(())
}

fn run() -> Result<(), Box<dyn Error>> {
    let own_prefix = format!("{}@", env::var("KEEL_RANK").unwrap_or_default());
    let mut seat = None;
    for argument in env::args().skip(1) {
        let argument = argument.strip_prefix(&own_prefix).unwrap_or(&argument);
        match argument.split_once('=').unwrap_or((argument, "")) {
            (action, _) if action.contains('@') => {}
            ("enter", _) => seat = Some(Seat::take()?.ok_or("no mpiexec")?),
            ("pid", _) => println!("{}", std::process::id()),
            ("exit", status) => exit(status.parse()?),
            ("die", _) => kill_process(getpid(), Signal::KILL)?,
            ("hang", _) => loop {
                thread::park();
            },
            ("sh", script) => _ = Command::new("sh").args(["-c", script]).status()?,
            ("abort-unseated", code) => println!("{}", abort_unseated(code.parse()?, "keel: too early")),
            (action, value) => act(seat.as_ref().ok_or("no seat")?, action, value)?,
        }
    }
    Ok(std::io::stdout().flush()?)
}

fn main() {
    if let Err(error) = run() {
        println!("error: {error}");
        exit(70);
    }
}
