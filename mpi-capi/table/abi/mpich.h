/* Programs know the ABI by these. Keel serves every version of it, and PETSc accepts only the one that it was built
 * with. */
#if defined(__has_include)
#if __has_include(<petscconf.h>)
#include <petscconf.h>
#endif
#endif
#define MPICH 1
#define MPICH_NAME 5
#define MPICH_VERSION "5.0.0"
#if defined(PETSC_PKG_MPICH_NUMVERSION)
#define MPICH_NUMVERSION PETSC_PKG_MPICH_NUMVERSION
#elif defined(PETSC_HAVE_MPICH_NUMVERSION)
#define MPICH_NUMVERSION PETSC_HAVE_MPICH_NUMVERSION
#else
#define MPICH_NUMVERSION 50000300
#endif
