dnl A stand-in for today's aws-ofi-nccl: C++, hwloc, and a version that a script must be told.
AC_INIT([aws-ofi-nccl], m4_esyscmd_s([m4/get_version.sh]))
AM_INIT_AUTOMAKE([foreign])
AC_PROG_CXX
LT_INIT([disable-static])
AC_ARG_WITH([libfabric], [--with-libfabric=PATH], [], [AC_MSG_ERROR([no libfabric])])
AC_ARG_WITH([hwloc], [--with-hwloc=PATH], [], [AC_MSG_ERROR([no hwloc])])
AC_ARG_ENABLE([platform-aws], [], [], [AC_MSG_ERROR([this would ask whether it runs on EC2])])
AC_MSG_NOTICE([assuming Libfabric 1.18.0 or later])
CPPFLAGS="$CPPFLAGS -I$with_libfabric/include -I$with_cuda/include -I$with_hwloc/include"
LDFLAGS="-L$with_libfabric/lib -L$with_cuda/lib64 -L$with_hwloc/lib"
LIBS="-lfabric -lhwloc -lcudart_static -ldl -lrt -lpthread"
AC_CONFIG_FILES([Makefile])
AC_OUTPUT
