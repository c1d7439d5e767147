ACLOCAL_AMFLAGS = -I m4

AM_CPPFLAGS = -I$(srcdir)/include -I$(srcdir)/src -I$(srcdir)/wrappers $(FMT_CFLAGS) $(DW_CFLAGS) $(SQLITE_CFLAGS) \
  $(OTF2_CFLAGS) $(CUDA_CPPFLAGS)
AM_CFLAGS = $(WARNINGS)
AM_CXXFLAGS = $(WARNINGS) -pthread -fno-semantic-interposition

# Every installed part finds the others relative to itself, so an installation can be moved.
bin_to_lib = $(shell realpath -sm --relative-to='$(bindir)' '$(libdir)')
RUN_PATH_FLAGS = -Wl,-rpath,'$$ORIGIN/$(bin_to_lib)'
GUEST_LDFLAGS = -no-undefined -Wl,-z,defs -Wl,-z,nodelete -Wl,--gc-sections -Wl,-rpath,'$$ORIGIN'
# See src/common/own_sockets.cpp.
OWN_SOCKETS = -Wl,--wrap=fcntl,--wrap=socket,--wrap=socketpair,--wrap=connect,--wrap=shutdown,--wrap=setsockopt \
  -Wl,--wrap=getsockopt,--wrap=send,--wrap=recv,--wrap=sendmsg,--wrap=recvmsg

bin_PROGRAMS = gpuprof gpucc
lib_LTLIBRARIES = libgpuprof-gpu.la libgpuprof.la libgpuprof-tune.la
noinst_LTLIBRARIES = libcommon.la libspool.la libtools.la libgpucc.la libtune.la
BUILT_SOURCES = install_paths.h
CLEANFILES = install_paths.h $(link_DATA) $(link_SCRIPTS)
EXTRA_DIST = LICENSE README.md bootstrap docs packaging scripts src/counters/exports.map src/runtime/exports.map src/tuner/exports.map \
  src/runtime/sources/cpu/exports.map src/runtime/sources/cpu/private_papi.c

install_paths.h: FORCE
	@printf '#define GPUPROF_%s "%s"\n' BINDIR '$(bindir)' LIBDIR '$(libdir)' INCLUDEDIR '$(includedir)' \
	  VERSION '$(VERSION)' >$@.new
	@if cmp -s $@.new $@; then rm $@.new; else mv $@.new $@; fi
FORCE:

# Each folder lists its own files.
libcommon_la_SOURCES =
libspool_la_SOURCES =
libgpuprof_gpu_la_SOURCES =
libgpuprof_la_SOURCES =
libtools_la_SOURCES =
libtune_la_SOURCES = src/probes/ptx/module.cpp
libgpuprof_tune_la_SOURCES =
gpuprof_SOURCES =
include src/common/sources.am
include src/events/sources.am
include src/spool/sources.am
include src/channel/sources.am
include src/probes/abi/sources.am
include src/probes/buffers/sources.am
include src/cuda/sources.am
include src/counters/sources.am
include src/runtime/sources.am
include src/symbols/sources.am
include src/decode/sources.am
include src/otf2/sources.am
include src/profile/sources.am
include src/run/sources.am
include src/spooler/sources.am
include src/analysis/sources.am
include src/report/sources.am
include src/report/page/page.am
include src/tune/sources.am
include src/tuner/sources.am
include src/cli/sources.am

# The one library in a process that talks to CUDA. The runtime and the PAPI component share it.
libgpuprof_gpu_la_LIBADD = libcommon.la -ldl
libgpuprof_gpu_la_LDFLAGS = $(GUEST_LDFLAGS) $(OWN_SOCKETS) -Wl,--version-script=$(srcdir)/src/counters/exports.map

# The runtime. It binds at load time, as the resolver would not keep a hooked function's registers.
libgpuprof_la_LIBADD = libspool.la libcommon.la libgpuprof-gpu.la
libgpuprof_la_LDFLAGS = $(GUEST_LDFLAGS) $(OWN_SOCKETS) -Wl,-z,now \
  -Wl,--version-script=$(srcdir)/src/runtime/exports.map
if X86_64
libgpuprof_la_SOURCES += src/runtime/hooks/hooks_x86_64.S
else
libgpuprof_la_SOURCES += src/runtime/hooks/hooks_aarch64.S
endif

# What gpuprof tune puts into a program, and what launches the winners.
libgpuprof_tune_la_LIBADD = libtune.la libcommon.la libgpuprof-gpu.la
libgpuprof_tune_la_LDFLAGS = $(GUEST_LDFLAGS) -Wl,--version-script=$(srcdir)/src/tuner/exports.map

libtools_la_LIBADD = libspool.la $(DW_LIBS) $(SQLITE_LIBS) $(OTF2_LIBS)
gpuprof_LDADD = libtools.la libtune.la libcommon.la libgpuprof-gpu.la
# Tables declare themselves, so nothing refers to their objects.
gpuprof_LDFLAGS = $(RUN_PATH_FLAGS) -Wl,--whole-archive,.libs/libtools.a,--no-whole-archive

linkdir = $(libdir)/gpuprof
link_DATA = private_papi.so
link_SCRIPTS =

# The runtime's own copy of PAPI, for CPU events.
papi/built: CC += -fPIC
private_papi.so: src/runtime/sources/cpu/private_papi.c src/runtime/sources/cpu/private_papi.h src/runtime/sources/cpu/exports.map papi/built
	$(AM_V_CCLD)$(CC) $(AM_CPPFLAGS) -isystem papi/src -isystem papi/src/libpfm4/include $(AM_CFLAGS) -O2 -fPIC -shared \
	  -Wl,--version-script=$(srcdir)/src/runtime/sources/cpu/exports.map -Wl,--wrap=pfm_get_pmu_info -Wl,-z,defs $< \
	  papi/src/libpapi.a $(if $(PAPI_PFM_FLAGS),-lpfm) -ldl -lrt -pthread -o $@

include_HEADERS = include/gpuprof.h include/gpuprof_probe.cuh include/gpuprof_interface.inc include/TAU.h

# For the programs of the tests and benchmarks. They find a new runtime by themselves.
built_by_gpucc = gpucc$(EXEEXT) link_object.o | stage/made

include components/papi.am
include examples/examples.am
include bench/bench.am
include tests/tests.am
include wrappers/gpucc/gpucc.am
include wrappers/mpi/mpi.am
include src/calibrate/calibrate.am
include share/share.am
include unity.am

# Libtool's own files would name folders of the build. The folder `search` is for LD_LIBRARY_PATH, where our
# libpapi would hide the site's.
install-exec-hook: link-mpi
	cd '$(DESTDIR)$(libdir)' && rm -f $(lib_LTLIBRARIES) && ln -sf gpuprof/late_link.so libgpuprof-link.so
	$(MKDIR_P) '$(DESTDIR)$(linkdir)/search'
	cd '$(DESTDIR)$(linkdir)/search' && ln -sf ../../libgpuprof*.so.0 ../../libgpuprof-link.so .
uninstall-local: uninstall-papi
	rm -f $(lib_LTLIBRARIES:%.la='$(DESTDIR)$(libdir)'/%.so*) '$(DESTDIR)$(libdir)'/libgpuprof-link.so
	rm -rf '$(DESTDIR)$(linkdir)/search' '$(DESTDIR)$(linkdir)/wrappers-for'

clean-local: clean-papi clean-tests

AM_DISTCHECK_CONFIGURE_FLAGS = --with-papi-source='$(PAPI_SOURCE)' --with-cuda='$(dir $(NVCC))..'
