dnl A stand-in for aws-ofi-nccl 1.4: C, with NCCL's own headers, and tests that want MPI.
AC_INIT([aws-ofi-nccl], [1.4.0])
AM_INIT_AUTOMAKE([foreign])
AC_PROG_CC
LT_INIT([disable-static])
AC_ARG_WITH([libfabric], [--with-libfabric=PATH], [], [AC_MSG_ERROR([no libfabric])])
AC_ARG_WITH([nccl], [--with-nccl=PATH], [], [AC_MSG_ERROR([no NCCL])])
AS_IF([test "$enable_tests" != no], [AC_MSG_ERROR([the tests need mpi.h])])
CPPFLAGS="$CPPFLAGS -I$with_libfabric/include -I$with_cuda/include -I$with_nccl/include"
LDFLAGS="-L$with_libfabric/lib -L$with_cuda/lib64"
AC_SEARCH_LIBS([fi_getinfo], [fabric], [], [AC_MSG_ERROR([libfabric does not link])])
AC_CONFIG_FILES([Makefile])
AC_OUTPUT
