//! Runs the real `keel-info` against this host's libraries.

use std::fs::File;
use std::process::Command;

use serde_json::Value;

fn keel_info(arguments: &[&str], variables: &[(&str, &str)]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_keel-info"));
    command.args(arguments).env_clear().envs(variables.iter().copied());
    command
}

/// Its stdout and stderr, once it has succeeded.
fn run(arguments: &[&str], variables: &[(&str, &str)]) -> [String; 2] {
    let output = keel_info(arguments, variables).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap())
}

fn json(variables: &[(&str, &str)]) -> Value {
    serde_json::from_str(&run(&["--json"], variables)[0]).unwrap()
}

#[test]
fn the_text_has_every_part() {
    let [text, complaints] = run(&[], &[("FI_PROVIDER", "tcp")]);
    for phrase in [env!("CARGO_PKG_VERSION"), "GPU buffers: ", "libfabric", "shm", "300 (default)"] {
        assert!(text.contains(phrase), "{phrase} in {text}");
    }
    assert!(mpi_chapters::binding::SETTINGS.iter().all(|setting| text.contains(setting.name)), "{text}");
    assert_eq!(complaints, "");
}

#[test]
fn a_forced_transport_is_shown_with_its_reason() {
    let report = json(&[("KEEL_TRANSPORT", "ofi"), ("FI_PROVIDER", "tcp")]);
    assert_eq!(report["libraries"][0]["found"], true, "install the package libfabric1: {report}");
    assert!(report["nics"][0]["provider"].as_str().unwrap().starts_with("tcp"), "{report}");
    assert!(report["one_host"]["transport"].as_str().unwrap().starts_with("ofi"), "{report}");
    assert!(report["one_host"]["reason"].as_str().unwrap().contains("KEEL_TRANSPORT=ofi"), "{report}");
    assert_eq!(report["settings"][0]["value"], "ofi");
}

#[test]
fn the_drivers_of_gpus_are_found() {
    let build = concat!(env!("CARGO_MANIFEST_DIR"), "/../../gpu-safe/double/build");
    let folder = String::from_utf8(std::process::Command::new(build).output().unwrap().stdout).unwrap();
    let report = json(&[("LD_LIBRARY_PATH", folder.trim_end())]);
    assert_eq!(report["gpu_buffers"], true);
    assert_eq!(report["gpu_kinds"], serde_json::json!(["cuda", "rocm"]));
}

#[test]
fn a_missing_network_is_explained() {
    let report = json(&[("KEEL_NETWORK", "ofi"), ("FI_PROVIDER", "nonesuch")]);
    assert_eq!(report["one_host"]["transport"], "shm");
    assert!(report["several_hosts"]["transport"].is_null(), "{report}");
    assert!(report["several_hosts"]["reason"].as_str().unwrap().contains("nonesuch"), "{report}");
}

#[test]
fn a_misspelt_setting_gets_the_nearest_name() {
    let [report, complaints] = run(&["--json"], &[("KEEL_TRANSPROT", "ofi"), ("FI_PROVIDER", "tcp")]);
    assert!(complaints.contains("KEEL_TRANSPROT") && complaints.contains("KEEL_TRANSPORT"), "{complaints}");
    let report: Value = serde_json::from_str(&report).unwrap();
    assert_eq!(format!("keel: {}\n", report["warnings"][0].as_str().unwrap()), complaints);
}

#[test]
fn the_command_line_is_answered() {
    assert_eq!(run(&["--version"], &[])[0], concat!("keel-info (Keel MPI) ", env!("CARGO_PKG_VERSION"), "\n"));
    assert!(run(&["--help"], &[])[0].contains("--json"));
    assert_eq!(keel_info(&["--jsno"], &[]).output().unwrap().status.code(), Some(2));
    let full = keel_info(&[], &[("FI_PROVIDER", "tcp")]).stdout(File::create("/dev/full").unwrap()).output().unwrap();
    assert_eq!(full.status.code(), Some(1));
}
