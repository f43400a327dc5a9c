// The constants of MPICH's mpif.h and modules that are known by their addresses.
typedef int status_array[MPI_F_STATUS_SIZE];
struct mpipriv1 {
    int bottom, in_place;
    status_array status_ignore;
};
struct mpipriv2 {
    status_array statuses_ignore;
    int errcodes_ignore;
};
struct mpiprivc {
    char argvs_null, argv_null;
};

#define F08(name) __mpi_f08_link_constants_MOD_mpi_##name
#define SENTINELS(each)                                                                                                \
    each(struct mpipriv1, mpipriv1_);                                                                                  \
    each(struct mpipriv2, mpipriv2_);                                                                                  \
    each(struct mpiprivc, mpiprivc_);                                                                                  \
    each(int, mpifcmb5_);                                                                                              \
    each(int, mpifcmb9_);                                                                                              \
    each(int, mpifcmba_);                                                                                              \
    each(int, MPIR_F08_MPI_BOTTOM);                                                                                    \
    each(int, MPIR_F08_MPI_IN_PLACE);                                                                                  \
    each(status_array, MPIR_F08_MPI_STATUS_IGNORE_OBJ);                                                                \
    each(status_array, MPIR_F08_MPI_STATUSES_IGNORE_OBJ);                                                              \
    each(int, F08(buffer_automatic));                                                                                  \
    each(int, F08(errcodes_ignore));                                                                                   \
    each(int, F08(unweighted));                                                                                        \
    each(int, F08(weights_empty));                                                                                     \
    each(char, F08(argv_null));                                                                                        \
    each(char, F08(argvs_null))

#define F08_AUTOMATIC &F08(buffer_automatic)
#define is_bottom(it) (IS(it, mpipriv1_.bottom) || IS(it, MPIR_F08_MPI_BOTTOM))
#define is_in_place(it) (IS(it, mpipriv1_.in_place) || IS(it, MPIR_F08_MPI_IN_PLACE))
#define is_automatic(it) (IS(it, mpifcmba_) || IS(it, F08(buffer_automatic)))
#define is_ignored_status(it)                                                                                          \
    (IS(it, mpipriv1_.status_ignore) || IS(it, mpipriv2_.statuses_ignore) || IS(it, MPIR_F08_MPI_STATUS_IGNORE_OBJ) || \
     IS(it, MPIR_F08_MPI_STATUSES_IGNORE_OBJ))
#define is_ignored_codes(it) (IS(it, mpipriv2_.errcodes_ignore) || IS(it, F08(errcodes_ignore)))
#define is_unweighted(it) (IS(it, mpifcmb5_) || IS(it, F08(unweighted)))
#define is_weights_empty(it) (IS(it, mpifcmb9_) || IS(it, F08(weights_empty)))
#define is_no_arguments(it)                                                                                            \
    (IS(it, mpiprivc_.argv_null) || IS(it, mpiprivc_.argvs_null) || IS(it, F08(argv_null)) || IS(it, F08(argvs_null)))
