// Asks for its call stack from two places in turn, and prints the ids and how often the stack was unwound.

#include "runtime/sources/cuda/call_stacks.hpp"

#include <unwind.h>

#include <cstdio>

#include "runtime/core/session.hpp"
#include "runtime/hooks/hooks.hpp"
#include "runtime/hooks/tail_calls.hpp"

namespace {

int unwindings = 0;
// Unrolled, the loop would have more places.
volatile int rounds = 3;

// Its frame is at the same address whoever calls it.
[[gnu::noinline]] void launch(gpuprof::runtime::CallStacks& stacks) {
  bool was_unwound = false;
  std::printf("%u ", stacks.current(was_unwound));
}

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier): the linker chose these names.
extern "C" _Unwind_Reason_Code __real__Unwind_Backtrace(_Unwind_Trace_Fn visit, void* data);

extern "C" _Unwind_Reason_Code __wrap__Unwind_Backtrace(_Unwind_Trace_Fn visit, void* data) {
  ++unwindings;
  return __real__Unwind_Backtrace(visit, data);
}
// NOLINTEND(bugprone-reserved-identifier)

// There are no hooks and no spooler here.
__thread gpuprof::runtime::HookState* gpuprof_hook_state = nullptr;
uint64_t gpuprof::runtime::tail_call_behind(uintptr_t /*return_address*/) noexcept { return 0; }
gpuprof::channel::Sender::Sender(FamilyBlock& family, Traits /*traits*/) : family_(family) {}
// NOLINTNEXTLINE(performance-unnecessary-value-param): as it is declared.
void gpuprof::channel::Sender::add(spool::Packet /*packet*/) {}
gpuprof::runtime::Session* gpuprof::runtime::current_session() noexcept { return nullptr; }
void gpuprof::runtime::ModuleWatcher::record_new_modules(Moment /*moment*/) {}

int main() {
  gpuprof::channel::FamilyBlock family{};
  gpuprof::channel::Sender spool(family, {});
  gpuprof::runtime::CallStacks stacks(spool);
  for (int round = 0; round < rounds; ++round) {
    launch(stacks);
    launch(stacks);
  }
  std::printf("after %d unwindings\n", unwindings);
}
