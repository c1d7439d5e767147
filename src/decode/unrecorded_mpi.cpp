#include "decode/unrecorded_mpi.hpp"

#include <algorithm>
#include <filesystem>
#include <mutex>

#include "common/mpi_wrappers.h"
#include "symbols/names.hpp"
#include "symbols/sections.hpp"

namespace gpuprof::decode {
namespace {

std::string file_name_of(const spool::Module& module) {
  return std::filesystem::path(module.path).filename();
}

// Tools and serial stubs define MPI_Init too. A stripped program still has a name that MPI must give to a
// type, and the text of MPI_SUCCESS from MPICH or Open MPI. Compilers cut such texts after 16 bytes.
bool has_mpi(const std::string& path, bool is_program) {
  using symbols::holds_text;
  return symbols::defines(path, is_program ? SHT_SYMTAB : SHT_DYNSYM, "PMPI_Init") ||
         (is_program && holds_text(path, "MPI_LONG_DOUBLE_") &&
          (holds_text(path, "No MPI error") || holds_text(path, "MPI_SUCCESS: no ")));
}

// The processes of a run have mostly the same modules.
bool is_mpi(const spool::Module& module, bool is_program) {
  static std::mutex mutex;
  static std::map<std::pair<std::string, std::string>, bool> known;
  const std::lock_guard lock(mutex);
  const auto [place, is_new] = known.try_emplace({module.path, module.build_id});
  std::error_code error;
  if (is_new)
    place->second =
        has_mpi(std::filesystem::exists(module.copy, error) ? module.copy : module.path, is_program);
  return place->second;
}

}  // namespace

std::optional<std::string> gap_of_unrecorded_mpi(const ProcessInfo& info) {
  const auto has_wrappers = [](const spool::Module& module) {
    return mpi_are_wrappers(file_name_of(module).c_str());
  };
  if (info.rank || std::ranges::any_of(info.modules, has_wrappers)) return {};
  for (const spool::Module& module : info.modules) {
    const bool is_program = module.path == info.process.executable;
    if (symbols::is_tool_or_vendor(module.path) || !is_mpi(module, is_program)) continue;
    if (is_program) return "MPI calls are missing, as the program has its MPI linked in statically";
    return "the MPI calls of " + file_name_of(module) +
           " are missing: use gpuprof run, or if you did, add that MPI with bootstrap add-mpi";
  }
  return {};
}

}  // namespace gpuprof::decode
