/* With -DCREATED, a window is over the program's own memory. */
#include "check.h"

#ifdef CREATED
enum { FLAVOR = MPI_WIN_FLAVOR_CREATE };

static inline int make_window(MPI_Aint bytes, int unit, void *base, MPI_Win *win) {
    static _Alignas(16) char memory[MIB];
    CHECK(bytes <= MIB);
    memcpy(base, &(void *){memory}, sizeof(void *));
    return C(MPI_Win_create)(memory, bytes, unit, MPI_INFO_NULL, WORLD, win);
}
#else
enum { FLAVOR = MPI_WIN_FLAVOR_ALLOCATE };

static inline int make_window(MPI_Aint bytes, int unit, void *base, MPI_Win *win) {
    return C(MPI_Win_allocate)(bytes, unit, MPI_INFO_NULL, WORLD, base, win);
}
#endif
