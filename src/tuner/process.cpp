#include "tuner/process.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>

#include "common/launch.hpp"
#include "tune/files.hpp"

namespace gpuprof::tuner {

const tune::Task* task() {
  static const char* const kPath = std::getenv(tune::Task::kVariable);
  static const tune::Task* const kTask =
      kPath != nullptr ? new auto(tune::parsed<tune::Task>(contents_or_empty(kPath))) : nullptr;
  return kTask;
}

std::string name_of_process() {
  const std::optional<LaunchedProcess> launch = find_launch(getpid());
  return program_invocation_short_name + (launch ? ", rank " + std::to_string(launch->rank) : "");
}

void write_own_file(const char* prefix, std::string_view text) {
  tune::write_whole(std::filesystem::path(task()->folder) / (prefix + std::to_string(getpid())), text);
}

void show_progress(const std::string& line) {
  const std::string text = line + "\n";
  File(std::filesystem::path(task()->folder) / tune::Task::kProgress, O_WRONLY | O_CREAT | O_APPEND)
      .append(std::as_bytes(std::span(text)));
}

}  // namespace gpuprof::tuner
