/* With -DLIBRARY, a library that uses MPI. Else a program that calls it. */
#include "check.h"

#ifdef LIBRARY
int meet(void) { return MPI_Barrier(WORLD); }
#else
int meet(void);

int main(void) {
    start();
    EQUAL(meet(), MPI_SUCCESS);
    return finish();
}
#endif
