// With -DLIBRARY, a function whose symbol spells out MPI's types. Else a program that calls it.
#define OMPI_SKIP_MPICXX
#define MPICH_SKIP_MPICXX
#include "check.h"

int ranks_of(MPI_Comm comm, MPI_Datatype, MPI_Errhandler, MPI_File, MPI_Group, MPI_Info, MPI_Message, MPI_Op,
             MPI_Request, MPI_Status *, MPI_Win, MPI_Aint, MPI_Count, MPI_Offset)
#ifdef LIBRARY
{
    return ASK(MPI_Comm_size, comm);
}
#else
    ;

int main() {
    start();
    EQUAL(ranks_of(WORLD, {}, {}, {}, {}, {}, {}, {}, {}, {}, {}, 0, 0, 0), size);
    return finish();
}
#endif
