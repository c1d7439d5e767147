#include "runtime/sources/cpu/cpu_counters.hpp"

#include <dlfcn.h>

#include <algorithm>

#include "common/floating_point.hpp"
#include "common/install.hpp"
#include "common/message.hpp"
#include "counters/catalogue/requested_metrics.hpp"

namespace gpuprof::runtime {
namespace {

constexpr int kFailed = -2;
constexpr const char* kFailure = "threads on which the CPU events could not be counted";

void check(const char* problem) {
  if (problem != nullptr) throw std::runtime_error(problem);
}

}  // namespace

CpuCounters::CpuCounters(channel::Sender& spool, std::span<const std::string> names) : spool_(spool) {
  for (const std::string& name : names) {
    try {
      add(name);
    } catch (const std::runtime_error& error) {
      const std::string text = "GPUPROF_METRICS: " + name + " is not counted: " + error.what() +
                               ". It was taken for a CPU's event; gpuprof events lists those of GPUs";
      tell_user(text);
      spool_.add(spool::Note{text, 0, true});
    }
  }
}

void CpuCounters::load_papi() {
  const std::string path = library_folder_from_library() / "gpuprof" / "private_papi.so";
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  const void* table = library != nullptr ? dlsym(library, GPUPROF_PRIVATE_PAPI_SYMBOL) : nullptr;
  if (table == nullptr) check(dlerror());
  check(static_cast<const gpuprof_private_papi*>(table)->initialise());
  papi_ = static_cast<const gpuprof_private_papi*>(table);
}

void CpuCounters::add(const std::string& name) {
  if (counters::is_gpu_metric(name)) return;
  if (codes_.size() == kMaxEvents) throw std::runtime_error("there may be 16 events at most");
  if (papi_ == nullptr) load_papi();
  std::vector<int> codes = codes_;
  check(papi_->find_event(name.c_str(), &codes.emplace_back()));
  if (std::ranges::count(codes_, codes.back()) > 0) return;
  int set = kNotStarted;
  check(papi_->start(codes.data(), static_cast<int>(codes.size()), &set));
  check(papi_->stop(set));
  names_.push_back(name);
  codes_ = std::move(codes);
  spool_.add(spool::CpuEvent{name});
}

// PAPI begins anew when it is initialised in another process, and its event codes with it.
void CpuCounters::restart_in_child() {
  if (empty()) return;
  check(papi_->initialise());
  for (size_t i = 0; i < names_.size(); ++i) check(papi_->find_event(names_[i].c_str(), &codes_[i]));
}

size_t CpuCounters::read(int& set, Values& values) noexcept {
  if (set == kFailed) return 0;
  const FloatingPointHeld held;
  if ((set == kNotStarted && papi_->start(codes_.data(), static_cast<int>(codes_.size()), &set) != nullptr) ||
      papi_->read(set, values.data()) != nullptr) {
    set = kFailed;
    spool_.count_loss(kFailure);
    return 0;
  }
  return codes_.size();
}

void CpuCounters::stop(int set) noexcept {
  if (set >= 0 && papi_->stop(set) != nullptr) spool_.count_loss(kFailure);
}

}  // namespace gpuprof::runtime
