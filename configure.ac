AC_PREREQ([2.69])
AC_INIT([gpuprof], [0.2.0])
AC_CONFIG_SRCDIR([src/runtime/core/session.cpp])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIR([m4])
AC_CONFIG_HEADERS([config.h])
AC_REQUIRE_AUX_FILE([tap-driver.sh])
AC_CANONICAL_HOST
AM_INIT_AUTOMAKE([1.16 foreign subdir-objects tar-ustar -Wall -Wno-portability -Wno-override])
AM_SILENT_RULES([yes])

AC_PROG_CC
AC_PROG_CXX
AC_PROG_AWK
AM_PROG_AS
AM_PROG_AR
LT_INIT([disable-static])
AC_LANG([C++])
# A program may bring an older or a newer C++ library than ours, and have it on the search path of what it
# starts. So each part has its own copy, which the shared ones hide.
postdeps_CXX=`echo "$postdeps_CXX" | sed 's/-lstdc++/-l:libstdc++.a/'`
# Of a compiler's "-L DIR", as conda's give it, libtool keeps only the -L, which would swallow the next object.
postdeps_CXX=`echo "$postdeps_CXX" | sed 's/\( -L\)*$//'`
LDFLAGS="$LDFLAGS -static-libstdc++"
AM_CONDITIONAL([X86_64], [test "$host_cpu" = x86_64])

AC_MSG_CHECKING([whether $CXX compiles C++20])
CXX="$CXX -std=c++20"
AC_COMPILE_IFELSE([AC_LANG_PROGRAM([[#include <span>]], [[return std::span<int>().size();]])],
  [AC_MSG_RESULT([yes])],
  [AC_MSG_ERROR([gpuprof needs a C++20 compiler: GCC 11, Clang 14 or newer])])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [turn compiler warnings into errors])])
WARNINGS="-Wall -Wextra"
AS_IF([test "$enable_werror" = yes], [WARNINGS="$WARNINGS -Werror"])
AC_SUBST([WARNINGS])

AC_ARG_ENABLE([unity], [AS_HELP_STRING([--enable-unity], [compile each folder as one file, for a faster first build])])
AS_IF([test "$enable_unity" = yes], [UNITY=yes], [UNITY=])
AC_SUBST([UNITY])

# Before glibc 2.34 these are libraries of their own.
AC_SEARCH_LIBS([dlopen], [dl])
AC_SEARCH_LIBS([timer_create], [rt])
AC_SEARCH_LIBS([pthread_create], [pthread])

PKG_PROG_PKG_CONFIG
AC_ARG_WITH([third-party],
  [AS_HELP_STRING([--with-third-party=PREFIX], [use the libraries that scripts/build-third-party has built there])],
  [test -f "$withval/otf2.built" || AC_MSG_ERROR([--with-third-party: $withval has no finished build])
   CPPFLAGS="$CPPFLAGS -isystem $withval/include"
   FMT_CFLAGS=' ' FMT_LIBS=' ' DW_CFLAGS=' ' SQLITE_CFLAGS=' ' OTF2_CFLAGS=' '
   # By their files' names, so that no shared library of the system takes their place.
   DW_LIBS="-L$withval/lib -l:libdw.a -l:libelf.a -l:libz.a"
   SQLITE_LIBS="-L$withval/lib -l:libsqlite3.a"
   OTF2_LIBS="-L$withval/lib -l:libotf2.a -lm"])
PKG_CHECK_MODULES([FMT], [fmt >= 8], [], [AC_MSG_ERROR([fmt 8 or newer is missing (Debian: libfmt-dev)])])
# Its library would need the shared C++ library.
FMT_CFLAGS="$FMT_CFLAGS -DFMT_HEADER_ONLY"
PKG_CHECK_MODULES([DW], [libdw], [], [AC_MSG_ERROR([elfutils' libdw is missing (Debian: libdw-dev)])])
AC_CHECK_HEADER([xxhash.h], [], [AC_MSG_ERROR([xxhash.h is missing (Debian: libxxhash-dev)])], [/**/])
AC_PREPROC_IFELSE([AC_LANG_SOURCE([[#include <CLI/Version.hpp>]])], [],
  [AC_MSG_ERROR([CLI11 is missing (Debian: libcli11-dev)])])

AC_PREPROC_IFELSE([AC_LANG_SOURCE([[#include <nlohmann/json_fwd.hpp>]])], [],
  [AC_MSG_ERROR([nlohmann-json is missing (Debian: nlohmann-json3-dev)])])

AC_PREPROC_IFELSE([AC_LANG_SOURCE([[#include <protozero/version.hpp>]])], [],
  [AC_MSG_ERROR([protozero is missing (Debian: libprotozero-dev)])])
PKG_CHECK_MODULES([SQLITE], [sqlite3], [], [AC_MSG_ERROR([SQLite is missing (Debian: libsqlite3-dev)])])

GPUPROF_OTF2
GPUPROF_CUDA
GPUPROF_PAPI_SOURCE
GPUPROF_MPI
GPUPROF_TEST_TOOLS

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
