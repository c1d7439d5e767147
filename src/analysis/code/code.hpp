// A kernel's machine code, with how often each instruction ran and what it is for.
#pragma once

#include <span>

#include "analysis/code/instruction.hpp"
#include "profile/profile.hpp"

namespace gpuprof::analysis::code {

// What the program's author would say that an instruction is for.
enum class Kind : uint8_t {
  arithmetic,
  costly_maths,
  integer_division,
  conversion,
  index_arithmetic,
  integer,
  move,
  global_access,
  shared_access,
  local_access,
  redundant_access,
  control,
  other
};

std::string_view name_of(Kind kind);

struct Step {
  Instruction instruction{};
  events::SourceLine source{};
  Kind kind = Kind::other;
  // The library's routine that it is part of, or "".
  std::string routine{};
  bool is_of_double_routine = false;
  // By the mean warp.
  double executions = 0;
  // These are of one execution. A pass is a sector of global memory or a wavefront of shared memory.
  double active_threads = 0;
  double passes = 0;
  double ideal_passes = 0;
  // The share of it that the usual remedy for its kind removes.
  double avoidable = 0;
  // The share of it that a change has left.
  double kept = 1;

  Operation operation() const { return instruction.operation; }
};

// Of the mean warp. The first two are indexes of steps.
struct Loop {
  size_t first;
  size_t last;
  double entries;
  double iterations;

  bool holds(size_t step) const { return step >= first && step <= last; }
};

struct Code {
  // Those that ran, by their addresses.
  std::vector<Step> steps;
  // They nest, and each comes before those inside it.
  std::vector<Loop> loops;

  // Null outside every loop.
  const Loop* innermost_loop(size_t step) const;
  template <class Weight>
  double sum(Weight weight) const {
    double all = 0;
    for (const Step& step : steps) all += step.executions * step.kept * weight(step);
    return all;
  }
  double executions() const {
    return sum([](const Step&) { return 1; });
  }
  bool has(Operation operation) const { return std::ranges::count(steps, operation, &Step::operation) > 0; }
};

// By kernel, of those whose instructions the run counted.
std::map<std::string, Code> code_of_kernels(const profile::Profile& run);

// The same code with its loops lengthened or shortened, so that a warp executes this many instructions.
Code with_executions(Code code, double executions);

}  // namespace gpuprof::analysis::code
