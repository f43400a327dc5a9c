use std::process::Command;
use std::{env, fs};

use hwloc_safe::{Error, Library, ObjectType, Topology, TopologyView, sys};

use crate::machine;

fn outline(topology: &TopologyView) -> Vec<String> {
    topology.objects().map(|object| format!("{object} {:?} {:?}", object.cpuset(), object.name())).collect()
}

#[test]
fn copies_outlive_their_source() {
    let topology = machine::load();
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, topology.to_xml().unwrap()).unwrap();
    let (expected, copy) = (outline(&topology), topology.lend().duplicate().unwrap());
    drop(topology);
    assert_eq!(outline(&copy), expected);
    assert_eq!(outline(&Topology::from_xml_file(&file).unwrap()), expected);
}

#[test]
fn restricting_keeps_the_devices() {
    let topology = machine::load().restrict(&"8-11".parse().unwrap()).unwrap();
    assert_eq!((topology.objects_of_type(ObjectType::Core).len(), topology.network_devices().count()), (2, 4));
    assert!(matches!(topology.restrict(&"0".parse().unwrap()), Err(Error::OutOfRange { .. })));
}

#[test]
fn devices_can_be_left_out() {
    let topology = Topology::builder().io_devices(false).load_xml(&machine::xml()).unwrap();
    assert!(topology.objects().all(|object| !object.object_type().is_io()));
}

#[test]
fn bad_xml_is_an_error_and_never_the_real_machine() {
    let xml = machine::xml();
    let _keeps_plugins_loaded = machine::load();
    let cuts = (0..200).step_by(13).chain((200..xml.len() - 30).step_by(2999)).map(|length| &xml[..length]);
    for text in cuts.chain(["<topology/>", "<topology></topology>", "<html></html>", "\0"]) {
        let error = Topology::from_xml(text).unwrap_err().to_string();
        assert!(error.contains("lstopo --of xml"), "{error}");
    }
    let error = Topology::from_xml_file("/nonexistent/machine.xml").unwrap_err().to_string();
    assert!(error.contains("/nonexistent/machine.xml: No such file"), "{error}");
}

#[test]
fn an_object_without_its_type_or_a_set_is_an_error() {
    // What this version writes, since the two formats crash it in different places.
    let xml = machine::load().to_xml().unwrap();
    for kind in ["Machine", "NUMANode", "Core", "PU"] {
        let (before, object) = xml.split_at(xml.find(&format!("<object type=\"{kind}\"")).unwrap());
        for name in ["type", "cpuset", "complete_cpuset", "nodeset", "complete_nodeset"] {
            let damaged = before.to_owned() + &object.replacen(&format!(" {name}="), " unknown=", 1);
            assert!(matches!(Topology::from_xml(&damaged), Err(Error::Syntax { .. })), "{kind} without {name}");
        }
    }
    let root_without_nodes = machine::xml().replacen("nodeset=", "unknown=", 3);
    assert!(matches!(Topology::from_xml(&root_without_nodes), Err(Error::Syntax { .. })));
}

#[test]
fn a_bad_synthetic_description_is_an_error() {
    for text in ["", "teapot:2", "package:2 core", "package:0 pu:1", "pu:2 package:2", "core:2\0"] {
        let error = Topology::from_synthetic(text).unwrap_err().to_string();
        assert!(error.contains(&format!("{text:?}")), "{error}");
    }
}

#[test]
fn a_synthetic_description_that_would_crash_hwloc_is_an_error() {
    // With 126 levels, hwloc 2.x writes past the end of its table.
    let deep = ["group:1 ", "group:1", "group(:+0x1", "group:01(memory=1) "].map(|level| level.repeat(125) + "pu:1");
    let others = [
        "1 ".repeat(126),
        "(memory=1) [numa] package:65536 l3:65536 core:65536 pu:65536(indexes=1*2)".into(),
        "core:-2 pu:1".into(),
        "pu:1(indexes=2147483648)".into(),
        "core:1 [numa(indexes=99999999999999999999)] pu:1".into(),
        "memcache:2 pu:2".into(),
    ];
    for text in deep.iter().chain(&others) {
        assert!(matches!(Topology::from_synthetic(text), Err(Error::Syntax { .. })), "{text}");
    }
    let within_limits = Topology::from_synthetic("package:0x2 core:010pu:1(indexes=2*8:1*2)").unwrap();
    assert_eq!(within_limits.cpuset().to_string(), "0-15");
}

#[test]
fn two_versions_share_a_process() {
    // SAFETY: the name belongs to hwloc 2.x.
    let second = unsafe { sys::Library::open("libhwloc.so.15") }.expect("install libhwloc15");
    static SECOND: std::sync::OnceLock<sys::Library> = std::sync::OnceLock::new();
    // SAFETY: the tables are as they were loaded.
    let second = unsafe { Library::from_raw(SECOND.get_or_init(|| second)) };
    let (ours, theirs) = (machine::load(), Topology::builder().library(second).load_xml(&machine::xml()).unwrap());
    assert_eq!(theirs.library().api_version().0, 2);
    assert_eq!(ours.os_device("eth0").unwrap().locality(), theirs.os_device("eth0").unwrap().locality());

    // Only 2.x reads what 2.x writes.
    let newer = Topology::from_xml(&theirs.to_xml().unwrap());
    assert_eq!(newer.is_ok(), ours.library().api_version().0 == 2, "{newer:?}");
}

#[test]
#[ignore = "the tests below run it, each with another environment"]
fn report_default_topology() {
    match Topology::load() {
        Ok(topology) => println!("cpus={};", topology.cpuset()),
        Err(error) => println!("{error}"),
    }
}

fn assert_loads(variable: &str, value: &str, expected: &str) {
    let mut test = Command::new(env::current_exe().unwrap());
    let output =
        test.args(["--ignored", "--nocapture", "report_default_topology"]).env(variable, value).output().unwrap();
    assert!(String::from_utf8_lossy(&output.stdout).contains(expected), "{output:?}");
}

#[test]
fn the_environment_can_describe_the_machine() {
    assert_loads("HWLOC_SYNTHETIC", "package:7 pu:11", "cpus=0-76;");
    assert_loads("HWLOC_SYNTHETIC", "teapot:2", "cannot load the synthetic topology");
    let file = tempfile::NamedTempFile::new().unwrap();
    let path = file.path().to_str().unwrap();
    assert_loads("HWLOC_XMLFILE", path, &format!("cannot load the topology in {path}"));
    fs::write(path, machine::xml()).unwrap();
    assert_loads("HWLOC_XMLFILE", path, "cpus=0-23;");
}

#[test]
fn a_missing_or_wrong_library_names_the_package() {
    assert_loads(sys::LIBRARY_VARIABLE, "/nonexistent/libhwloc.so", "No such file or directory; install hwloc");
    assert_loads(sys::LIBRARY_VARIABLE, "libm.so.6", "hwloc_get_api_version; install hwloc");
}

#[test]
fn an_unknown_version_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let (source, library) = (folder.path().join("version.c"), folder.path().join("libhwloc.so"));
    for (version, expected) in [(0x1_0a00, "version 1.10; install"), (0x3_0000, "version 3.0; install")] {
        fs::write(&source, format!("unsigned hwloc_get_api_version(void) {{ return {version}; }}")).unwrap();
        assert!(
            Command::new("cc").args(["-shared", "-fPIC", "-o"]).args([&library, &source]).status().unwrap().success()
        );
        assert_loads(sys::LIBRARY_VARIABLE, library.to_str().unwrap(), expected);
    }
}
