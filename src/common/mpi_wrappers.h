// Finds the wrappers for the MPI that a process has loaded. It is C, for the library that is preloaded.
#pragma once

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/imports.h"

// NOLINTBEGIN(modernize-*,readability-identifier-naming): this is C.

// Below the folder of our libraries. In it, a link with the soname of each MPI leads to its wrappers.
#define GPUPROF_WRAPPERS_FOR "gpuprof/wrappers-for"

struct mpi_search {
  const char* library_folder;
  // In the module to look at, or null for all.
  const void* address;
  bool are_loaded;
  // Of the wrappers, or "" if there is no MPI that has any.
  char path[PATH_MAX];
};

static inline bool mpi_are_wrappers(const char* file) {
  return strstr(file, "libgpuprof-openmpi.") == file || strstr(file, "libgpuprof-mpich") == file;
}

static inline int mpi_look_at_module(struct dl_phdr_info* module, size_t size, void* data) {
  (void)size;
  struct mpi_search* const search = (struct mpi_search*)data;
  const char* const soname = elf_soname(module);
  search->are_loaded |= mpi_are_wrappers(soname);
  // configure takes no other for an MPI's.
  if (search->path[0] != '\0' || strstr(soname, "libmpi") != soname ||
      (search->address != NULL && !elf_holds(module, search->address)))
    return 0;
  char link[PATH_MAX];
  if (snprintf(link, sizeof link, "%s/" GPUPROF_WRAPPERS_FOR "/%s", search->library_folder, soname) >=
          PATH_MAX ||
      realpath(link, search->path) == NULL)
    search->path[0] = '\0';
  return 0;
}

static inline void mpi_find_wrappers(struct mpi_search* search) {
  dl_iterate_phdr(mpi_look_at_module, search);
}

// NOLINTEND(modernize-*,readability-identifier-naming)
