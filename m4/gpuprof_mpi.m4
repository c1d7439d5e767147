# Finds Open MPI and MPICH, or what derives from them, by their C compilers. Each gets a library of wrappers.

# GPUPROF_TRY_MPICC(PATH): sets gpuprof_mpi_kind to openmpi or mpich, or else gpuprof_mpi_problem.
AC_DEFUN([GPUPROF_TRY_MPICC], [
gpuprof_mpi_kind= gpuprof_mpi_problem= gpuprof_mpi_cppflags= gpuprof_mpi_libs=
for gpuprof_flag in `$1 -show 2>&AS_MESSAGE_LOG_FD`; do
  AS_CASE([$gpuprof_flag],
    [-I/usr/include | -Wl,-z,*], [],
    [-I?*], [gpuprof_mpi_cppflags="$gpuprof_mpi_cppflags -isystem ${gpuprof_flag@%:@-I}"],
    [-L?* | -l?* | -Wl,* | -pthread], [gpuprof_mpi_libs="$gpuprof_mpi_libs $gpuprof_flag"])
done
gpuprof_saved_CPPFLAGS=$CPPFLAGS
gpuprof_saved_LIBS=$LIBS
CPPFLAGS="$CPPFLAGS $gpuprof_mpi_cppflags"
LIBS="$gpuprof_mpi_libs $LIBS"
AC_LANG_PUSH([C])
AC_LINK_IFELSE([AC_LANG_PROGRAM([[#include <mpi.h>
                                  #if MPI_VERSION < 3 || !(defined OPEN_MPI || defined MPICH_VERSION)
                                  #error
                                  #endif]], [[return PMPI_Init(0, 0);]])],
  [gpuprof_mpi_soname=`$OBJDUMP -p conftest$EXEEXT | $AWK '$[]1 == "NEEDED" && $[]2 ~ /^libmpi/ { print $[]2 }' | tail -n 1`
   AS_IF([test -z "$gpuprof_mpi_soname"], [gpuprof_mpi_problem="its MPI is not a shared library"],
     [AC_COMPILE_IFELSE([AC_LANG_PROGRAM([[#include <mpi.h>]], [[return OPEN_MPI;]])],
       [gpuprof_mpi_kind=openmpi], [gpuprof_mpi_kind=mpich])])],
  [gpuprof_mpi_problem="the flags of its -show do not link a program for MPI 3 with Open MPI or MPICH"])
AC_LANG_POP([C])
CPPFLAGS=$gpuprof_saved_CPPFLAGS
LIBS=$gpuprof_saved_LIBS
])

# GPUPROF_KEEP_MPI(KIND, NAME): the first of each kind is kept.
AC_DEFUN([GPUPROF_KEEP_MPI], [
AS_IF([test "$gpuprof_mpi_kind" = $1 && test -z "$$2_MPICC"],
  [$2_MPICC=$gpuprof_mpicc
   $2_CPPFLAGS=$gpuprof_mpi_cppflags
   $2_LIBS=$gpuprof_mpi_libs
   MPI_WRAPPERS="$MPI_WRAPPERS $1:$gpuprof_mpi_soname"])
AC_SUBST([$2_MPICC])
AC_SUBST([$2_CPPFLAGS])
AC_SUBST([$2_LIBS])
])

AC_DEFUN([GPUPROF_MPI], [
AC_ARG_WITH([mpi], [AS_HELP_STRING([--with-mpi=MPICC[[,MPICC]]],
  [trace the MPI of these compilers, one Open MPI and one MPICH at most; by default those on PATH, if any])],
  [], [with_mpi=check])
AS_CASE([$with_mpi],
  [no], [gpuprof_mpiccs=],
  [yes | check], [gpuprof_mpiccs="mpicc mpicc.openmpi mpicc.mpich"],
  [gpuprof_mpiccs=`echo "$with_mpi" | tr , ' '`])
OPENMPI_MPICC= MPICH_MPICC= MPI_WRAPPERS=
AC_SUBST([MPI_WRAPPERS])
for gpuprof_name in $gpuprof_mpiccs; do
  AC_MSG_CHECKING([for the MPI of $gpuprof_name])
  AS_IF([gpuprof_mpicc=`command -v "$gpuprof_name"`],
    [GPUPROF_TRY_MPICC(["$gpuprof_mpicc"])],
    [gpuprof_mpi_kind= gpuprof_mpi_problem="there is no such program"])
  AC_MSG_RESULT([${gpuprof_mpi_kind:-none: $gpuprof_mpi_problem}])
  AS_CASE([$with_mpi:$gpuprof_mpi_kind], [yes:* | check:*], [],
    [*:], [AC_MSG_ERROR([--with-mpi: cannot use $gpuprof_name: $gpuprof_mpi_problem])])
  GPUPROF_KEEP_MPI([openmpi], [OPENMPI])
  GPUPROF_KEEP_MPI([mpich], [MPICH])
done
AS_IF([test "$with_mpi" = yes && test -z "$OPENMPI_MPICC$MPICH_MPICC"],
  [AC_MSG_ERROR([--with-mpi: no usable mpicc is on PATH (Debian: libopenmpi-dev or libmpich-dev)])])
AM_CONDITIONAL([OPENMPI], [test -n "$OPENMPI_MPICC"])
AM_CONDITIONAL([MPICH], [test -n "$MPICH_MPICC"])
# Debian renames MPICH's library. Other builds of its binary interface, such as conda's, keep the name.
AS_CASE([$MPI_WRAPPERS], [*mpich:libmpich.so.12*],
  [gpuprof_mpich_is_renamed=yes MPI_WRAPPERS="$MPI_WRAPPERS mpich-abi:libmpi.so.12"], [gpuprof_mpich_is_renamed=])
AM_CONDITIONAL([MPICH_ABI], [test -n "$gpuprof_mpich_is_renamed"])
])
