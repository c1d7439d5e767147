// Rules on the instructions that a kernel executes.

#include <utility>

#include "analysis/advice/rules.hpp"
#include "analysis/model/changes.hpp"
#include "common/text.hpp"

namespace gpuprof::analysis::advice {
namespace {

using Fault = std::optional<KernelFault>;
using code::Kind;
using code::Operation;
using code::Step;
using model::Work;

double share_of_code(const code::Code& code, Kind kind) {
  return code.sum([&](const Step& step) { return step.kind == kind ? 1 : 0; }) / code.executions();
}

events::SourceLine line_of(const Kernel& kernel, Kind kind) {
  return kernel.heaviest_line([&](const Step& step) { return step.kind == kind ? 1 : 0; });
}

// Such as "pow 41%, division of doubles 12%".
std::string routines_of(const code::Code& code, Kind kind) {
  constexpr size_t kMaxNamed = 4;
  constexpr double kMinShare = 0.01;
  std::vector<std::string> parts;
  for (const InstructionShare& routine :
       shares_by(code, [&](const Step& step) { return step.kind == kind ? step.routine : ""; })) {
    if (parts.empty() || (parts.size() < kMaxNamed && routine.share >= kMinShare))
      parts.push_back(routine.name + " " + percent(routine.share));
  }
  return joined(parts, ", ");
}

auto remove_avoidable(Kind kind) {
  return [kind](Work& work) {
    model::remove_instructions(work,
                               [&](const Step& step) { return step.kind == kind ? step.avoidable : 0; });
  };
}

Fault divergence(const Kernel& kernel) {
  constexpr double kMaxActive = 0.75;
  std::optional<double> active = kernel.line_totals().activity_factor();
  if (!active) active = kernel.share(kWarpEfficiency);
  // Lanes that the block never fills are another rule's.
  const double lanes = model::kLanes * kernel.filled_lanes();
  if (!active || model::kLanes * *active > kMaxActive * lanes) return {};
  const double share = model::kLanes * *active / lanes;
  return KernelFault{
      fmt::format("An instruction has {:.1f} of 32 threads active on average.", *active * model::kLanes),
      "Let a warp's threads take the same path: branch on the warp's index, sort the work by kind, or give a "
      "whole warp to each item of uneven length.",
      [share, lanes](Work& work) {
        if (work.code.steps.empty()) model::scale_instructions(work, share);
        model::remove_instructions(work, [&](const Step& step) {
          const bool moves_data = step.kind == Kind::global_access || step.kind == Kind::redundant_access;
          return moves_data ? 0 : std::max(0.0, 1 - step.active_threads / lanes);
        });
      },
      kernel.worst_line(LineFault::Kind::divergence),
      true,
      kernel.work ? 0 : 1 - share};
}

// Conversions to and from doubles take the special function pipe, and may cost more than the arithmetic.
Fault mixed_precision(const Kernel& kernel) {
  // With fewer, double precision is what the kernel is meant to use.
  constexpr double kMinSingleShare = 0.25;
  constexpr double kMinDoubleShare = 0.01;
  constexpr double kMinConversions = 0.1;
  if (!kernel.work || kernel.work->fp64_instructions == 0) return {};
  const double singles = kernel.count(kFlopsFp32).value_or(0);
  const double doubles = kernel.count(kFlopsFp64).value_or(0);
  const auto converts = [](const Step& step) { return step.instruction.converts_doubles() ? 1 : 0; };
  const code::Code* code = kernel.code();
  // Values that come and go as floats give it away, however much is done in between.
  const auto is_mixed = [&] {
    const auto moves = [&](size_t bytes) {
      return code->sum([&](const Step& step) {
        return step.kind == Kind::global_access && step.instruction.bytes == bytes ? 1 : 0;
      });
    };
    const double conversions = code->sum(converts);
    return conversions >= kMinConversions * code->sum([](const Step& step) {
      return step.operation() == Operation::fp64 ? 1 : 0;
    }) || (conversions >= 1 && moves(sizeof(double)) == 0);
  };
  if (code != nullptr
          ? !is_mixed()
          : doubles <= kMinDoubleShare * singles || singles < kMinSingleShare * (singles + doubles))
    return {};
  return KernelFault{
      code != nullptr ? fmt::format("It computes {} of its flops in double precision, and converts from and "
                                    "to floats for that {:.0f} times in each warp.",
                                    percent(model::share_of(doubles, singles + doubles)), code->sum(converts))
                      : fmt::format("It computes in double precision, though {} of its flops are single.",
                                    percent(singles / (singles + doubles))),
      "If doubles are not meant, write 0.5f for 0.5, and call sqrtf or powf for sqrt or pow.",
      [converts](Work& work) {
        if (work.code.steps.empty()) {
          const double conversions = std::min(work.special_instructions, 2 * work.fp64_instructions);
          work.special_instructions -= conversions;
          work.instructions = std::max(work.warps(), work.instructions - conversions);
        }
        // A routine for floats is about a third as long.
        model::remove_instructions(
            work, [&](const Step& step) { return step.is_of_double_routine ? 2.0 / 3 : converts(step); });
        work.fp32_instructions += std::exchange(work.fp64_instructions, 0);
      },
      code != nullptr ? kernel.heaviest_line(converts)
                      : kernel.most_stalled_line({"math_pipe_throttle", "mio_throttle"})};
}

Fault slow_functions(const Kernel& kernel) {
  constexpr double kMinShare = 0.1;
  constexpr double kMinLoad = 0.7;
  constexpr const char* kChange =
      "Compute what repeats only once, multiply by a reciprocal, and write x * x for a power. For floats, "
      "use intrinsics such as "
      "__expf, __fdividef and rsqrtf, or --use_fast_math, if their accuracy will do.";
  const code::Code* code = kernel.code();
  if (code != nullptr && share_of_code(*code, Kind::costly_maths) >= kMinShare)
    return KernelFault{fmt::format("{} of its instructions go to costly maths: {}.",
                                   percent(share_of_code(*code, Kind::costly_maths)),
                                   routines_of(*code, Kind::costly_maths)),
                       kChange, remove_avoidable(Kind::costly_maths), line_of(kernel, Kind::costly_maths),
                       // Doubles have no intrinsics.
                       code->sum([](const Step& step) { return step.is_of_double_routine ? 2 : 0; }) >
                           share_of_code(*code, Kind::costly_maths) * code->executions()};
  const auto is_special = [](const Step& step) {
    return step.operation() == Operation::special && step.kind == Kind::arithmetic ? 1 : 0;
  };
  const double load = kernel.load_on({"special functions"});
  if (load < kMinLoad || (code == nullptr && mixed_precision(kernel))) return {};
  return KernelFault{fmt::format("The pipe for divisions, roots, transcendentals and conversions is {} busy.",
                                 percent(kernel.utilisation(Unit::special).value_or(load))),
                     "Use it less: compute what repeats only once, take a sine or a power from the last one "
                     "by a recurrence, and multiply by a reciprocal.",
                     [is_special](Work& work) {
                       if (work.code.steps.empty())
                         work.fp32_instructions += std::exchange(work.special_instructions, 0);
                       const double before = work.instructions;
                       model::remove_instructions(work, is_special);
                       work.fp32_instructions += before - std::exchange(work.instructions, before);
                     },
                     code != nullptr ? kernel.heaviest_line(is_special)
                                     : kernel.most_stalled_line({"math_pipe_throttle", "mio_throttle"}),
                     true};
}

Fault integer_division(const Kernel& kernel) {
  constexpr double kMinShare = 0.05;
  const code::Code* code = kernel.code();
  if (code == nullptr || share_of_code(*code, Kind::integer_division) < kMinShare) return {};
  const std::string routines = routines_of(*code, Kind::integer_division);
  return KernelFault{
      fmt::format("{} of its instructions go to / and % by a value that is not known when compiling: {}.",
                  percent(share_of_code(*code, Kind::integer_division)), routines),
      std::string("Make the divisor a constant or a template argument, use a shift and a mask for a power of "
                  "two, or take the indexes from a grid of "
                  "several dimensions.") +
          (contains(routines, "64-bit") ? " Divide in 32 bits if the values fit." : ""),
      remove_avoidable(Kind::integer_division), line_of(kernel, Kind::integer_division)};
}

Fault conversions(const Kernel& kernel) {
  constexpr double kMinLoad = 0.5;
  const code::Code* code = kernel.code();
  if (code == nullptr || share_of_code(*code, Kind::conversion) == 0 ||
      kernel.load_on({"special functions"}) < kMinLoad || mixed_precision(kernel))
    return {};
  return KernelFault{
      fmt::format(
          "{} of its instructions convert or round, which is up to eight times as slow as an addition.",
          percent(share_of_code(*code, Kind::conversion))),
      "Keep each value in one type: convert before the loop, and count in a float beside the integer index.",
      [](Work& work) {
        model::remove_instructions(work,
                                   [](const Step& step) { return step.kind == Kind::conversion ? 1 : 0; });
      },
      line_of(kernel, Kind::conversion), true};
}

Fault index_arithmetic(const Kernel& kernel) {
  constexpr double kMinShare = 0.3;
  const code::Code* code = kernel.code();
  if (code == nullptr || share_of_code(*code, Kind::index_arithmetic) < kMinShare) return {};
  return KernelFault{fmt::format("{} of its instructions compute addresses and test indexes.",
                                 percent(share_of_code(*code, Kind::index_arithmetic))),
                     "Step a pointer through the loop, make strides and sizes constants, use 32-bit indexes, "
                     "and keep tests of the edges out of the inner loop. "
                     "The gain is that of half as many.",
                     [](Work& work) {
                       model::remove_instructions(work, [](const Step& step) {
                         return step.kind == Kind::index_arithmetic ? 0.5 : 0;
                       });
                     },
                     line_of(kernel, Kind::index_arithmetic)};
}

// With the code, the rules above say more.
Fault instruction_bound(const Kernel& kernel) {
  constexpr double kMinLoad = 0.8;
  if (kernel.code() != nullptr || !kernel.work || kernel.load_on_pipes() < kMinLoad || mixed_precision(kernel) || slow_functions(kernel)) return {};
  const Work& work = *kernel.work;
  const auto share = [&](double count) { return percent(std::min(1.0, count / work.instructions)); };
  const InstructionMix mix = instruction_mix(kernel.measured);
  return KernelFault{
      fmt::format("Its limit is its {:.0f} instructions for each warp. Of those, {} are for the FP32 pipes, "
                  "{} FP64, {} integer, {} special functions, and {} loads and stores.",
                  work.instructions / work.warps(), share(work.fp32_instructions),
                  share(work.fp64_instructions), share(work.integer_instructions),
                  share(work.special_instructions), share(work.loads + work.stores + work.shared_loads)),
      "Execute fewer: look for divisions, powers and other costly maths, for conversions, and for indexes "
      "that are computed again and again. "
      "A run with --metrics lines names them. The gain is that of a third fewer.",
      [](Work& changed) { model::scale_instructions(changed, 2.0 / 3); },
      mix.lines.empty() ? events::SourceLine() : mix.lines.front().source, true};
}

constexpr KernelRule kInstructionRules[] = {
    {"divergence", "Less divergence", RuleKind::cause, divergence},
    {"mixed-precision", "Fast maths", RuleKind::cause, mixed_precision},
    {"slow-functions", "Fast maths", RuleKind::cause, slow_functions},
    {"integer-division", "Precompute", RuleKind::cause, integer_division},
    {"conversions", "Precompute", RuleKind::cause, conversions},
    {"index-arithmetic", "Less redundant work", RuleKind::tuning, index_arithmetic},
    {"instruction-bound", "Less redundant work", RuleKind::tuning, instruction_bound},
};

}  // namespace

std::span<const KernelRule> instruction_rules() { return kInstructionRules; }

}  // namespace gpuprof::analysis::advice
