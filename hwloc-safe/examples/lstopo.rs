//! Prints a topology as a tree: this machine's, an XML file's, or a synthetic one.

use std::io::{self, Write};
use std::process::ExitCode;

use hwloc_safe::{Object, ObjectType, Topology};

fn print(out: &mut impl Write, object: Object<'_>, indent: usize) -> io::Result<()> {
    write!(out, "{:indent$}{object}", "")?;
    if let Some(cache) = object.cache() {
        write!(out, " ({} KiB)", cache.size >> 10)?;
    } else if let Some(pci) = object.pci() {
        write!(out, " {} ({:04x}:{:04x})", pci.address, pci.vendor_id, pci.device_id)?;
    } else if let Some((kind, name)) = object.os_device().zip(object.name()) {
        write!(out, " {name} ({kind:?}, next to CPUs {})", object.locality())?;
    } else if let Some(index) = object.os_index().filter(|_| object.object_type() == ObjectType::Pu) {
        write!(out, " (P#{index})")?;
    } else if object.total_memory() > 0 {
        write!(out, " ({} MiB)", object.total_memory() >> 20)?;
    }
    writeln!(out)?;
    object.all_children().try_for_each(|child| print(out, child, indent + 2))
}

fn run() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    let topology = match &arguments[..] {
        [] => Topology::load()?,
        [option, file] if option == "--xml" => Topology::from_xml_file(file)?,
        [option, text] if option == "--synthetic" => Topology::from_synthetic(&text.to_string_lossy())?,
        _ => return Err("usage: lstopo [--xml FILE | --synthetic 'package:2 core:4 pu:2']".into()),
    };
    match print(&mut io::stdout().lock(), topology.root(), 0) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => Ok(result?),
    }
}

fn main() -> ExitCode {
    run().inspect_err(|error| eprintln!("lstopo: {error}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
