#include "gpucc/mpi.hpp"

#include <filesystem>

#include "common/mpi_wrappers.h"
#include "common/text.hpp"
#include "gpucc/mapped_file.hpp"
#include "gpucc/process.hpp"

namespace gpuprof::gpucc {
namespace {

namespace fs = std::filesystem;

// Shared libraries and archives both begin with their symbols' names.
constexpr size_t kSymbolBytes = 4'000'000;

// A library of an MPI has or needs the soname for which its wrappers were built.
fs::path wrappers_for(const MappedFile& library, const Installation& installation) {
  std::error_code error;
  for (const fs::path& link : fs::directory_iterator(installation.libraries / GPUPROF_WRAPPERS_FOR, error)) {
    if (library.holds('\0' + link.filename().string() + '\0', kSymbolBytes))
      return fs::exists(link, error) ? installation.libraries / fs::read_symlink(link).filename() : "";
  }
  // This version marks MPICH's binary interface, which Cray's MPI has under a name for each compiler.
  const fs::path of_mpich = installation.libraries / "libgpuprof-mpich.so";
  const bool is_mpich =
      library.holds(std::string(".so.12") + '\0', kSymbolBytes) && library.holds("MPIR_", kSymbolBytes);
  return is_mpich && fs::exists(of_mpich, error) ? of_mpich : "";
}

// As the linker would find it for -lNAME, or "".
fs::path find_library(const std::string& name, const Words& folders, const Compiler& compiler) {
  if (fs::path found = library_in(folders, name); !found.empty()) return found;
  const std::string asked = compiler.host.family == Family::clang || compiler.host.family == Family::gcc
                                ? compiler.host_program
                                : "gcc";
  const fs::path found = trimmed(output_of({asked, "-print-file-name=" + files_of_library(name).front()}));
  return found.is_absolute() ? found : "";
}

}  // namespace

fs::path mpi_wrappers_for(const Compiler& compiler, const Request& request, const Installation& installation,
                          Words& notices) {
  Words libraries;
  Words folders;
  for (const Request& part : {request, read_request(Dialect::gnu, compiler.implied_arguments)}) {
    for (const Input& input : part.inputs) {
      if (input.language == Language::object) libraries.push_back(fs::path(".") / input.path);
    }
    append(libraries, part.libraries);
    append(folders, part.library_folders);
  }
  const std::string library_path = variable("LIBRARY_PATH");
  for (const std::string_view folder : split(library_path, ':')) {
    if (!folder.empty()) folders.emplace_back(folder);
  }

  std::string obstacle;
  for (const std::string& library : libraries) {
    const bool is_path = contains(library, "/");
    const std::string name = is_path                    ? fs::path(library).filename().string()
                             : library.starts_with(':') ? library.substr(1)
                                                        : "lib" + library + ".";
    if (!listed("libmpi.* libmpi_* libmpich* libmpifort.* libmpicxx.*", name)) continue;
    const fs::path file = is_path ? fs::path(library) : find_library(library, folders, compiler);
    const MappedFile bytes(file);
    const bool is_static = file.extension() == ".a";
    if (fs::path wrappers = is_static ? "" : wrappers_for(bytes, installation); !wrappers.empty())
      return wrappers;
    // Under another name it may be a project's own stubs.
    if (listed("libmpi.* libmpich.*", name) || bytes.holds("PMPI_Init", kSymbolBytes))
      obstacle = (is_path ? library : "-l" + library) +
                 (is_static ? " is a static library" : " is not an MPI that gpuprof was built for");
  }
  if (!obstacle.empty()) notices.push_back("MPI calls will not be traced: " + obstacle);
  return {};
}

}  // namespace gpuprof::gpucc
