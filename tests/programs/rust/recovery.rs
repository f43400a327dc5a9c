//! The last two of four ranks die one after the other, and the others recover by the safe API.

use mpi_core::{ANY_SOURCE, ErrorClass, Reduction, Result};

fn class<T>(result: Result<T>) -> Option<ErrorClass> {
    result.err().map(|error| error.class())
}

fn main() -> Result<()> {
    let (world, died) = (mpi_core::world()?, Some(ErrorClass::ProcFailed));
    assert!(world.tolerates_faults() && world.failed().size() == 0);
    let waiting = world.start_receive(vec![true], ANY_SOURCE, 0)?;
    let window = world.create_window(vec![7_u32; 100]);
    _ = world.agree(1);
    if world.rank() == 3 {
        std::process::exit(3);
    }
    // A receive that owns its buffer cannot stay pending.
    assert_eq!(class(waiting.wait()), died);
    assert_eq!([class(world.barrier()), class(world.agree(1))], [died; 2]);
    assert_eq!(window?.into_vec()?, [7; 100]);
    assert_eq!(world.acknowledge_failed(usize::MAX).translate(0, &world.group()), Some(3));
    assert_eq!(world.start_agree(!(1 << world.rank()))?.wait()?, !7);

    let three = world.start_shrink()?.wait()?;
    let own = three.split(world.rank() as i32, 0)?.unwrap();
    _ = three.agree(1);
    match world.rank() {
        2 => own.abort(5),
        1 => assert_eq!(class(three.receive(&mut [0], 0, 0)), Some(ErrorClass::Revoked)),
        _ => assert_eq!([class(three.receive(&mut [0], 2, 0)), class(three.revoke())], [died, None]),
    }
    assert!(three.is_revoked());
    assert_eq!(three.shrink()?.all_reduce_value(1, Reduction::Sum)?, 2);
    if world.rank() == 0 {
        println!("passed");
    }
    Ok(())
}
