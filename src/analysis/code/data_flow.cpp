#include "analysis/code/data_flow.hpp"

#include <array>

namespace gpuprof::analysis::code {

DataFlow data_flow_of(const Code& code) {
  DataFlow flow(code.steps.size());
  std::array<size_t, kZeroRegister + 1> writers{};
  writers.fill(kNoStep);
  for (size_t i = 0; i < code.steps.size(); ++i) {
    const Instruction& instruction = code.steps[i].instruction;
    for (const uint8_t source : instruction.sources) flow[i].push_back({writers.at(source)});
    const auto [first, count] = instruction.result;
    for (size_t written = first; written < std::min<size_t>(first + count, kZeroRegister); ++written) writers.at(written) = i;
    if (!instruction.target) continue;
    const auto loop = std::ranges::find(code.loops, i, &Loop::last);
    if (loop == code.loops.end()) continue;
    for (size_t reader = loop->first; reader <= i; ++reader) {
      for (size_t source = 0; source < flow[reader].size(); ++source) {
        Writers& found = flow[reader][source];
        const size_t last = writers.at(code.steps[reader].instruction.sources[source]);
        if (!loop->holds(found.earlier) && found.carried == kNoStep && loop->holds(last)) found.carried = last;
      }
    }
  }
  return flow;
}

}  // namespace gpuprof::analysis::code
