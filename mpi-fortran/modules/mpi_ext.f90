! Where programs that were written for Open MPI look for the MPIX_ extensions. The modules of MPI have them all.
module mpi_ext
  use mpi
  implicit none(type, external)
  public
end module mpi_ext

module mpi_f08_ext
  use mpi_f08
  implicit none(type, external)
  public
end module mpi_f08_ext
