AC_INIT([where], [1])
AX_PROG_CC_MPI([], [], [AC_MSG_ERROR([found no MPI])])
AC_SEARCH_LIBS([dladdr], [dl])
AC_CONFIG_FILES([compile-it])
AC_OUTPUT
