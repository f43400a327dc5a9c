// The constants of our own mpif.h and modules that are known by their addresses. Open MPI's have the same names.
typedef int status_array[MPI_F_STATUS_SIZE];

#define SENTINELS(each)                                                                                                \
    each(int, mpi_fortran_bottom_);                                                                                    \
    each(int, mpi_fortran_in_place_);                                                                                  \
    each(int, mpi_fortran_buffer_automatic_);                                                                          \
    each(status_array, mpi_fortran_status_ignore_);                                                                    \
    each(status_array, mpi_fortran_statuses_ignore_);                                                                  \
    each(status_array, mpi_f08_status_ignore_);                                                                        \
    each(status_array, mpi_f08_statuses_ignore_);                                                                      \
    each(int, mpi_fortran_errcodes_ignore_);                                                                           \
    each(int, mpi_fortran_unweighted_);                                                                                \
    each(int, mpi_fortran_weights_empty_);                                                                             \
    each(char, mpi_fortran_argv_null_);                                                                                \
    each(char, mpi_fortran_argvs_null_)

#define F08_AUTOMATIC &mpi_fortran_buffer_automatic_
#define is_bottom(it) IS(it, mpi_fortran_bottom_)
#define is_in_place(it) IS(it, mpi_fortran_in_place_)
#define is_automatic(it) IS(it, mpi_fortran_buffer_automatic_)
#define is_ignored_status(it)                                                                                          \
    (IS(it, mpi_fortran_status_ignore_) || IS(it, mpi_fortran_statuses_ignore_) || IS(it, mpi_f08_status_ignore_) ||   \
     IS(it, mpi_f08_statuses_ignore_))
#define is_ignored_codes(it) IS(it, mpi_fortran_errcodes_ignore_)
#define is_unweighted(it) IS(it, mpi_fortran_unweighted_)
#define is_weights_empty(it) IS(it, mpi_fortran_weights_empty_)
#define is_no_arguments(it) (IS(it, mpi_fortran_argv_null_) || IS(it, mpi_fortran_argvs_null_))
