#include "runtime/sources/mpi/wrappers.hpp"

#include <dlfcn.h>

#include "common/install.hpp"
#include "common/message.hpp"
#include "common/mpi_wrappers.h"

namespace gpuprof::runtime {
namespace {

struct Wrappers {
  std::string path;
  bool are_loaded;
};

Wrappers find_wrappers() {
  static const auto* const kFolder = new std::string(library_folder_from_library());
  mpi_search search{kFolder->c_str(), nullptr, false, {}};
  mpi_find_wrappers(&search);
  return {search.path, search.are_loaded};
}

}  // namespace

bool has_known_mpi() { return !find_wrappers().path.empty(); }

void load_mpi_wrappers() {
  const auto [path, are_loaded] = find_wrappers();
  if (!path.empty() && !are_loaded && dlopen(path.c_str(), RTLD_NOW) == nullptr)
    tell_user(std::string("MPI calls are not recorded: ") + dlerror());
}

}  // namespace gpuprof::runtime
