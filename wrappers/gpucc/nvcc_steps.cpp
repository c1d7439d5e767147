#include "gpucc/nvcc_steps.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "common/demangle.hpp"
#include "common/file.hpp"
#include "gpucc/process.hpp"
#include "gpucc/self_counting.hpp"
#include "gpucc/tuned_kernels.hpp"
#include "probes/ptx/assembler_report.hpp"
#include "probes/ptx/counting_twins.hpp"

namespace gpuprof::gpucc {
namespace {

bool has_word(const Words& words, std::string_view list) {
  return std::ranges::any_of(words, [&](const std::string& word) { return listed(list, word); });
}

// Another of nvcc's threads may be reading the file.
void replace_ptx(const std::string& path, const std::string& text) {
  const std::string next = path + "." + std::to_string(getpid());
  File(next, O_WRONLY | O_CREAT | O_TRUNC).append(std::as_bytes(std::span(text)));
  std::filesystem::rename(next, path);
}

// Returns its text. `verb` is what its kernels will not do to themselves.
std::string take_refusals(ptx::Twinned twinned, const std::string& verb, Words& notices) {
  for (const auto& [kernel, reason] : twinned.refusals)
    notices.push_back(demangled(kernel) + " will not " + verb + " itself: " + reason);
  return std::move(twinned.text);
}

std::string first_error_in(std::string_view output) {
  for (const std::string_view line : split(output, '\n')) {
    if (contains_any(line, {"error", "fatal"}))
      return " (" + std::string(trimmed(line.substr(line.find(':') + 1))) + ")";
  }
  return "";
}

Words run_cicc(const Words& command) {
  run_or_end_alike(command);
  const auto option = std::ranges::find(command, "-o");
  std::error_code error;
  if (command.end() - option < 2 || !std::filesystem::is_regular_file(option[1], error)) return {};
  const std::string text = contents_or_empty(option[1]);
  // It writes other formats too.
  if (!text.starts_with("//")) return {};
  const bool is_for_linker = has_word(command, "-olto");
  const std::string why_not = "link-time optimisation does not start from PTX";
  Words notices;
  std::string twinned = text;
  if (const std::string detail = variable(kDetailVariable); !detail.empty()) {
    const ptx::Twinned timed =
        ptx::add_twins(text, detail == "blocks" ? ptx::Detail::blocks : ptx::Detail::kernels);
    twinned = take_refusals(is_for_linker ? ptx::remove_twins(timed.text, why_not) : timed, "time", notices);
  }
  if (!variable(kCountsVariable).empty()) {
    const ptx::Twinned counted = counting_twins_after(command, option[1], text);
    twinned += take_refusals(is_for_linker ? ptx::remove_counting_twins(counted.text, why_not) : counted,
                             "count", notices);
  }
  if (!variable(kTuningVariable).empty() && is_for_linker)
    notices.push_back("no kernel is tuned: " + why_not);
  if (!variable(kTuningVariable).empty() && !is_for_linker) twinned += winners_after(command, text, notices);
  replace_ptx(option[1], twinned);
  return notices;
}

Words run_ptxas(const Words& command) {
  const bool is_verbose = has_word(command, "-v --verbose");
  Words asking = command;
  if (!is_verbose) asking.emplace_back("--verbose");
  int status = 0;
  const std::string output = output_of(asking, &status);
  const auto input =
      std::ranges::find_if(command, [](const std::string& word) { return word.ends_with(".ptx"); });
  if (status == 0) {
    std::fputs(ptx::without_our_lines(output, is_verbose).c_str(), stderr);
    if (input != command.end()) keep_occupancy(command, *input, output);
    return ptx::costs_of_twins(output);
  }
  // If it fails without the twins too, the fault is the program's, and ptxas tells the user of it.
  Words notices;
  if (input != command.end()) {
    const std::string why = "ptxas refuses its file with probes";
    const std::string text = contents_or_empty(*input);
    std::string plain =
        take_refusals(ptx::remove_counting_twins(text, why + first_error_in(output)), "count", notices);
    plain = take_refusals(ptx::remove_twins(plain, why), "time", notices);
    if (plain != text) replace_ptx(*input, plain);
  }
  run_or_end_alike(command);
  return notices;
}

}  // namespace

std::string value_of(const Words& command, std::string_view option) {
  const auto found = std::ranges::find(command, option);
  return command.end() - found >= 2 ? found[1] : "";
}

// Before the program's own constructors, which may start CUDA. The function is weak for a link without
// gpuprof.
void announce_to_runtime(const Words& cicc, std::string_view function, std::string_view text,
                         std::string_view name) {
  const std::string stub = value_of(cicc, "--stub_file_name");
  if (std::error_code error; !std::filesystem::is_regular_file(stub, error)) return;
  std::string literal;
  for (const char letter : text) literal += fmt::format("\\{:03o}", static_cast<unsigned char>(letter));
  const std::string code = fmt::format(R"(
extern "C" void {0}(const char*) __attribute__((weak, visibility("default")));
__attribute__((constructor(102), no_instrument_function)) static void gpuprof_announce_{2}(void) {{
  if ({0}) {0}("{1}");
}}
)",
                                       function, literal, name);
  File(stub, O_WRONLY | O_APPEND).append(std::as_bytes(std::span(code)));
}

Words run_nvcc_step(const std::string& step, const Words& arguments) {
  if (unsetenv(kStepVariable) != 0 || setenv("PATH", variable(kRealPathVariable).c_str(), 1) != 0)
    throw std::system_error(errno, std::generic_category(), "setenv");
  Words command = {step};
  append(command, arguments);
  return step == "cicc" ? run_cicc(command) : run_ptxas(command);
}

}  // namespace gpuprof::gpucc
