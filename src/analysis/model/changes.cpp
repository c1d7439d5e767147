#include "analysis/model/changes.hpp"

#include <cmath>

namespace gpuprof::analysis::model {
namespace {

using code::Operation;
using code::Step;

void cap(double& count, double most) { count = std::min(count, most); }
void take(double& count, double some) { count = std::max(0.0, count - some); }

// Without the efficiency, an access is taken to need one line: a word for each thread.
double fewest_sectors(double sectors, double requests, std::optional<double> efficiency) {
  return std::min(sectors,
                  efficiency ? std::max(requests, sectors * *efficiency) : kSectorsPerLine * requests);
}

std::optional<double> efficiency_of(const Work& work, Operation operation, std::optional<double> counted) {
  const auto sum = [&](double Step::*passes) {
    return work.code.sum([&](const Step& step) { return step.operation() == operation ? step.*passes : 0; });
  };
  return sum(&Step::passes) > 0 ? sum(&Step::ideal_passes) / sum(&Step::passes) : counted;
}

double global_wavefronts(const Work& work) {
  return std::max(0.0, work.l1_wavefronts - work.shared_wavefronts);
}

// The counters by which the model knows an instruction, beside that of all.
void take_instructions(Work& work, const Step& step, double count) {
  take(work.instructions, count);
  const auto of_shared_memory = [&] {
    const double wavefronts = std::min(work.shared_wavefronts, count * std::max(1.0, step.passes));
    take(work.shared_wavefronts, wavefronts), take(work.l1_wavefronts, wavefronts);
  };
  const auto of_l1 = [&](double& requests, double& sectors, double passes) {
    const double all =
        work.load_sectors + work.store_sectors + work.local_load_sectors + work.local_store_sectors;
    take(work.l1_wavefronts, global_wavefronts(work) * std::min(1.0, share_of(count * passes, all)));
    take(requests, count), take(sectors, count * passes);
  };
  switch (step.operation()) {
    case Operation::integer_multiply:
      take(work.multiply_instructions, count);
      [[fallthrough]];
    case Operation::fp32:
      return take(work.fp32_instructions, count);
    case Operation::fp64:
      return take(work.fp64_instructions, count);
    case Operation::conversion:
      return take(step.instruction.scoreboard ? work.special_instructions : work.integer_instructions, count);
    case Operation::special:
      return take(work.special_instructions, count);
    case Operation::integer:
    case Operation::comparison:
      return take(work.integer_instructions, count);
    case Operation::move:
      return take(work.integer_instructions, count / 2), take(work.multiply_instructions, count / 2);
    case Operation::constant_load:
      return take(work.constant_loads, count);
    case Operation::global_load:
      return of_l1(work.loads, work.load_sectors, step.passes);
    case Operation::global_store:
      return of_l1(work.stores, work.store_sectors, step.passes);
    case Operation::local_load:
      return of_l1(work.local_loads, work.local_load_sectors,
                   share_of(work.local_load_sectors, work.local_loads));
    case Operation::local_store:
      return of_l1(work.local_stores, work.local_store_sectors,
                   share_of(work.local_store_sectors, work.local_stores));
    case Operation::shared_load:
    case Operation::shared_store:
    case Operation::shared_atomic:
    case Operation::shuffle:
      return of_shared_memory();
    default:
      return;
  }
}

void scale_code(Work& work, double factor) {
  if (!work.code.steps.empty()) work.code = code::with_executions(work.code, factor * work.code.executions());
}

}  // namespace

void limit_traffic(Work& work) {
  const auto limit = [](double& sectors, double& requests, double most) {
    if (sectors > most) requests *= most / sectors, sectors = most;
  };
  // Copies and fetches of textures are not among the loads.
  if (work.textures == 0 && !work.code.has(Operation::wait))
    limit(work.l2_read_sectors, work.l2_read_requests, work.load_sectors + work.local_load_sectors);
  limit(work.l2_write_sectors, work.l2_write_requests, work.store_sectors + work.local_store_sectors);
  cap(work.dram_write_bytes, kSectorBytes * (work.l2_write_sectors + work.atomic_sectors));
  cap(work.dram_read_bytes,
      2 * kSectorBytes * (work.l2_read_sectors + work.l2_write_sectors + work.atomic_sectors));
}

void coalesce(Work& work) {
  const double loaded = fewest_sectors(work.load_sectors, work.loads,
                                       efficiency_of(work, Operation::global_load, work.load_efficiency));
  const double stored = fewest_sectors(work.store_sectors, work.stores,
                                       efficiency_of(work, Operation::global_store, work.store_efficiency));
  if (loaded + stored == work.load_sectors + work.store_sectors) return;
  work.load_sectors = loaded;
  work.store_sectors = stored;
  cap(work.l1_wavefronts, work.shared_wavefronts + work.local_loads + work.local_stores +
                              std::max(work.loads + work.stores, (loaded + stored) / kSectorsPerLine));
  limit_traffic(work);
  cap(work.l2_read_requests, work.l2_read_sectors / kSectorsPerLine);
  cap(work.l2_write_requests, work.l2_write_sectors / kSectorsPerLine);
  cap(work.dram_read_bytes, kSectorBytes * (work.l2_read_sectors + work.atomic_sectors));
  for (Step& step : work.code.steps) {
    if (step.operation() == Operation::global_load || step.operation() == Operation::global_store)
      step.passes = step.ideal_passes;
  }
}

void remove_bank_conflicts(Work& work, double conflicts, Operation first, Operation last) {
  cap(conflicts, work.shared_wavefronts);
  take(work.shared_wavefronts, conflicts), take(work.l1_wavefronts, conflicts);
  for (Step& step : work.code.steps) {
    if (step.operation() >= first && step.operation() <= last) step.passes = step.ideal_passes;
  }
}

void remove_local_memory(Work& work) {
  remove_instructions(work, [](const Step& step) { return step.kind == code::Kind::local_access ? 1 : 0; });
  const double sectors = work.local_load_sectors + work.local_store_sectors;
  take(work.l1_wavefronts,
       global_wavefronts(work) * share_of(sectors, sectors + work.load_sectors + work.store_sectors));
  take(work.instructions, std::min(work.instructions / 2, work.local_loads + work.local_stores));
  work.local_loads = work.local_stores = work.local_load_sectors = work.local_store_sectors = 0;
  limit_traffic(work);
  cap(work.dram_read_bytes, kSectorBytes * (work.load_sectors + work.atomic_sectors));
}

// A warp costs the same however many of its lanes are filled.
void resize_blocks(Work& work, double threads) {
  const double warps_before = work.warps();
  work.blocks = std::ceil(work.blocks * work.threads_per_block / threads);
  work.shared_bytes *= threads / work.threads_per_block;
  work.threads_per_block = threads;
  for (double* count :
       {&work.instructions, &work.fp32_instructions, &work.multiply_instructions, &work.integer_instructions,
        &work.fp64_instructions, &work.special_instructions, &work.constant_loads, &work.branches,
        &work.barriers, &work.shared_loads, &work.loads, &work.stores, &work.local_loads, &work.local_stores,
        &work.textures, &work.shared_wavefronts, &work.l1_wavefronts})
    *count *= work.warps() / warps_before;
}

void split_work(Work& work, double factor) {
  const double blocks = std::ceil(work.blocks * factor);
  scale_code(work, work.blocks / blocks);
  work.blocks = blocks;
}

// What finds a thread's place is done once for all its elements. So is the tree of a reduction.
void coarsen(Work& work, double factor) {
  const bool reduces = work.shared_wavefronts > 0 && factor * work.stores < work.loads;
  // Instructions. More of these kinds belong to the elements.
  constexpr double kMostOnce = 24;
  const double saved = 1 - 1 / factor;
  if (work.code.steps.empty()) {
    scale_instructions(
        work, reduces ? 1 / factor : 1 - saved * std::min(0.5, kMostOnce * work.warps() / work.instructions));
    if (reduces) scale_loads(work, 1, 1 / factor);
    work.habits.loads_at_once *= factor;
    work.habits.independent_instructions *= std::sqrt(factor);
  }
  const auto finds_place = [](const Step& step) {
    return step.kind == code::Kind::index_arithmetic || step.kind == code::Kind::move ||
           step.kind == code::Kind::control;
  };
  const double once = std::min(1.0, share_of(kMostOnce, work.code.sum(finds_place)));
  remove_instructions(work, [&](const Step& step) {
    return step.kind == code::Kind::global_access ? 0
           : reduces                              ? saved
           : finds_place(step)                    ? saved * once
                                                  : 0;
  });
  for (Step& step : work.code.steps) step.kept *= factor;
  work.blocks = std::ceil(work.blocks / factor);
}

void remove_instructions(Work& work, const std::function<double(const Step&)>& share) {
  const double least = work.warps();
  for (Step& step : work.code.steps) {
    const double removed = step.kept * share(step);
    if (removed > 0) take_instructions(work, step, removed * step.executions * work.warps());
    step.kept -= removed;
  }
  work.instructions = std::max(work.instructions, least);
}

void scale_instructions(Work& work, double share) {
  const double accesses = std::min(work.instructions, work.loads + work.stores + work.shared_loads);
  work.instructions = accesses + share * (work.instructions - accesses);
  for (double* count : {&work.fp32_instructions, &work.multiply_instructions, &work.integer_instructions,
                        &work.fp64_instructions, &work.special_instructions, &work.constant_loads,
                        &work.branches, &work.barriers})
    *count *= share;
}

void scale_loads(Work& work, double of_global, double of_shared) {
  const double sectors = work.load_sectors;
  if (work.code.steps.empty()) {
    const double loads_share =
        share_of(work.load_sectors,
                 work.load_sectors + work.store_sectors + work.local_load_sectors + work.local_store_sectors);
    take(work.instructions,
         std::min(work.instructions / 2, work.loads * (1 - of_global) + work.shared_loads * (1 - of_shared)));
    take(work.l1_wavefronts,
         global_wavefronts(work) * loads_share * (1 - of_global) + work.shared_wavefronts * (1 - of_shared));
    work.loads *= of_global, work.load_sectors *= of_global;
    work.shared_loads *= of_shared, work.shared_wavefronts *= of_shared;
  }
  remove_instructions(work, [&](const Step& step) {
    return step.operation() == Operation::global_load ? 1 - of_global
           : step.kind == code::Kind::shared_access   ? 1 - of_shared
                                                      : 0;
  });
  // What came from L2 is still needed.
  work.load_sectors = std::max(work.load_sectors, std::min(sectors, work.l2_read_sectors));
}

}  // namespace gpuprof::analysis::model
