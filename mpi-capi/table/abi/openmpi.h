/* Programs know the ABI by these. Keel serves versions 4.1 and 5, and PETSc accepts only the one that it was built
 * with. */
#if defined(__has_include)
#if __has_include(<petscconf.h>) && __has_include(<petscpkg_version.h>)
#include <petscconf.h>
#include <petscpkg_version.h>
#endif
#endif
#define OPEN_MPI 1
#if defined(PETSC_PKG_OPENMPI_VERSION_MAJOR)
#define OMPI_MAJOR_VERSION PETSC_PKG_OPENMPI_VERSION_MAJOR
#define OMPI_MINOR_VERSION PETSC_PKG_OPENMPI_VERSION_MINOR
#define OMPI_RELEASE_VERSION PETSC_PKG_OPENMPI_VERSION_SUBMINOR
#elif defined(PETSC_HAVE_OMPI_MAJOR_VERSION)
#define OMPI_MAJOR_VERSION PETSC_HAVE_OMPI_MAJOR_VERSION
#define OMPI_MINOR_VERSION PETSC_HAVE_OMPI_MINOR_VERSION
#define OMPI_RELEASE_VERSION PETSC_HAVE_OMPI_RELEASE_VERSION
#else
#define OMPI_MAJOR_VERSION 4
#define OMPI_MINOR_VERSION 1
#define OMPI_RELEASE_VERSION 8
#endif
