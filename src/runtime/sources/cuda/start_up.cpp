#include "runtime/sources/cuda/start_up.hpp"

#include <cstdlib>
#include <cstring>
#include <utility>

#include "runtime/hooks/hooks.hpp"

namespace gpuprof::runtime {
namespace {

[[gnu::tls_model("initial-exec")]] __thread uint32_t open_start_up_scopes = 0;
[[gnu::tls_model("initial-exec")]] __thread uint64_t start_of_driver = 0;

// Nothing can be dated back to before a thread's first record.
uint64_t ticks_on_recorded_thread() {
  if (hooks_are_on() && gpuprof_hook_state == nullptr) register_this_thread();
  return ticks();
}

char* getenv_for_driver(const char* name) {
  if (std::strcmp(name, "CUDA_INJECTION64_PATH") == 0) note_driver_starting();
  return std::getenv(name);
}

}  // namespace

void note_start_up(StartUp what, uint64_t since) noexcept {
  if (what == StartUp::cuda) ++cuda_start_ups;
  if (open_start_up_scopes == 0) append(spool::RecordKind::start_up, static_cast<uint64_t>(what), since);
}

StartUpScope::StartUpScope(StartUp what) noexcept : what_(what), since_(ticks_on_recorded_thread()) {
  ++open_start_up_scopes;
}

StartUpScope::~StartUpScope() {
  --open_start_up_scopes;
  note_start_up(what_, since_);
}

void* replacement_for_driver(const Import& import) noexcept {
  return import.name == "getenv" && import.library == "libcuda" ? reinterpret_cast<void*>(getenv_for_driver)
                                                                : nullptr;
}

void note_driver_starting() noexcept { start_of_driver = ticks_on_recorded_thread(); }

uint64_t take_start_of_driver() noexcept { return std::exchange(start_of_driver, 0); }

}  // namespace gpuprof::runtime
