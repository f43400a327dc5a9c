//! What fails a test of several ranks.

use mpi_core::{Result, World};

#[mpi_core::test(ranks = 3)]
#[should_panic(expected = "[1] the cause")]
fn a_panic_on_one_rank(world: &World) -> Result<()> {
    assert!(world.rank() != 1, "the cause");
    world.barrier()
}

#[mpi_core::test(ranks = 2)]
#[should_panic(
    expected = "dest is 7, but the communicator has ranks 0 to 1 (in send, called from mpi-core/tests/api/harness.rs:"
)]
fn an_error(world: &World) -> Result<()> {
    world.send(&[1], 7, 0)
}

#[mpi_core::test(ranks = 2)]
#[should_panic(expected = "rank 0 has exited before the end of the test")]
fn a_rank_that_leaves_early(world: &World) -> Result<()> {
    if world.rank() == 0 {
        let _replaced = std::os::unix::process::CommandExt::exec(&mut std::process::Command::new("true"));
    }
    world.barrier()
}

#[mpi_core::test(ranks = 2)]
#[should_panic(
    expected = "receive, receiving from rank 1 with tag 3 on MPI_COMM_WORLD, called from mpi-core/tests/api/harness.rs:"
)]
fn a_deadlock(world: &World) -> Result<()> {
    world.receive(&mut [0], 1 - world.rank(), 3).map(drop)
}

#[mpi_core::test(ranks = 2)]
#[should_panic(expected = "block_on, receiving from rank 1 with tag 3")]
async fn a_deadlock_of_futures(world: &World) -> Result<()> {
    world.start_receive(vec![0], 1 - world.rank(), 3)?.await.map(drop)
}
