# Finds the source of PAPI, into a copy of which the cuda component is built.
AC_DEFUN([GPUPROF_PAPI_SOURCE], [
AC_ARG_WITH([papi-source],
  [AS_HELP_STRING([--with-papi-source=DIR], [the source of PAPI 7.0 or newer @<:@third-party/papi@:>@])],
  [], [with_papi_source="$srcdir/third-party/papi"])
AC_MSG_CHECKING([for PAPI's source])
test -f "$with_papi_source/src/papi_vector.h" ||
  AC_MSG_ERROR([$with_papi_source does not hold PAPI's source: give --with-papi-source=DIR,
or fetch Debian's with "$srcdir/scripts/fetch-third-party $srcdir/third-party papi"])
PAPI_SOURCE=`cd "$with_papi_source" && pwd`
grep PAPI_EDELAY_INIT "$PAPI_SOURCE/src/papi.h" >/dev/null ||
  AC_MSG_ERROR([the PAPI in $PAPI_SOURCE is too old: gpuprof needs 7.0 or newer])
AC_MSG_RESULT([$PAPI_SOURCE])
AC_SUBST([PAPI_SOURCE])

# PAPI builds the libpfm that it ships, unless Debian has patched it to expect the system's.
PAPI_PFM_FLAGS=
AC_CHECK_HEADER([perfmon/pfmlib.h],
  [gpuprof_pfm=`$CC -print-file-name=libpfm.so`
   AS_IF([test -d "$PAPI_SOURCE/debian" && test -f "$gpuprof_pfm" && test -f /usr/include/perfmon/pfmlib.h],
     [PAPI_PFM_FLAGS="--with-pfm-incdir=/usr/include --with-pfm-libdir=`dirname "$gpuprof_pfm"`"])], [], [/**/])
AC_SUBST([PAPI_PFM_FLAGS])
])
