// The constants of MPICH's mpif.h and modules that are known by their addresses. A program's copies take the place of
// the library's.
EXPORTED extern struct mpipriv1 { int bottom, in_place, status_ignore[MPI_F_STATUS_SIZE]; } mpipriv1_;
EXPORTED extern struct mpipriv2 { int statuses_ignore[MPI_F_STATUS_SIZE], errcodes_ignore; } mpipriv2_;
EXPORTED extern struct mpiprivc { char argvs_null, argv_null; } mpiprivc_;
EXPORTED extern int mpifcmb5_[], mpifcmb9_[], mpifcmba_[];

#define F08(name) __mpi_f08_link_constants_MOD_mpi_##name
EXPORTED extern int MPIR_F08_MPI_BOTTOM[], MPIR_F08_MPI_IN_PLACE[], MPIR_F08_MPI_STATUS_IGNORE_OBJ[],
    MPIR_F08_MPI_STATUSES_IGNORE_OBJ[], F08(buffer_automatic)[], F08(errcodes_ignore)[], F08(unweighted)[],
    F08(weights_empty)[];
EXPORTED extern char F08(argv_null)[], F08(argvs_null)[];

#define F08_AUTOMATIC F08(buffer_automatic)
#define is_bottom(it) ((it) == &mpipriv1_.bottom || (it) == MPIR_F08_MPI_BOTTOM)
#define is_in_place(it) ((it) == &mpipriv1_.in_place || (it) == MPIR_F08_MPI_IN_PLACE)
#define is_automatic(it) ((it) == mpifcmba_ || (it) == F08(buffer_automatic))
#define is_ignored_status(it)                                                                                          \
    ((it) == mpipriv1_.status_ignore || (it) == mpipriv2_.statuses_ignore || (it) == MPIR_F08_MPI_STATUS_IGNORE_OBJ || \
     (it) == MPIR_F08_MPI_STATUSES_IGNORE_OBJ)
#define is_ignored_codes(it) ((it) == &mpipriv2_.errcodes_ignore || (it) == F08(errcodes_ignore))
#define is_unweighted(it) ((it) == mpifcmb5_ || (it) == F08(unweighted))
#define is_weights_empty(it) ((it) == mpifcmb9_ || (it) == F08(weights_empty))
#define is_no_arguments(it)                                                                                            \
    ((it) == &mpiprivc_.argv_null || (it) == &mpiprivc_.argvs_null || (it) == F08(argv_null) || (it) == F08(argvs_null))
