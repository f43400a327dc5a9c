//! Times the finding of a PU on a made-up machine with 256 of them. Run it with `--release`.

use std::hint::black_box;
use std::time::Instant;

use hwloc_safe::{Object, ObjectType, Topology};

const PUS: u32 = 256;
const ROUNDS: u32 = 1_000_000;

fn time<'t>(name: &str, find: impl Fn(u32) -> Option<Object<'t>>) {
    let start = Instant::now();
    (0..ROUNDS).for_each(|round| assert!(black_box(find(black_box(round % PUS))).is_some()));
    println!("{name}: {:.1} ns", start.elapsed().as_secs_f64() * 1e9 / f64::from(ROUNDS));
}

fn main() -> hwloc_safe::Result<()> {
    let topology = Topology::from_synthetic("package:2 l3:8 l2:8 core:1 pu:2")?;
    time("pu", |index| topology.pu(index));
    time("object", |index| topology.object(ObjectType::Pu, index as usize));
    time("objects_of_type and nth", |index| topology.objects_of_type(ObjectType::Pu).nth(index as usize));
    Ok(())
}
