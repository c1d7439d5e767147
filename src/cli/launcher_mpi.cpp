#include "cli/launcher_mpi.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>

#include "common/install.hpp"
#include "common/message.hpp"
#include "common/text.hpp"

namespace gpuprof::cli {
namespace {

namespace fs = std::filesystem;

struct Launcher {
  const char* rank;
  const char* size;
  const char* library;
};

// mpirun may run inside a step of Slurm's, so it comes first. A batch script has no SLURM_STEP_NUM_TASKS.
constexpr std::array kLaunchers = {Launcher{"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "openmpi"},
                                   Launcher{"PMI_RANK", "PMI_SIZE", ""},
                                   Launcher{"SLURM_PROCID", "SLURM_STEP_NUM_TASKS", ""},
                                   Launcher{"PMIX_RANK", nullptr, ""}, Launcher{"PALS_RANKID", nullptr, ""}};

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

void set_variable(const char* name, const std::string& value) {
  if (setenv(name, value.c_str(), 1) != 0) throw std::bad_alloc();
}

void append_to_variable(const char* name, const std::string& item) {
  set_variable(name, variable(name).empty() ? item : variable(name) + ":" + item);
}

}  // namespace

fs::path wrappers_for(const std::string& library) {
  return library_folder_from_program() / ("libgpuprof-" + library + ".so.0");
}

std::optional<Launch> find_launch() {
  for (const Launcher& launcher : kLaunchers) {
    // A shell of `srun --pty` is alone, however many tasks its step has.
    if (contains(launcher.rank, "SLURM") && !variable("SLURM_PTY_PORT").empty()) return {};
    const std::optional<uint64_t> rank = parse_unsigned(variable(launcher.rank));
    const std::optional<uint64_t> size =
        launcher.size != nullptr ? parse_unsigned(variable(launcher.size)) : UINT32_MAX;
    if (rank && size)
      return Launch{static_cast<uint32_t>(*rank), static_cast<uint32_t>(*size), launcher.library};
  }
  return {};
}

bool is_launcher(const std::string& program) {
  const std::string name = fs::path(program).stem();
  return name == "mpirun" || name == "mpiexec" || name == "srun";
}

void preload_mpi_wrappers() {
  const fs::path library = wrappers_for("preload");
  if (!fs::exists(library)) {
    if (const auto launch = find_launch(); launch && launch->rank == 0 && launch->size > 1)
      tell_user("this gpuprof was built without MPI, so each process gets a trace of its own");
    return;
  }
  append_to_variable("LD_PRELOAD", library);
  // AddressSanitizer would end a program in which it is not the first library.
  append_to_variable("ASAN_OPTIONS", "verify_asan_link_order=0");
}

}  // namespace gpuprof::cli
