// Rules on how a kernel uses memory.

#include "analysis/advice/rules.hpp"
#include "analysis/model/changes.hpp"
#include "common/text.hpp"

namespace gpuprof::analysis::advice {
namespace {

using Fault = std::optional<KernelFault>;
using code::Operation;
using code::Step;
using model::Work;

std::optional<double> sector_efficiency(const Kernel& kernel) {
  if (const auto by_lines = kernel.line_totals().memory_efficiency()) return by_lines;
  if (!kernel.work || kernel.work->load_sectors + kernel.work->store_sectors == 0) return {};
  const Work& work = *kernel.work;
  // A warp whose threads all read one word uses little of its sector, and still takes no more than any other.
  const auto needed = [](double sectors, double requests, std::optional<double> efficiency) {
    return std::clamp(
        model::kSectorsPerLine * requests,
        sectors * std::min(1.0, efficiency.value_or(
                                    requests > 0 ? 4 * model::kSectorsPerLine * requests / sectors : 1)),
        sectors);
  };
  return (needed(work.load_sectors, work.loads, work.load_efficiency) +
          needed(work.store_sectors, work.stores, work.store_efficiency)) /
         (work.load_sectors + work.store_sectors);
}

Fault uncoalesced_access(const Kernel& kernel) {
  constexpr double kMaxEfficiency = 0.6;
  const double efficiency = sector_efficiency(kernel).value_or(1);
  if (efficiency >= kMaxEfficiency) return {};
  return KernelFault{
      fmt::format("It needs only {} of the global memory that its accesses touch.", percent(efficiency)),
      "Let neighbouring threads access neighbouring addresses: index the fastest dimension by threadIdx.x, "
      "use a "
      "structure of arrays, or transpose through shared memory. If the addresses come from the data, sort "
      "that first.",
      model::coalesce,
      kernel.worst_line(LineFault::Kind::uncoalesced),
      false,
      kernel.work ? 0 : 1 - efficiency};
}

// Of all passes over shared memory, those that these instructions take beyond the fewest.
double excess_share(const code::Code& code, Operation first, Operation last) {
  return model::share_of(code.sum([&](const Step& step) {
    return step.operation() >= first && step.operation() <= last ? step.passes - step.ideal_passes : 0;
  }),
                         code.sum([](const Step& step) {
                           return step.operation() >= Operation::shared_load &&
                                          step.operation() <= Operation::shared_atomic
                                      ? step.passes
                                      : 0;
                         }));
}

Fault bank_conflicts(const Kernel& kernel) {
  constexpr double kMinShare = 0.1;
  const LineMeasures& lines = kernel.line_totals();
  double share = 0;
  if (kernel.code() != nullptr) {
    share = excess_share(*kernel.code(), Operation::shared_load, Operation::shared_store);
  } else if (lines.counts.contains("ideal_shared_wavefronts")) {
    share = model::share_of(lines.bank_conflicts(), lines.count("shared_wavefronts"));
  } else if (kernel.work) {
    share = std::min(
        1.0, model::share_of(kernel.count(kBankConflicts).value_or(0), kernel.work->shared_wavefronts));
  }
  if (share < kMinShare) return {};
  return KernelFault{
      fmt::format("{} of its passes over shared memory are due to bank conflicts.", percent(share)),
      "Pad each row of the shared array by one element, or index it so that a warp's threads take "
      "consecutive words.",
      [share](Work& work) {
        model::remove_bank_conflicts(work, share * work.shared_wavefronts, Operation::shared_load,
                                     Operation::shared_store);
      },
      kernel.worst_line(LineFault::Kind::bank_conflicts),
      false,
      kernel.work ? 0 : share};
}

Fault local_memory(const Kernel& kernel) {
  constexpr double kMinShare = 0.1;
  if (!kernel.work) return {};
  const Work& work = *kernel.work;
  const double local = work.local_loads + work.local_stores;
  const double share = model::share_of(local, local + work.loads + work.stores);
  if (share < kMinShare) return {};
  return KernelFault{
      fmt::format("{} of its accesses outside shared memory are to local memory.", percent(share)),
      "Index private arrays by constants (unroll their loops), keep fewer values live, or lift a limit "
      "set by __launch_bounds__ or -maxrregcount. nvcc -Xptxas -v shows spills.",
      model::remove_local_memory,
      kernel.heaviest_line([](const Step& step) { return step.kind == code::Kind::local_access ? 1 : 0; })};
}

double redundant_share(const Step& step) {
  return step.kind == code::Kind::redundant_access ? step.avoidable : 0;
}

// A store that may touch what is loaded next also keeps the compiler from issuing loads ahead.
constexpr double kWaitsWithoutStores = 0.3;

// Without the code, only stores that L2 absorbs again and again give it away.
Fault repeated_stores(const Kernel& kernel, const char* change) {
  constexpr double kMinStores = 16;
  if (!kernel.work || !kernel.work->is_whole) return {};
  const Work& work = *kernel.work;
  const double most_written = work.dram_write_bytes + std::min(kernel.machine.l2_bytes,
                                                               work.warps() * model::kLanes * sizeof(double));
  const double times = model::share_of(
      model::kSectorBytes * work.store_sectors * std::min(1.0, work.store_efficiency.value_or(1)),
      most_written);
  if (work.stores < kMinStores * work.warps() || times < kMinStores) return {};
  return KernelFault{fmt::format("A warp stores {:.0f} times, and almost none of that reaches DRAM.",
                                 work.stores / work.warps()),
                     change,
                     [times](Work& changed) {
                       const double removed = changed.stores * (1 - 1 / times);
                       changed.l1_wavefronts = std::max(changed.shared_wavefronts + changed.loads,
                                                        changed.l1_wavefronts - removed);
                       changed.instructions = std::max(changed.warps(), changed.instructions - removed);
                       changed.stores /= times, changed.store_sectors /= times;
                       model::limit_traffic(changed);
                     },
                     {},
                     true};
}

Fault redundant_accesses(const Kernel& kernel) {
  constexpr double kMinShare = 0.1;
  constexpr const char* kChange =
      "Keep the value in a local variable, and store it once after the loop. The compiler cannot do so while "
      "another pointer may "
      "lead to the same place: declaring the pointers __restrict__ may be enough.";
  const code::Code* code = kernel.code();
  if (code == nullptr) return repeated_stores(kernel, kChange);
  const double share = model::share_of(code->sum(redundant_share), code->sum([](const Step& step) {
    return step.instruction.is_access() && step.operation() != Operation::constant_load ? 1 : 0;
  }));
  if (share < kMinShare) return {};
  const bool has_stores = code->sum([](const Step& step) {
    return step.instruction.is_store() ? redundant_share(step) : 0;
  }) >= 1;
  return KernelFault{
      fmt::format("{} of its loads and stores go to an address that the same thread has just used.",
                  percent(share)),
      kChange,
      [has_stores](Work& work) {
        const double sectors = work.load_sectors;
        model::remove_instructions(work, redundant_share);
        work.load_sectors =
            std::max(work.load_sectors, std::min(sectors, work.dram_read_bytes / model::kSectorBytes));
        model::limit_traffic(work);
        if (has_stores) work.habits.memory_waits *= kWaitsWithoutStores;
      },
      kernel.heaviest_line(redundant_share)};
}

Fault contended_atomics(const Kernel& kernel) {
  constexpr double kMinLoad = 0.4;
  // One for each block whose threads have a few values each; and for spread ones, what a warp could combine.
  constexpr double kContendedInOne = 1024;
  constexpr double kSpreadInOne = 4;
  const double use = kernel.utilisation(Unit::atomic).value_or(0);
  const double in_shared = kernel.code() != nullptr ? excess_share(*kernel.code(), Operation::shared_atomic,
                                                                   Operation::shared_atomic)
                                                    : 0;
  const bool is_global = std::max(use, kernel.load_on({"atomics"})) >= kMinLoad;
  if (!is_global && in_shared < kMinLoad) return {};
  return KernelFault{
      is_global ? fmt::format("The busiest atomic unit of the L2 cache is taken for {} of the time.",
                              percent(use > 0 ? use : kernel.load_on({"atomics"})))
                : fmt::format("{} of its passes over shared memory are due to atomics that meet in one bank.",
                              percent(in_shared)),
      "Make fewer atomic updates: combine values within the warp or block first, and give each block more "
      "values.",
      [in_shared](Work& work) {
        work.atomic_sectors /=
            work.contended_atomics > work.atomic_sectors / kSpreadInOne ? kContendedInOne : kSpreadInOne;
        work.contended_atomics /= kContendedInOne;
        model::remove_bank_conflicts(work, in_shared * work.shared_wavefronts, Operation::shared_atomic,
                                     Operation::shared_atomic);
      },
      kernel.heaviest_line([&](const Step& step) {
        return step.operation() == (is_global ? Operation::global_atomic : Operation::shared_atomic) ? 1 : 0;
      }),
      true,
      use};
}

Fault repeated_reads(const Kernel& kernel) {
  constexpr double kMinLoad = 0.5;
  constexpr double kReuse = 4;
  if (!kernel.work || !kernel.count(kDramReadBytes) ||
      kernel.load_on({"L2 cache", "requests to L2"}) < kMinLoad)
    return {};
  const Work& work = *kernel.work;
  const double from_dram = work.dram_read_bytes / model::kSectorBytes;
  if (work.l2_read_sectors <= kReuse * from_dram || work.l2_read_sectors < work.l2_write_sectors) return {};
  return KernelFault{
      fmt::format("It reads {} from the L2 cache, and {} of that was there already.",
                  readable_bytes(std::llround(model::kSectorBytes * work.l2_read_sectors)),
                  percent(1 - from_dram / work.l2_read_sectors)),
      "If a block reads the same data more than once, work in tiles and load each into shared memory once. "
      "The gain is that of a quarter of the reads.",
      [](Work& changed) { changed.l2_read_sectors /= kReuse, changed.l2_read_requests /= kReuse; },
      kernel.heaviest_line(
          [](const Step& step) { return step.operation() == Operation::global_load ? step.passes : 0; }),
      true};
}

bool is_load(const Step& step) {
  return step.operation() == Operation::global_load || step.operation() == Operation::shared_load;
}

Fault load_bound(const Kernel& kernel) {
  constexpr double kMinLoad = 0.7;
  // With fewer, results share no inputs.
  constexpr double kMinLoadsPerStore = 3;
  // Four products in a row load five values, and not eight.
  constexpr double kLeft = 5.0 / 8;
  if (!kernel.work || kernel.load_on({"L1 and shared memory"}) < kMinLoad) return {};
  const Work& work = *kernel.work;
  const double stores = kernel.code() != nullptr ? work.warps() * kernel.code()->sum([](const Step& step) {
    return step.instruction.is_store() ? 1 : 0;
  })
                                                 : work.stores;
  if (work.loads + work.shared_loads < kMinLoadsPerStore * stores) return {};
  return KernelFault{
      fmt::format("L1 and shared memory are {} busy, and {} of its instructions are loads.",
                  percent(kernel.utilisation(Unit::l1).value_or(kernel.load_on({"L1 and shared memory"}))),
                  percent((work.loads + work.shared_loads) / work.instructions)),
      "Let each thread compute several neighbouring results, and keep the inputs that they share in "
      "registers. The gain is that of four results in a row.",
      [](Work& changed) { model::scale_loads(changed, kLeft, kLeft); },
      kernel.heaviest_line([](const Step& step) { return is_load(step) ? 1 : 0; })};
}

constexpr KernelRule kMemoryRules[] = {
    {"uncoalesced-access", "Coalescing", RuleKind::cause, uncoalesced_access},
    {"bank-conflicts", "Dedicated memories", RuleKind::cause, bank_conflicts},
    {"local-memory", "Fewer registers", RuleKind::cause, local_memory},
    {"redundant-accesses", "Register blocking", RuleKind::cause, redundant_accesses},
    {"contended-atomics", "Fewer atomics", RuleKind::cause, contended_atomics},
    {"repeated-reads", "Spatial blocking", RuleKind::tuning, repeated_reads},
    {"load-bound", "Register blocking", RuleKind::tuning, load_bound},
};

}  // namespace

std::span<const KernelRule> memory_rules() { return kMemoryRules; }

}  // namespace gpuprof::analysis::advice
