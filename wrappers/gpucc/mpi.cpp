#include "gpucc/mpi.hpp"

#include <filesystem>

#include "common/text.hpp"
#include "gpucc/mapped_file.hpp"
#include "gpucc/process.hpp"

namespace gpuprof::gpucc {
namespace {

namespace fs = std::filesystem;

// Shared libraries and archives both begin with their symbols' names.
constexpr size_t kSymbolBytes = 4'000'000;

// Both MPIs may call theirs libmpi.
std::string kind_of(const fs::path& library) {
  const MappedFile file(library);
  if (file.holds("ompi_", kSymbolBytes)) return "openmpi";
  return file.holds("MPIR_", kSymbolBytes) ? "mpich" : "";
}

// As the linker would find it for -lNAME, or "".
fs::path find_library(const std::string& name, const Words& folders, const Compiler& compiler) {
  const Words files =
      name.starts_with(':') ? Words{name.substr(1)} : Words{"lib" + name + ".so", "lib" + name + ".a"};
  std::error_code error;
  for (const std::string& folder : folders) {
    for (const std::string& file : files) {
      if (fs::exists(fs::path(folder) / file, error)) return fs::path(folder) / file;
    }
  }
  const std::string asked = compiler.host.family == Family::clang || compiler.host.family == Family::gcc
                                ? compiler.host_program
                                : "gcc";
  const fs::path found = trimmed(output_of({asked, "-print-file-name=" + files.front()}));
  return found.is_absolute() ? found : "";
}

}  // namespace

std::optional<Mpi> mpi_of(const Compiler& compiler, const Request& request) {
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

  std::optional<Mpi> unknown;
  for (const std::string& library : libraries) {
    const bool is_path = contains(library, "/");
    const std::string name = is_path                    ? fs::path(library).filename().string()
                             : library.starts_with(':') ? library.substr(1)
                                                        : "lib" + library + ".";
    if (!listed("libmpi.* libmpi_* libmpich* libmpifort.* libmpicxx.*", name)) continue;
    const fs::path file = is_path ? fs::path(library) : find_library(library, folders, compiler);
    const Mpi mpi{kind_of(file), is_path ? library : "-l" + library, file.extension() == ".a",
                  MappedFile(file).holds("libmpi.so.12", kSymbolBytes)};
    if (!mpi.kind.empty()) return mpi;
    // Under another name it may be a project's own stubs.
    if (listed("libmpi.* libmpich.*", name)) unknown = mpi;
  }
  return unknown;
}

}  // namespace gpuprof::gpucc
