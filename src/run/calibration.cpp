#include "run/calibration.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include "common/install.hpp"
#include "run/child.hpp"

namespace gpuprof::run {

std::optional<std::string> run_microbenchmarks(const std::string& device) {
  const File results = File::temporary(temporary_folder());
  const int status =
      run_child({library_folder_from_program() / "gpuprof" / "microbenchmarks", device}, results);
  if (WIFSIGNALED(status))
    throw std::runtime_error("the microbenchmarks were ended by signal " + std::to_string(WTERMSIG(status)));
  if (status != 0) return {};
  if (lseek(results.descriptor(), 0, SEEK_SET) < 0)
    throw std::system_error(errno, std::generic_category(), "cannot read the microbenchmarks' results");
  return read_to_end(results.descriptor());
}

}  // namespace gpuprof::run
