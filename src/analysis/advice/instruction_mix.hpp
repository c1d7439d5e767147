// Where a kernel's instructions go.
#pragma once

#include <functional>

#include "analysis/kernels/measured.hpp"

namespace gpuprof::analysis::advice {

struct InstructionShare {
  // Of a kind or a routine. For a line it is that of its commonest kind, if the code is known.
  std::string name{};
  // The line that has the most of them.
  events::SourceLine source{};
  double share = 0;
};

// In each the greatest share comes first.
struct InstructionMix {
  std::vector<InstructionShare> kinds{};
  std::vector<InstructionShare> routines{};
  std::vector<InstructionShare> lines{};
};

// Probes and samples give only lines.
InstructionMix instruction_mix(const MeasuredKernel& kernel);

// Of the steps that `name_of` gives a name, by that name.
std::vector<InstructionShare> shares_by(const code::Code& code,
                                        const std::function<std::string(const code::Step&)>& name_of);

}  // namespace gpuprof::analysis::advice
