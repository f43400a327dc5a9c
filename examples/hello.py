#!/usr/bin/env python3
"""Each rank adds its number to a sum, and rank 0 says which MPI has done that."""
from mpi4py import MPI  # type: ignore[import-not-found]

world = MPI.COMM_WORLD
total = world.allreduce(world.rank)
if world.rank == 0:
    print(f"{MPI.Get_library_version()[:8]}: the numbers of {world.size} ranks add up to {total}")
