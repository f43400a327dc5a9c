//! Rank 0 fails while it holds something, and the other ranks wait for it. The arguments are what it holds, `error` or
//! `panic`, and the path of a new file.

use mpi_core::{Communicator, OpenMode, Result};

const LONG: usize = 1 << 20;

/// Fails on rank 0, and waits for rank 0 on the others.
fn fail(world: &Communicator<'_>, how: &str) -> Result<()> {
    match world.rank() {
        0 if how == "panic" => panic!("the cause"),
        0 if how == "abort" => std::process::abort(),
        0 => world.send(&[0], 1000, 0),
        _ => world.receive(&mut [0], 0, 99).map(drop),
    }
}

fn main() -> Result<()> {
    let arguments: Vec<_> = std::env::args().collect();
    let [_, held, how, path] = &arguments[..] else { panic!("three arguments are given") };
    mpi_core::run(|world| {
        let (next, fail) = ((world.rank() + 1) % world.size(), || fail(world, how));
        let (out, mut into) = (vec![1_u8; LONG], vec![0_u8; LONG]);
        match &**held {
            "requests" => {
                let sending = world.start_send(out, next, 0)?;
                let receiving = world.start_receive(into, next, 1)?;
                fail()?;
                sending.wait().and(receiving.wait()).map(drop)
            }
            "scope" => world.scope(|scope| {
                scope.send(&out, next, 0)?;
                scope.receive(&mut into, next, 1)?;
                fail()
            }),
            "fence" => world.allocate_window(LONG)?.fence(|epoch| epoch.put(&out, next, 0).and_then(|()| fail())),
            "lock" => world.allocate_window(LONG)?.lock(next, |epoch| epoch.put(&out, next, 0).and_then(|()| fail())),
            "file" => {
                let file = world.open_file::<u8>(path, OpenMode::Create)?;
                file.write_ordered(&out[..8])?;
                fail()?;
                file.close()
            }
            _ => panic!("nothing is called {held}"),
        }
    })
}
