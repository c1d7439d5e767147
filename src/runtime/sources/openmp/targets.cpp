#include "runtime/sources/openmp/targets.hpp"

#include "runtime/sources/constructs/offloading.hpp"

namespace gpuprof::runtime::openmp {
namespace {

// `target data` makes the same calls as the two constructs for its ends.
constexpr size_t kTargetWords = EntryPoint::kMaxWords;
constexpr EntryPoint kLlvmTargetEntryPoints[] = {
    {"__tgt_target_kernel", 6, record_call<kTarget>, true},
    {"__tgt_target_kernel_nowait", 10, record_call<kTarget>, true},
    {"__tgt_target_mapper", 10, record_call<kTarget>, true},
    {"__tgt_target_nowait_mapper", kTargetWords, record_call<kTarget>, true},
    {"__tgt_target_teams_mapper", 12, record_call<kTarget>, true},
    {"__tgt_target_teams_nowait_mapper", kTargetWords, record_call<kTarget>, true},
    {"__tgt_target_data_begin_mapper", 9, record_call<kTargetEnterData>, true},
    {"__tgt_target_data_begin_nowait_mapper", kTargetWords, record_call<kTargetEnterData>, true},
    {"__tgt_target_data_end_mapper", 9, record_call<kTargetExitData>, true},
    {"__tgt_target_data_end_nowait_mapper", kTargetWords, record_call<kTargetExitData>, true},
    {"__tgt_target_data_update_mapper", 9, record_call<kTargetUpdate>, true},
    {"__tgt_target_data_update_nowait_mapper", kTargetWords, record_call<kTargetUpdate>, true},
};

}  // namespace

void* replacement_for_llvm_target(const Import& import) noexcept {
  if (!import.name.starts_with("__tgt_target_")) return nullptr;
  return Interposer::replacement_for<kLlvmTargetEntryPoints>(import, "libomptarget");
}

}  // namespace gpuprof::runtime::openmp
