// The hidden first statement of a documentation example. It runs the example as a job of one, in its own place.
if !pmix_safe::Client::is_launched() {
    let mut launcher = std::process::Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/launch/prterun"));
    let status = launcher.arg("1").arg(std::env::current_exe().unwrap()).status().unwrap();
    std::process::exit(status.code().unwrap_or(1));
}
