#!/usr/bin/env python3
"""Each rank prints two lines, and flushes neither. Then the last of three dies. The argument is the MPI library."""

import ctypes
import os
import signal
import sys
import time

mpi = ctypes.CDLL(sys.argv[1])
world, rank = ctypes.c_void_p(0x101), ctypes.c_int()
mpi.MPI_Init(None, None)
mpi.MPI_Comm_rank(world, ctypes.byref(rank))
print("first of", rank.value)
print("second of", rank.value)
mpi.MPI_Barrier(world)
if rank.value == 2:
    if sys.argv[2:] == ["late"]:
        time.sleep(1)
    os.kill(os.getpid(), signal.SIGKILL)
mpi.MPI_Barrier(world)
