#include "gpucc/nvcc_steps.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "common/demangle.hpp"
#include "common/file.hpp"
#include "gpucc/process.hpp"
#include "probes/ptx/assembler_report.hpp"
#include "probes/ptx/twins.hpp"

namespace gpuprof::gpucc {
namespace {

bool has_word(const Words& words, std::string_view list) {
  return std::ranges::any_of(words, [&](const std::string& word) { return listed(list, word); });
}

// Another of nvcc's threads may be reading the file.
Words replace_ptx(const std::string& path, const ptx::Twinned& twinned) {
  const std::string next = path + "." + std::to_string(getpid());
  File(next, O_WRONLY | O_CREAT | O_TRUNC).append(std::as_bytes(std::span(twinned.text)));
  std::filesystem::rename(next, path);
  Words notices;
  for (const auto& [kernel, reason] : twinned.refusals)
    notices.push_back(demangled(kernel) + " will not time itself: " + reason);
  return notices;
}

Words run_cicc(const Words& command) {
  run_or_end_alike(command);
  const auto option = std::ranges::find(command, "-o");
  std::error_code error;
  if (command.end() - option < 2 || !std::filesystem::is_regular_file(option[1], error)) return {};
  const std::string text = contents_or_empty(option[1]);
  // It writes other formats too.
  if (!text.starts_with("//")) return {};
  const auto detail = variable(kDetailVariable) == "blocks" ? ptx::Detail::blocks : ptx::Detail::kernels;
  return replace_ptx(option[1], has_word(command, "-olto")
                                    ? ptx::remove_twins(ptx::add_twins(text, detail).text,
                                                        "link-time optimisation does not start from PTX")
                                    : ptx::add_twins(text, detail));
}

Words run_ptxas(const Words& command) {
  const bool is_verbose = has_word(command, "-v --verbose");
  Words asking = command;
  if (!is_verbose) asking.emplace_back("--verbose");
  int status = 0;
  const std::string output = output_of(asking, &status);
  if (status == 0) {
    std::fputs(ptx::without_our_lines(output, is_verbose).c_str(), stderr);
    return ptx::costs_of_twins(output);
  }
  // If it fails without the twins too, the fault is the program's, and ptxas tells the user of it.
  Words notices;
  const auto input =
      std::ranges::find_if(command, [](const std::string& word) { return word.ends_with(".ptx"); });
  if (input != command.end()) {
    const ptx::Twinned plain =
        ptx::remove_twins(contents_or_empty(*input), "ptxas refuses its file with probes");
    if (!plain.refusals.empty()) notices = replace_ptx(*input, plain);
  }
  run_or_end_alike(command);
  return notices;
}

}  // namespace

Words run_nvcc_step(const std::string& step, const Words& arguments) {
  if (unsetenv(kStepVariable) != 0 || setenv("PATH", variable(kRealPathVariable).c_str(), 1) != 0)
    throw std::system_error(errno, std::generic_category(), "setenv");
  Words command = {step};
  append(command, arguments);
  return step == "cicc" ? run_cicc(command) : run_ptxas(command);
}

}  // namespace gpuprof::gpucc
