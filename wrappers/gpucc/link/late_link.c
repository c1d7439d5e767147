// Does at the start of a program, or of a library, what gpucc would have done had it linked it. The
// constructor in prelude.s loads it.

#include <dlfcn.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/imports.h"

// The prelude's data in the module that is starting.
struct gpuprof_module {
  void* return_hook;
  void* note_kernel_stub;
  // Null if the module does not use NVTX.
  void** nvtx_injection;
};

static void complain(const char* loss, const char* reason) {
  dprintf(STDERR_FILENO, "gpuprof: %s: %s\n", loss, reason);
}

static void* load_own_runtime(void) {
  static const char kInThisLibrary = 0;
  Dl_info own;
  char real[PATH_MAX];
  char path[PATH_MAX];
  // It may have been found by its link.
  const bool is_found = dladdr(&kInThisLibrary, &own) != 0 && realpath(own.dli_fname, real) != NULL;
  const char* const slash = is_found ? strrchr(real, '/') : NULL;
  if (slash == NULL ||
      snprintf(path, sizeof path, "%.*s/../libgpuprof.so", (int)(slash - real), real) >= (int)sizeof path) {
    complain("not recording", "cannot find the folder of gpuprof's libraries");
    return NULL;
  }
  void* const library = dlopen(path, RTLD_NOW | RTLD_GLOBAL);
  if (library == NULL) complain("not recording", dlerror());
  return library;
}

// The process may have one already, even of another installation.
static void* load_runtime(void) {
  const void* const function = dlsym(RTLD_DEFAULT, "gpuprof_note_module_loaded");
  Dl_info loaded;
  if (function != NULL && dladdr(function, &loaded) != 0) return dlopen(loaded.dli_fname, RTLD_NOW);
  return load_own_runtime();
}

struct rebinding {
  const struct gpuprof_module* module;
  void* runtime;
};

static void* hook_of_runtime(const char* name, void* const* slot, void* runtime) {
  static const char* const kPrefixes[] = {"__fentry__", "__cyg_profile_func_", "gpuprof_", NULL};
  (void)slot;
  const char* const* prefix = kPrefixes;
  while (*prefix != NULL && strncmp(name, *prefix, strlen(*prefix)) != 0) ++prefix;
  return *prefix != NULL ? dlsym(runtime, name) : NULL;
}

// As if the runtime had been linked first.
static int rebind_module(struct dl_phdr_info* module, size_t size, void* data) {
  (void)size;
  const struct rebinding* const rebinding = data;
  return elf_holds(module, rebinding->module)
             ? elf_rebind_imports(module, hook_of_runtime, rebinding->runtime)
             : 0;
}

static void take(void** slot, void* library, const char* name) {
  void* const function = dlsym(library, name);
  if (function != NULL) *slot = function;
}

__attribute__((visibility("default"))) void gpuprof_link_late(struct gpuprof_module* module) {
  void* const runtime = load_runtime();
  if (runtime == NULL) return;
  void (*const note_module_loaded)(void) = dlsym(runtime, "gpuprof_note_module_loaded");
  if (note_module_loaded != NULL) note_module_loaded();

  struct rebinding rebinding = {module, runtime};
  const int error = dl_iterate_phdr(rebind_module, &rebinding);
  if (error != 0) return complain("host functions are not recorded", strerror(error));
  take(&module->return_hook, runtime, "__return__");
  take(&module->note_kernel_stub, runtime, "gpuprof_note_kernel_stub");
  if (module->nvtx_injection != NULL) take(module->nvtx_injection, runtime, "InitializeInjectionNvtx2");
  // The program must not find an error of ours there.
  dlerror();
}
