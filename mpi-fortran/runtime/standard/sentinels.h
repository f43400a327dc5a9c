// The constants of our own mpif.h and modules that are known by their addresses. Open MPI's have the same names. A
// program's copies take the place of the library's.
EXPORTED extern int mpi_fortran_bottom_[], mpi_fortran_in_place_[], mpi_fortran_buffer_automatic_[],
    mpi_fortran_status_ignore_[], mpi_fortran_statuses_ignore_[], mpi_f08_status_ignore_[], mpi_f08_statuses_ignore_[],
    mpi_fortran_errcodes_ignore_[], mpi_fortran_unweighted_[], mpi_fortran_weights_empty_[];
EXPORTED extern char mpi_fortran_argv_null_[], mpi_fortran_argvs_null_[];

#define F08_AUTOMATIC mpi_fortran_buffer_automatic_
#define is_bottom(it) ((it) == mpi_fortran_bottom_)
#define is_in_place(it) ((it) == mpi_fortran_in_place_)
#define is_automatic(it) ((it) == mpi_fortran_buffer_automatic_)
#define is_ignored_status(it)                                                                                          \
    ((it) == mpi_fortran_status_ignore_ || (it) == mpi_fortran_statuses_ignore_ || (it) == mpi_f08_status_ignore_ ||   \
     (it) == mpi_f08_statuses_ignore_)
#define is_ignored_codes(it) ((it) == mpi_fortran_errcodes_ignore_)
#define is_unweighted(it) ((it) == mpi_fortran_unweighted_)
#define is_weights_empty(it) ((it) == mpi_fortran_weights_empty_)
#define is_no_arguments(it) ((it) == mpi_fortran_argv_null_ || (it) == mpi_fortran_argvs_null_)
