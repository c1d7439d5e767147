#include "runtime/sources/mpi/wrappers.hpp"

#include <dlfcn.h>

#include "common/install.hpp"
#include "common/message.hpp"
#include "common/mpi_wrappers.h"

namespace gpuprof::runtime {
namespace {

mpi_search find_wrappers() {
  static const auto* const kFolder = new std::string(library_folder_from_library());
  mpi_search search{kFolder->c_str(), nullptr, false, {}};
  mpi_find_wrappers(&search);
  return search;
}

}  // namespace

bool has_known_mpi() { return find_wrappers().path[0] != '\0'; }

void load_mpi_wrappers() {
  const mpi_search found = find_wrappers();
  if (found.path[0] != '\0' && !found.are_loaded && dlopen(found.path, RTLD_NOW) == nullptr)
    tell_user(std::string("MPI calls are not recorded: ") + dlerror());
}

}  // namespace gpuprof::runtime
