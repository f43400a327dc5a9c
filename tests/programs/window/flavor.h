/* With -DCREATED a window is over the program's own memory, and with -DDYNAMIC that memory is attached to it. */
#include "check.h"

/* The displacement of each rank's first byte. */
static MPI_Aint starts[64] __attribute__((unused));

#if defined(CREATED) || defined(DYNAMIC)
static _Alignas(16) char window_memory[8 * MIB];

static inline void *own_memory(MPI_Aint bytes, void *base) {
    CHECK(bytes <= LENGTH(window_memory));
    memcpy(base, &(void *){window_memory}, sizeof(void *));
    return window_memory;
}
#endif

#if defined(CREATED)
enum { FLAVOR = MPI_WIN_FLAVOR_CREATE };

static inline int make_window(MPI_Aint bytes, int unit, void *base, MPI_Win *win) {
    return C(MPI_Win_create)(own_memory(bytes, base), bytes, unit, MPI_INFO_NULL, WORLD, win);
}
#elif defined(DYNAMIC)
enum { FLAVOR = MPI_WIN_FLAVOR_DYNAMIC };

static inline int make_window(MPI_Aint bytes, int unit, void *base, MPI_Win *win) {
    CHECK(unit == 1 && size <= LENGTH(starts));
    MPI_Win_create_dynamic(MPI_INFO_NULL, WORLD, win);
    MPI_Win_attach(*win, own_memory(bytes, base), bytes);
    MPI_Get_address(window_memory, &starts[rank]);
    return MPI_Allgather(MPI_IN_PLACE, 0, MPI_AINT, starts, 1, MPI_AINT, WORLD);
}
#else
enum { FLAVOR = MPI_WIN_FLAVOR_ALLOCATE };

static inline int make_window(MPI_Aint bytes, int unit, void *base, MPI_Win *win) {
    return C(MPI_Win_allocate)(bytes, unit, MPI_INFO_NULL, WORLD, base, win);
}
#endif
