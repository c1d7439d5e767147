// The library that `gpuprof run` preloads into every process. It loads the runtime, whose names so stay out
// of the program's sight. It defines no name of MPI's either, as programs test for those. Once an MPI is
// loaded, it loads the wrappers for that one, which put themselves in its functions' place.

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/imports.h"
#include "runtime/core/sandbox_mark.h"

// In it, a link with the soname of each MPI leads to the wrappers that were built for that one.
static const char kWrappersFor[] = "gpuprof/wrappers-for/";

static char own_folder[PATH_MAX];
static bool has_found_mpi;
// It tells the runtime that the program was not linked with it.
bool gpuprof_is_preloading;

// The runtime sets it, to hear of each module too.
void (*gpuprof_module_listener)(void);
// The runtime clears it once it has declared the gap.
bool gpuprof_misses_mpi;

struct search {
  // In the module to look at, or null for all.
  const void* address;
  const char* soname;
  bool has_wrappers;
};

static bool starts_with(const char* text, const char* prefix) {
  return strncmp(text, prefix, strlen(prefix)) == 0;
}

// Gives the real path of a file that is installed with this library, if it is there.
static bool find_own(const char* folder, const char* file, char real[PATH_MAX]) {
  char path[PATH_MAX];
  return snprintf(path, sizeof path, "%s%s%s", own_folder, folder, file) < PATH_MAX &&
         realpath(path, real) != NULL;
}

static bool is_mpi(const char* soname) {
  // Open MPI's and MPICH's, the standard binary interface, IBM's, and Cray's for each compiler.
  static const char* const kPrefixes[] = {"libmpi.so",    "libmpich.so",  "libmpi_abi.", "libmpi_ibm.",
                                          "libmpi_amd",   "libmpi_aocc",  "libmpi_cray", "libmpi_gnu",
                                          "libmpi_intel", "libmpi_nvidia"};
  if (!starts_with(soname, "libmpi")) return false;
  for (size_t i = 0; i < sizeof kPrefixes / sizeof *kPrefixes; ++i) {
    if (starts_with(soname, kPrefixes[i])) return true;
  }
  char path[PATH_MAX];
  return find_own(kWrappersFor, soname, path);
}

static int look_at(struct dl_phdr_info* module, size_t size, void* data) {
  (void)size;
  struct search* const search = data;
  const char* const soname = elf_soname(module);
  search->has_wrappers |=
      starts_with(soname, "libgpuprof-openmpi.") || starts_with(soname, "libgpuprof-mpich");
  if (is_mpi(soname) && (search->address == NULL || elf_holds(module, search->address)))
    search->soname = soname;
  return 0;
}

static bool load(const char* path, const char* failure) {
  if (dlopen(path, RTLD_NOW) != NULL) return true;
  fprintf(stderr, "gpuprof: %s: %s\n", failure, dlerror());
  return false;
}

static int is_runtime(struct dl_phdr_info* module, size_t size, void* data) {
  (void)size, (void)data;
  return starts_with(elf_soname(module), "libgpuprof.so.");
}

static void load_runtime(void) {
  static bool has_tried;
  if (has_tried) return;
  has_tried = true;
  Dl_info own;
  const char* const slash = dladdr(&has_found_mpi, &own) != 0 ? strrchr(own.dli_fname, '/') : NULL;
  if (slash != NULL)
    snprintf(own_folder, sizeof own_folder, "%.*s", (int)(slash + 1 - own.dli_fname), own.dli_fname);
  if (gpuprof_is_in_sandbox() || dl_iterate_phdr(is_runtime, NULL) != 0) return;
  // A program that brings its own, as those of conda do, may need that one later.
  if (dlopen("libgcc_s.so.1", RTLD_NOW) == NULL) dlerror();
  gpuprof_is_preloading = true;
  char path[PATH_MAX];
  if (find_own("", "libgpuprof.so.0", path))
    load(path, "not recording");
  else
    fputs("gpuprof: not recording: there is no libgpuprof.so.0\n", stderr);
  gpuprof_is_preloading = false;
}

static void look_for_mpi(const void* address) {
  struct search search = {address, NULL, false};
  if (has_found_mpi) return;
  dl_iterate_phdr(look_at, &search);
  has_found_mpi = search.soname != NULL;
  if (!has_found_mpi || search.has_wrappers) return;
  char path[PATH_MAX];
  const bool is_built = find_own(kWrappersFor, search.soname, path);
  gpuprof_misses_mpi = !is_built || !load(path, "MPI calls are not recorded");
  if (!is_built)
    fprintf(stderr,
            "gpuprof: MPI calls are not recorded, as gpuprof was not built for %s; add it with bootstrap "
            "add-mpi\n",
            search.soname);
}

// The C library's start-up code calls this, if it is defined, for each module: after those that the module
// needs have been initialised, and before its own constructors.
// NOLINTNEXTLINE(bugprone-reserved-identifier)
void __gmon_start__(void) {
  const int saved_errno = errno;
  load_runtime();
  look_for_mpi(__builtin_return_address(0));
  if (gpuprof_module_listener != NULL) gpuprof_module_listener();
  errno = saved_errno;
}

// A program that was built with -pg has its own of the above.
__attribute__((constructor)) static void look_at_first_modules(void) {
  const int saved_errno = errno;
  load_runtime();
  look_for_mpi(NULL);
  if (gpuprof_misses_mpi && gpuprof_module_listener != NULL) gpuprof_module_listener();
  errno = saved_errno;
}
