//! `mpiexec --profile`: the screen, the page in a browser, and the trace.

use std::fs;
use std::path::Path;
use std::process::Command;

use mpi_tests::{Job, Outcome, output_of, program};

/// The name of a file, as `imbalance.c` gives it for one of its calls.
const MARKUP: &str = r#"<img src=x onerror=alert(1)>&amp;"</td>.c:8"#;

fn imbalance(ranks: usize, options: &str) -> Job {
    Job::new(program("debugging/imbalance.c").build(), ranks).mpiexec(options).sleepy()
}

/// The columns of the row of a call.
#[track_caller]
fn row<'a>(outcome: &'a Outcome, call: &str) -> Vec<&'a str> {
    let line = outcome.stderr.lines().find(|line| line.contains(call));
    line.unwrap_or_else(|| panic!("no {call}: {outcome}")).split_whitespace().collect()
}

#[test]
fn the_screen_names_the_calls_and_the_rank_that_the_others_wait_for() {
    let outcome = imbalance(3, "--profile").run();
    outcome.fails(0, &["keel: profile of imbalance", "on 3 ranks", "wait most for rank 1", "imbalance.c:8)"]);
    assert_eq!(row(&outcome, "MPI_Allreduce in step")[2..5], ["30", "240", "B"]);
    assert!(outcome.stdout == "passed\n" && !outcome.stderr.contains("MPI_Bcast"), "{outcome}");

    let outcome = imbalance(3, "--profile --check").arg("messages").run();
    outcome.fails(0, &["wait most for rank 1"]);
    assert_eq!(row(&outcome, "MPI_Recv in step")[2..5], ["20", "80", "KiB"]);
}

#[test]
fn a_job_of_sessions_is_profiled_as_it_exits() {
    let job = || Job::new(program("debugging/session.c").build(), 3).mpiexec("--profile");
    job().run().fails(0, &["on 3 ranks", "MPI_Bcast in main"]);
    job().arg("fails").run().fails(3, &["rank 1"]);
}

#[test]
fn a_file_that_cannot_be_written_is_refused_at_the_start() {
    let outcome = imbalance(2, "--profile=/no/such/page.html").run();
    outcome.fails(16, &["MPI_Init", "/no/such/page.html", "name another file"]);
}

/// The document that Chromium makes of a page.
fn in_browser(page: &Path) -> String {
    let mut chromium = Command::new("chromium");
    let quiet =
        ["gpu", "quic", "background-networking", "component-update", "sync"].map(|it| format!("--disable-{it}"));
    chromium.args(["--headless", "--no-first-run", "--dump-dom"]).args(quiet);
    if output_of(Command::new("id").arg("-u")).trim() == "0" {
        chromium.arg("--no-sandbox");
    }
    output_of(chromium.arg(format!("--user-data-dir={}", page.with_extension("chromium").display())).arg(page))
}

#[test]
fn the_page_and_the_trace_keep_names_as_text() {
    let folder = tempfile::tempdir().unwrap();
    let page = folder.path().join("page.html");
    // With so many, each row stands for two ranks.
    let outcome = imbalance(66, &format!("--profile {}", page.display())).arg("messages").alone().run();
    outcome.fails(0, &["page.html, with the trace page.trace.json"]);

    let document = in_browser(&page);
    let escaped = MARKUP.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    assert!(document.contains(&escaped) && !document.contains("<img"), "{document}");
    for part in [r#"id="timeline""#, r#"id="sizes""#, "<title>0-1 to 64-65: 80 KiB in 20 messages</title>"] {
        assert!(document.contains(part), "no {part} in {document}");
    }

    let trace: serde_json::Value =
        serde_json::from_slice(&fs::read(page.with_extension("trace.json")).unwrap()).unwrap();
    let calls =
        |name: &'static str| trace["traceEvents"].as_array().unwrap().iter().filter(move |it| it["name"] == name);
    assert_eq!((calls("process_name").count(), calls("MPI_Recv").count()), (66, 650));
    assert!(calls("MPI_Sendrecv").next().unwrap()["args"]["site"].as_str().unwrap().contains(MARKUP));
}
