#include "cli/machines.hpp"

#include <cctype>
#include <cstdlib>

#include "analysis/model/machine_file.hpp"
#include "analysis/runs.hpp"
#include "common/install.hpp"
#include "common/text.hpp"
#include "events/gpu_work.hpp"

namespace gpuprof::cli {
namespace {

// The name may come from anybody's trace, and must not lead out of the folder.
std::filesystem::path machine_file_under(const std::filesystem::path& folder, const std::string& gpu_name) {
  constexpr size_t kLongestName = 100;
  std::string name = lower_case(gpu_name.substr(0, kLongestName));
  std::ranges::replace_if(
      name, [](unsigned char letter) { return std::isalnum(letter) == 0; }, '-');
  return folder / "gpuprof" / "machines" / (name + ".json");
}

}  // namespace

Option machine_option() {
  return {"--machine", "FILE", "From gpuprof calibrate; by default the one saved for the run's GPU"};
}

std::filesystem::path own_machine_file(const std::string& gpu_name) {
  for (const auto& [variable, below] : {std::pair("XDG_DATA_HOME", ""), {"HOME", ".local/share"}}) {
    if (const char* folder = std::getenv(variable); folder != nullptr && folder[0] == '/')
      return machine_file_under(std::filesystem::path(folder) / below, gpu_name);
  }
  return {};
}

std::optional<events::Machine> machine_of(const Arguments& arguments,
                                          std::span<const profile::Profile> runs) {
  if (arguments.has("--machine")) return analysis::model::load_machine(arguments.get("--machine"));
  const std::string name = analysis::metadata_of(analysis::run_with_times(runs), events::kGpuName);
  if (name.empty()) return {};
  for (const auto& file : {own_machine_file(name), machine_file_under(library_folder_from_program(), name)}) {
    if (std::error_code error; std::filesystem::exists(file, error))
      return analysis::model::load_machine(file);
  }
  return {};
}

}  // namespace gpuprof::cli
