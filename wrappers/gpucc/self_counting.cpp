#include "gpucc/self_counting.hpp"

#include <fcntl.h>

#include <algorithm>

#include "common/file.hpp"
#include "gpucc/nvcc_steps.hpp"
#include "gpucc/process.hpp"
#include "probes/ptx/assembler_report.hpp"
#include "probes/ptx/counting_twins.hpp"

namespace gpuprof::gpucc {
namespace {

ptx::UserCode compile_probe(Words command, const std::string& target, const std::string& output) {
  const std::string source = command.back();
  append(command, {"-arch=" + target, "-o", output});
  run_or_end_alike(command);
  const std::string text = contents_or_empty(output);
  std::filesystem::remove(output);
  try {
    return ptx::UserCode(text);
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(source + " cannot be a probe: " + error.what());
  }
}

}  // namespace

ptx::Twinned counting_twins_after(const Words& cicc, const std::string& path, std::string_view text) {
  std::optional<ptx::UserCode> user;
  if (const Words command = words_of(variable(kProbeVariable)); !command.empty())
    user = compile_probe(command, value_of(cicc, "-arch"), path + ".probe.ptx");
  announce_to_runtime(cicc, events::kNoteCountingTwins,
                      events::text_of(user ? user->results() : std::vector<events::ProbeResult>()), "twins");
  return ptx::counting_twins(text, {variable(kCountsVariable) == "addresses", user ? &*user : nullptr});
}

void keep_occupancy(const Words& ptxas, const std::string& path, std::string_view report) {
  const auto limits = ptx::register_limits(report);
  const std::string output = value_of(ptxas, "-o");
  if (limits.empty() || !std::filesystem::is_regular_file(output)) return;
  const bool is_relocatable =
      std::ranges::any_of(ptxas, [](const std::string& word) { return listed("-c --compile-only", word); });
  // Other targets share the file, and have other limits.
  const std::string limited = output + ".ptx";
  const std::string text = ptx::limit_registers(contents_or_empty(path), limits, is_relocatable);
  File(limited, O_WRONLY | O_CREAT | O_TRUNC).append(std::as_bytes(std::span(text)));
  Words command = ptxas;
  std::ranges::replace(command, path, limited);
  // The kernels have passed these checks, and the twins are meant to spill.
  std::erase_if(command, [](const std::string& word) { return listed("-Werror --warning-as-error", word); });
  int status = 0;
  output_of(command, &status);
  std::filesystem::remove(limited);
  if (status == 0) return;
  if (const std::string said = output_of(ptxas, &status); status != 0) throw std::runtime_error(said);
}

}  // namespace gpuprof::gpucc
