#include "runtime/sources/annotations/tau.hpp"

#include <map>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "common/text.hpp"
#include "gpuprof.h"
#include "runtime/core/per_thread.hpp"

namespace {

struct DynamicTimer {
  uint64_t started = 0;
  std::vector<uint64_t> open;
};

struct DynamicTimers : std::map<std::string, DynamicTimer> {};

// Each start is a region of its own, numbered from 0.
void mark_iteration(bool begins, const std::string& name) {
  DynamicTimer& timer = gpuprof::runtime::per_thread<DynamicTimers>()[name];
  if (begins) timer.open.push_back(timer.started++);
  const uint64_t number = timer.open.empty() ? timer.started : timer.open.back();
  if (!begins && !timer.open.empty()) timer.open.pop_back();
  gpuprof_act(begins ? GPUPROF_REGION_BEGIN : GPUPROF_REGION_END,
              (name + " [" + std::to_string(number) + "]").c_str(), "", 0);
}

}  // namespace

const char* gpuprof_tau_name(const char* name, const char* type) noexcept {
  static auto& mutex = *new std::mutex;
  static auto& names = *new std::set<std::string>;
  const std::string_view signature = gpuprof::trimmed(type != nullptr ? type : "");
  const std::lock_guard lock(mutex);
  return names.insert((name != nullptr ? name : "") + (signature.empty() ? "" : " " + std::string(signature)))
      .first->c_str();
}

void gpuprof_tau_mark(gpuprof_tau_kind kind, int begins, const char* name) noexcept {
  if (name == nullptr) return;
  if (kind == GPUPROF_TAU_DYNAMIC_TIMER) return mark_iteration(begins != 0, name);
  if (kind == GPUPROF_TAU_PHASE)
    return gpuprof_act(begins != 0 ? GPUPROF_PHASE_BEGIN : GPUPROF_PHASE_END, name, "", 0);
  gpuprof_act(begins != 0 ? GPUPROF_REGION_BEGIN : GPUPROF_REGION_END, name, "", 0);
}
