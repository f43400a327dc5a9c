/* The predefined objects, and the methods that the header does not define. */
#include "classes.h"

/* A mangled name has its length in front. */
#define RENAMED(class, length, name, handle)                                                                           \
    Object cxx_##name __asm__("_ZN3MPI" #length #name "E") = {METHODS(class), handle}
#define PREDEFINED(class, length, name) RENAMED(class, length, name, MPI_##name)

PREDEFINED(Datatype, 4, CHAR);
PREDEFINED(Datatype, 5, SHORT);
PREDEFINED(Datatype, 3, INT);
PREDEFINED(Datatype, 4, LONG);
PREDEFINED(Datatype, 11, SIGNED_CHAR);
PREDEFINED(Datatype, 13, UNSIGNED_CHAR);
PREDEFINED(Datatype, 14, UNSIGNED_SHORT);
PREDEFINED(Datatype, 8, UNSIGNED);
PREDEFINED(Datatype, 13, UNSIGNED_LONG);
PREDEFINED(Datatype, 5, FLOAT);
PREDEFINED(Datatype, 6, DOUBLE);
PREDEFINED(Datatype, 11, LONG_DOUBLE);
PREDEFINED(Datatype, 4, BYTE);
PREDEFINED(Datatype, 6, PACKED);
PREDEFINED(Datatype, 5, WCHAR);
PREDEFINED(Datatype, 9, FLOAT_INT);
PREDEFINED(Datatype, 10, DOUBLE_INT);
PREDEFINED(Datatype, 8, LONG_INT);
PREDEFINED(Datatype, 9, SHORT_INT);
PREDEFINED(Datatype, 15, LONG_DOUBLE_INT);
PREDEFINED(Datatype, 7, INTEGER);
PREDEFINED(Datatype, 4, REAL);
PREDEFINED(Datatype, 16, DOUBLE_PRECISION);
PREDEFINED(Datatype, 7, LOGICAL);
PREDEFINED(Datatype, 9, CHARACTER);
PREDEFINED(Datatype, 8, INTEGER1);
PREDEFINED(Datatype, 8, INTEGER2);
PREDEFINED(Datatype, 8, INTEGER4);
PREDEFINED(Datatype, 5, REAL2);
PREDEFINED(Datatype, 5, REAL4);
PREDEFINED(Datatype, 5, REAL8);
PREDEFINED(Datatype, 9, LONG_LONG);
PREDEFINED(Datatype, 13, LONG_LONG_INT);
PREDEFINED(Datatype, 18, UNSIGNED_LONG_LONG);
PREDEFINED(Datatype, 13, DATATYPE_NULL);
PREDEFINED(Datatype, 2, LB);
PREDEFINED(Datatype, 2, UB);
RENAMED(Datatype, 6, TWOINT, MPI_2INT);
RENAMED(Datatype, 9, F_COMPLEX, MPI_COMPLEX);
RENAMED(Datatype, 16, F_DOUBLE_COMPLEX, MPI_DOUBLE_COMPLEX);
RENAMED(Datatype, 7, TWOREAL, MPI_2REAL);
RENAMED(Datatype, 19, TWODOUBLE_PRECISION, MPI_2DOUBLE_PRECISION);
RENAMED(Datatype, 10, TWOINTEGER, MPI_2INTEGER);
RENAMED(Datatype, 4, BOOL, MPI_CXX_BOOL);
RENAMED(Datatype, 7, COMPLEX, MPI_CXX_FLOAT_COMPLEX);
RENAMED(Datatype, 14, DOUBLE_COMPLEX, MPI_CXX_DOUBLE_COMPLEX);
RENAMED(Datatype, 19, LONG_DOUBLE_COMPLEX, MPI_CXX_LONG_DOUBLE_COMPLEX);
PREDEFINED(Op, 3, MAX);
PREDEFINED(Op, 3, MIN);
PREDEFINED(Op, 3, SUM);
PREDEFINED(Op, 4, PROD);
PREDEFINED(Op, 6, MAXLOC);
PREDEFINED(Op, 6, MINLOC);
PREDEFINED(Op, 4, BAND);
PREDEFINED(Op, 3, BOR);
PREDEFINED(Op, 4, BXOR);
PREDEFINED(Op, 4, LAND);
PREDEFINED(Op, 3, LOR);
PREDEFINED(Op, 4, LXOR);
PREDEFINED(Op, 7, REPLACE);
PREDEFINED(Op, 7, OP_NULL);
PREDEFINED(Intracomm, 10, COMM_WORLD);
PREDEFINED(Intracomm, 9, COMM_SELF);
PREDEFINED(Comm_Null, 9, COMM_NULL);
PREDEFINED(Errhandler, 16, ERRORS_ARE_FATAL);
PREDEFINED(Errhandler, 13, ERRORS_RETURN);
PREDEFINED(Errhandler, 15, ERRHANDLER_NULL);
PREDEFINED(File, 9, FILE_NULL);
PREDEFINED(Group, 10, GROUP_NULL);
PREDEFINED(Group, 11, GROUP_EMPTY);
PREDEFINED(Info, 9, INFO_NULL);
PREDEFINED(Request, 12, REQUEST_NULL);
PREDEFINED(Win, 8, WIN_NULL);

void *const cxx_bottom NAMED(_ZN3MPI6BOTTOME) = MPI_BOTTOM;
void *const cxx_in_place NAMED(_ZN3MPI8IN_PLACEE) = MPI_IN_PLACE;
char **cxx_argv_null NAMED(_ZN3MPI9ARGV_NULLE) = MPI_ARGV_NULL;
char ***cxx_argvs_null NAMED(_ZN3MPI10ARGVS_NULLE) = MPI_ARGVS_NULL;
int cxx_errno NAMED(_ZN3MPI9mpi_errnoE);

#define METHOD(name, symbol, parameters, work)                                                                         \
    void name parameters NAMED(symbol);                                                                                \
    void name parameters { work; }

METHOD(new_comm, _ZN3MPI4CommC1Ev, (Object * self), *self = OBJECT(Comm, MPI_COMM_NULL))
METHOD(new_comm_base, _ZN3MPI4CommC2Ev, (Object * self), *self = OBJECT(Comm, MPI_COMM_NULL))
METHOD(copy_comm, _ZN3MPI4CommC1ERKNS_9Comm_NullE, (Object * self, Object *from), *self = OBJECT(Comm, from->handle))
METHOD(copy_comm_base, _ZN3MPI4CommC2ERKNS_9Comm_NullE, (Object * self, Object *from),
       *self = OBJECT(Comm, from->handle))
METHOD(free_datatype, _ZN3MPI8Datatype4FreeEv, (Object * self), MPI_Type_free((MPI_Datatype *)&self->handle))
METHOD(free_win, _ZN3MPI3Win4FreeEv, (Object * self), MPI_Win_free((MPI_Win *)&self->handle))
METHOD(close_file, _ZN3MPI4File5CloseEv, (Object * self), MPI_File_close((MPI_File *)&self->handle))
/* MPI::Init calls it. All is ready by then, since the loader has run the constructor in errors.c. */
METHOD(initialize_intercepts, _ZN3MPI20InitializeInterceptsEv, (void), )
