// The library that `gpuprof run` preloads into every process. It loads the runtime, whose names so stay out
// of the program's sight. It defines no name of MPI's either, as programs test for those. Once an MPI is
// loaded, it loads the wrappers for that one, which put themselves in its functions' place.

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/mpi_wrappers.h"
#include "runtime/core/sandbox_mark.h"

static char own_folder[PATH_MAX];
static bool has_found_mpi;
// It tells the runtime that the program was not linked with it.
bool gpuprof_is_preloading;

// The runtime sets it, to hear of each module too.
void (*gpuprof_module_listener)(void);

static void load(const char* path, const char* failure) {
  if (dlopen(path, RTLD_NOW) == NULL) fprintf(stderr, "gpuprof: %s: %s\n", failure, dlerror());
}

static int is_runtime(struct dl_phdr_info* module, size_t size, void* data) {
  (void)size, (void)data;
  return strcmp(elf_soname(module), "libgpuprof.so.0") == 0;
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
  char real[PATH_MAX];
  if (snprintf(path, sizeof path, "%slibgpuprof.so.0", own_folder) < PATH_MAX && realpath(path, real) != NULL)
    load(real, "not recording");
  else
    fputs("gpuprof: not recording: there is no libgpuprof.so.0\n", stderr);
  gpuprof_is_preloading = false;
}

static void look_for_mpi(const void* address) {
  if (has_found_mpi) return;
  struct mpi_search search = {own_folder, address, false, ""};
  mpi_find_wrappers(&search);
  has_found_mpi = search.are_loaded || search.path[0] != '\0';
  if (has_found_mpi && !search.are_loaded) load(search.path, "MPI calls are not recorded");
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
  errno = saved_errno;
}
