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

// Tools and serial stubs define MPI_Init too.
bool exports_mpi(const std::string& path) { return symbols::defines(path, SHT_DYNSYM, "PMPI_Init"); }

// Without symbols, it still has a name that MPI must give to a type, and the text of MPI_SUCCESS from MPICH
// or Open MPI. Compilers cut such texts after 16 bytes. Every MPI asks for the host's name, which spares us
// the constants of most libraries.
bool hides_mpi(const std::string& path, bool is_program) {
  const auto has_constant = [&](std::string_view text) { return symbols::holds_text(path, ".rodata", text); };
  return (is_program && symbols::defines(path, SHT_SYMTAB, "PMPI_Init")) ||
         (symbols::holds_text(path, ".dynstr", "gethostname") && has_constant("MPI_LONG_DOUBLE_") &&
          (has_constant("No MPI error") || has_constant("MPI_SUCCESS: no ")));
}

enum class Mpi : uint8_t { none, shared, linked_in };

// The processes of a run have mostly the same modules.
Mpi mpi_in(const spool::Module& module, bool is_program) {
  static std::mutex mutex;
  static std::map<std::pair<std::string, std::string>, Mpi> known;
  const std::lock_guard lock(mutex);
  const auto [place, is_new] = known.try_emplace({module.path, module.build_id});
  if (!is_new) return place->second;
  std::error_code error;
  const std::string& path = std::filesystem::exists(module.copy, error) ? module.copy : module.path;
  return place->second = !is_program && exports_mpi(path) ? Mpi::shared
                         : hides_mpi(path, is_program)    ? Mpi::linked_in
                                                          : Mpi::none;
}

}  // namespace

std::optional<std::string> gap_of_unrecorded_mpi(const ProcessInfo& info) {
  const auto has_wrappers = [](const spool::Module& module) {
    return mpi_are_wrappers(file_name_of(module).c_str());
  };
  if (info.rank || std::ranges::any_of(info.modules, has_wrappers)) return {};
  for (const spool::Module& module : info.modules) {
    const bool is_program = module.path == info.process.executable;
    const Mpi mpi = symbols::is_tool_or_vendor(module.path) ? Mpi::none : mpi_in(module, is_program);
    if (mpi == Mpi::none) continue;
    if (mpi == Mpi::linked_in)
      return "MPI calls are missing, as " + (is_program ? "the program" : file_name_of(module)) +
             " has its MPI linked in statically";
    return "the MPI calls of " + file_name_of(module) +
           " are missing: use gpuprof run, or if you did, add that MPI with bootstrap add-mpi";
  }
  return {};
}

}  // namespace gpuprof::decode
