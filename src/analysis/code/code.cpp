#include "analysis/code/code.hpp"

#include <array>
#include <cmath>

#include "analysis/code/kinds.hpp"

namespace gpuprof::analysis::code {
namespace {

using profile::InstructionProfile;

constexpr uint64_t kInstructionBytes = 16;

// Processes run the same code, and their counts add up.
using CountsByOffset = std::map<uint64_t, InstructionProfile>;

void add(const InstructionProfile& counted, CountsByOffset& code) {
  const auto [entry, is_new] = code.try_emplace(counted.code.offset, counted);
  InstructionProfile& sum = entry->second;
  if (is_new || sum.code != counted.code) return;
  for (const auto count : {&InstructionProfile::executions, &InstructionProfile::thread_executions, &InstructionProfile::sectors,
                           &InstructionProfile::ideal_sectors, &InstructionProfile::wavefronts, &InstructionProfile::ideal_wavefronts})
    sum.*count += counted.*count;
}

Step step_of(const InstructionProfile& counted, const events::SourceLine& source, double warps) {
  const bool is_global = counted.sectors > 0;
  const auto each = [&](double count) { return std::isfinite(count) && count > 0 ? count / counted.executions : 0; };
  return {.instruction = decode(counted.code),
          .source = source,
          .routine = counted.routine,
          .executions = counted.executions / warps,
          .active_threads = each(counted.thread_executions),
          .passes = each(is_global ? counted.sectors : counted.wavefronts),
          .ideal_passes = each(is_global ? std::min(counted.sectors, counted.ideal_sectors) : std::min(counted.wavefronts, counted.ideal_wavefronts))};
}

// Branches are not counted by their outcome, so a loop's entries follow from the counts on either side of it.
std::optional<Loop> loop_ending_at(const std::vector<Step>& steps, size_t last) {
  constexpr double kMinTrips = 1.2;
  const Instruction& branch = steps[last].instruction;
  if (!branch.target || branch.is_call() || *branch.target > branch.bits.offset) return {};
  const size_t first = std::ranges::lower_bound(steps, *branch.target, {}, [](const Step& step) { return step.instruction.bits.offset; }) - steps.begin();
  if (steps[first].instruction.bits.offset != *branch.target) return {};
  const double iterations = steps[first].executions;
  double entries = first > 0 ? steps[first - 1].executions : 1;
  if (last + 1 < steps.size() && steps[last + 1].instruction.bits.offset == branch.bits.offset + kInstructionBytes)
    entries = std::min(entries, steps[last + 1].executions);
  entries = std::max(entries, iterations - steps[last].executions);
  return iterations >= kMinTrips * entries ? std::optional(Loop{first, last, entries, iterations}) : std::nullopt;
}

std::vector<Loop> loops_of(const std::vector<Step>& steps) {
  std::vector<Loop> found;
  for (size_t last = steps.size(); last-- > 0;) {
    if (const std::optional<Loop> loop = loop_ending_at(steps, last)) found.push_back(*loop);
  }
  std::ranges::stable_sort(found, {}, &Loop::first);
  std::vector<Loop> loops;
  std::vector<Loop> open;
  for (const Loop& loop : found) {
    while (!open.empty() && open.back().last < loop.first) open.pop_back();
    if (!open.empty() && (loop.first == open.back().first || loop.last > open.back().last)) continue;
    loops.push_back(open.emplace_back(loop));
  }
  return loops;
}

}  // namespace

std::string_view name_of(Kind kind) {
  constexpr std::array<std::string_view, 13> kNames = {
      "floating-point arithmetic", "costly maths", "integer division", "conversions", "index arithmetic", "other integer work",
      "moves and selections", "global memory", "shared memory and shuffles", "local memory",
      "accesses that a register would save", "branches and barriers", "other"};
  return kNames.at(static_cast<size_t>(kind));
}

const Loop* Code::innermost_loop(size_t step) const {
  const auto found = std::find_if(loops.rbegin(), loops.rend(), [&](const Loop& loop) { return loop.holds(step); });
  return found != loops.rend() ? &*found : nullptr;
}

std::map<std::string, Code> code_of_kernels(const profile::Profile& run) {
  std::map<std::string, CountsByOffset> counted;
  for (const InstructionProfile& instruction : run.instructions) {
    if (std::isfinite(instruction.executions) && instruction.executions >= 1)
      add(instruction, counted[run.regions[run.lines[instruction.line].kernel].name]);
  }
  std::map<std::string, Code> kernels;
  for (const auto& [name, instructions] : counted) {
    // Each warp executes the first once.
    if (!instructions.contains(0)) continue;
    Code& code = kernels[name];
    for (const auto& [offset, instruction] : instructions)
      code.steps.push_back(step_of(instruction, run.lines[instruction.line].source, instructions.at(0).executions));
    code.loops = loops_of(code.steps);
    label_kinds(code);
  }
  return kernels;
}

Code with_executions(Code code, double executions) {
  const auto repeats = [](double count) { return std::max(0.0, count - 1); };
  double once = 0;
  double repeated = 0;
  for (const Step& step : code.steps) once += step.executions - repeats(step.executions), repeated += repeats(step.executions);
  const bool loops_suffice = repeated > 0 && executions >= once;
  const auto scale = [&](double& count) {
    count = loops_suffice ? count + repeats(count) * ((executions - once) / repeated - 1) : count * executions / (once + repeated);
  };
  for (Step& step : code.steps) scale(step.executions);
  for (Loop& loop : code.loops) scale(loop.entries), scale(loop.iterations);
  return code;
}

}  // namespace gpuprof::analysis::code
