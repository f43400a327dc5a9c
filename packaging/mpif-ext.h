! Keel MPI: where programs that were written for Open MPI look for the
! MPIX_ extensions. mpif.h has them all.
