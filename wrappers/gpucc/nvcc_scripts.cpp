#include "gpucc/nvcc_scripts.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cstdlib>
#include <system_error>

#include "common/file.hpp"
#include "gpucc/nvcc_steps.hpp"
#include "gpucc/process.hpp"

namespace gpuprof::gpucc {
namespace {

// gpucc's options, and then the real nvcc.
constexpr const char* kWordsVariable = "GPUCC_SCRIPT_WORDS";
constexpr const char* kRootVariable = "GPUCC_SCRIPT_CUDA_ROOT";
// A file to which gpucc writes once it has been found.
constexpr const char* kReceiptVariable = "GPUCC_SCRIPT_RECEIPT";

void set_variable(const char* name, const std::string& value) {
  if ((value.empty() ? unsetenv(name) : setenv(name, value.c_str(), 1)) != 0)
    throw std::system_error(errno, std::generic_category(), "setenv");
}

}  // namespace

bool run_nvcc_script(const Words& command, const Words& options, const Installation& installation) {
  const std::filesystem::path stand_in = installation.part("bin/nvcc");
  const std::string root = variable("CUDA_ROOT");
  const File receipt = File::temporary(temporary_folder());
  Words words = options;
  words.push_back(root.empty() ? "nvcc" : root + "/bin/nvcc");
  set_variable(kWordsVariable, response_file_of(words));
  set_variable(kRootVariable, root);
  set_variable(kReceiptVariable,
               "/proc/" + std::to_string(getpid()) + "/fd/" + std::to_string(receipt.descriptor()));
  set_variable(kProgramVariable, std::filesystem::read_symlink("/proc/self/exe"));
  set_variable(kRealPathVariable, variable("PATH"));
  set_variable("PATH", stand_in.parent_path().string() + ":" + variable("PATH"));
  if (!root.empty()) set_variable("CUDA_ROOT", stand_in.parent_path().parent_path());
  run_or_end_alike(command);
  return receipt.size() > 0;
}

Words words_from_nvcc_script(const Words& arguments) {
  File(variable(kReceiptVariable), O_WRONLY).append(object_bytes('!'));
  set_variable(kStepVariable, "");
  set_variable("PATH", variable(kRealPathVariable));
  set_variable("CUDA_ROOT", variable(kRootVariable));
  Words words = words_of(variable(kWordsVariable));
  append(words, arguments);
  return words;
}

}  // namespace gpuprof::gpucc
