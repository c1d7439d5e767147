#include "gpucc/tuned_kernels.hpp"

#include <algorithm>

#include "common/demangle.hpp"
#include "common/text.hpp"
#include "gpucc/nvcc_steps.hpp"
#include "gpucc/process.hpp"
#include "tune/files.hpp"
#include "tune/variants/rewrite.hpp"

namespace gpuprof::gpucc {

Words tuned_macros(const std::string& file) {
  Words macros;
  if (!file.empty()) {
    for (const auto& [name, value] : tune::read_tuning(file).parameters)
      macros.push_back("-D" + name + "=" + value);
  }
  const std::string searched = variable("GPUCC_MACROS");
  return searched.empty() ? macros : words_of(searched);
}

bool has_tuned_kernels(const std::string& file) {
  return !file.empty() && std::ranges::any_of(tune::read_tuning(file).kernels,
                                              [](const auto& kernel) { return kernel.winner.has_value(); });
}

std::string winners_after(const Words& cicc, std::string_view text, Words& notices) {
  const ptx::Module module(text);
  const auto stem_of = [](std::string_view symbol) {
    const std::string name = demangled(std::string(symbol));
    return name.substr(0, name.rfind('('));
  };
  std::string twins;
  for (const tune::Tuning tuning = tune::read_tuning(variable(kTuningVariable));
       const tune::KernelResult& result : tuning.kernels) {
    if (!result.winner) continue;
    const tune::TunedKernel& winner = *result.winner;
    try {
      if (module.definition_of(winner.symbol) == nullptr) {
        const auto is_namesake = [&](const ptx::Function& each) {
          return each.is_kernel && stem_of(each.name) == stem_of(winner.symbol);
        };
        if (std::ranges::any_of(module.functions(), is_namesake))
          throw std::runtime_error("its parameters or its file have changed");
        continue;
      }
      // A build may have several targets, and keeps the host code of only one.
      announce_to_runtime(cicc, "gpuprof_note_winner", tune::json_of(winner), winner.twin_name());
      if (module.target() != winner.target &&
          contains(variable(kTargetsVariable), "compute_" + std::to_string(winner.target)))
        continue;
      if (module.target() != winner.target)
        throw std::runtime_error("it was tuned in a build for sm_" + std::to_string(winner.target));
      const tune::KernelCode code(module, text, winner.symbol);
      if (code.hash() != winner.code) throw std::runtime_error("its code has changed");
      twins += "\n" + tune::variant_text(code, winner) + "\n";
    } catch (const std::runtime_error& error) {
      notices.push_back("the tuning of " + result.name + " is stale, and is ignored: " + error.what() +
                        "; run gpuprof tune again");
    }
  }
  return twins;
}

}  // namespace gpuprof::gpucc
