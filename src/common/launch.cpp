#include "common/launch.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "common/file.hpp"
#include "common/hash.hpp"
#include "common/process_status.hpp"
#include "common/text.hpp"

namespace gpuprof {
namespace {

struct Launcher {
  const char* rank;
  const char* size;
  // Together they name the launch.
  const char* ids;
};

// mpirun may run inside a step of Slurm's, so it comes first. A batch script has no SLURM_STEP_NUM_TASKS.
constexpr std::array kLaunchers = {
    Launcher{"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE",
             "PMIX_NAMESPACE OMPI_MCA_ess_base_jobid OMPI_MCA_orte_precondition_transports"},
    Launcher{"PMI_RANK", "PMI_SIZE",
             "PMI_JOBID PALS_APID FLUX_JOB_ID SLURM_JOB_ID SLURM_STEP_ID SLURM_RESTART_COUNT"},
    Launcher{"SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_JOB_ID SLURM_STEP_ID SLURM_RESTART_COUNT"},
    Launcher{"PMIX_RANK", nullptr, "PMIX_NAMESPACE"}, Launcher{"PALS_RANKID", nullptr, "PALS_APID"}};

std::string value_of(std::string_view name) {
  const char* value = std::getenv(std::string(name).c_str());
  return value != nullptr ? value : "";
}

// MPICH's launcher names the launch only to its proxies: by where it listens, and by the group of processes.
std::string hydra_id(pid_t process) {
  for (const ProcessStatus& ancestor : ancestry_of(process)) {
    const std::string command = contents_or_empty("/proc/" + std::to_string(ancestor.pid) + "/cmdline");
    const std::vector<std::string_view> words = split(command, '\0');
    if (words.empty() || !contains(words.front(), "hydra_pmi_proxy")) continue;
    std::string id;
    for (size_t i = 1; i < words.size(); ++i) {
      if (words[i - 1] == "--control-port" || words[i - 1] == "--pgid") id += std::string(words[i]) + " ";
    }
    return contains(id, ":") ? id : value_of("I_MPI_HYDRA_UUID");
  }
  return "";
}

std::string id_of_launch(const Launcher& launcher, pid_t process) {
  const std::string_view rank = launcher.rank;
  if (rank == "PMI_RANK" && !value_of("MPI_LOCALRANKID").empty()) return hydra_id(process);
  std::string id;
  for (const std::string_view name : split(launcher.ids, ' ')) {
    if (const std::string value = value_of(name); !value.empty()) id += value + " ";
  }
  return id;
}

}  // namespace

std::optional<LaunchedProcess> find_launch(pid_t process) {
  for (const Launcher& launcher : kLaunchers) {
    const std::optional<uint64_t> rank = parse_unsigned(value_of(launcher.rank));
    const std::optional<uint64_t> size =
        launcher.size != nullptr ? parse_unsigned(value_of(launcher.size)) : std::nullopt;
    if (!rank || (launcher.size != nullptr && !size)) continue;
    const std::string id = id_of_launch(launcher, process);
    return LaunchedProcess{static_cast<uint32_t>(*rank), size, id.empty() ? "" : std::to_string(hash_of(id))};
  }
  return {};
}

// An srun inside that shell passes the variable on, but its tasks have no terminal.
bool is_in_interactive_step() {
  if (value_of("SLURM_PTY_PORT").empty() || !value_of("OMPI_COMM_WORLD_RANK").empty() ||
      !value_of("MPI_LOCALRANKID").empty())
    return false;
  const int terminal = open("/dev/tty", O_RDONLY | O_NOCTTY | O_CLOEXEC);
  return terminal >= 0 && close(terminal) == 0;
}

}  // namespace gpuprof
