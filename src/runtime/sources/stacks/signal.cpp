#include "runtime/sources/stacks/signal.hpp"

#include <sys/auxv.h>
#include <sys/mman.h>

#include <atomic>
#include <cerrno>
#include <string>

#include "common/file.hpp"
#include "common/process_status.hpp"
#include "common/signals.hpp"
#include "common/system_calls.hpp"
#include "runtime/core/kernel_action.hpp"
#include "runtime/core/sandbox.hpp"
#include "runtime/hooks/jumps.hpp"

// Debuggers and unwinders know the end of a handler by these very instructions.
#if defined(__x86_64__)
__asm__(R"(
  .pushsection .text
  nop
  .hidden gpuprof_end_handler
gpuprof_end_handler:
  movq $15, %rax
  syscall
  .popsection
)");
extern "C" [[gnu::visibility("hidden")]] void gpuprof_end_handler();
#else
constexpr void (*gpuprof_end_handler)() = nullptr;
#endif

// Older C libraries lack it, and have their handler in place from the start.
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" [[gnu::weak]] char __libc_single_threaded;

namespace gpuprof::runtime {
namespace {

// The program's own handlers that ask for an alternate stack, and have none, get this one too.
constexpr size_t kSignalStackBytes = 256 << 10;
// On a smaller one, a handler of the program's may not leave room for a sample.
constexpr size_t kAmpleSignalStack = 64 << 10;
constexpr unsigned long kHasRestorer = 0x04000000;

void (*sample_taker)(const siginfo_t&, const ucontext_t&) = nullptr;
std::atomic<KernelAction::Handler> library_handler = nullptr;
std::atomic<bool> is_left_alone = false;
std::atomic<bool> has_tight_signal_stack = false;
[[gnu::tls_model("initial-exec")]] constinit thread_local std::byte* own_signal_stack = nullptr;
// What the program is told while ours is in place.
[[gnu::tls_model("initial-exec")]] constinit thread_local stack_t programs_signal_stack{nullptr, SS_DISABLE,
                                                                                        0};

// Where the program has its own alternate stack, this takes only a few words of that.
[[gnu::no_sanitize("address", "thread")]] void on_sample_signal(int signal, siginfo_t* info, void* context) {
  if (info->si_code == SI_TKILL) {
    if (const KernelAction::Handler handler = library_handler) handler(signal, info, context);
    return;
  }
  if (own_signal_stack == nullptr) return;
  if (static_cast<size_t>(static_cast<std::byte*>(context) - own_signal_stack) < kSignalStackBytes)
    return sample_taker(*info, *static_cast<ucontext_t*>(context));
#if defined(__x86_64__)
  std::byte* top = own_signal_stack + kSignalStackBytes;
  auto* function = sample_taker;
  __asm__ volatile("mov %%rsp, %%rbx; mov %%rdx, %%rsp; call *%%rax; mov %%rbx, %%rsp"
                   : "+D"(info), "+S"(context), "+d"(top), "+a"(function)
                   :
                   : "rbx", "rcx", "r8", "r9", "r10", "r11", "memory", "cc");
#endif
}

// The kernel sends SIGIO in place of a perf event's signal while the user's queue is full, which any of the
// user's processes can bring about. By default that would end the program, as one from a process still does.
void on_full_queue(int signal, siginfo_t* info, void* /*context*/) {
  if (info->si_code == SI_KERNEL) return;
  KernelAction().install(signal);
  raise(signal);
}

bool install_handler(int signal, KernelAction::Handler handler) {
  return KernelAction{handler, SA_SIGINFO | SA_RESTART | SA_ONSTACK | kHasRestorer, gpuprof_end_handler,
                      UINT64_MAX}
      .install(signal);
}

void guard_against_full_queue() {
  if (KernelAction action; action.read(SIGIO) && action.handler == nullptr)
    install_handler(SIGIO, on_full_queue);
}

// The kernel's figure has room for the tiles of AMX, which few programs turn on.
size_t bytes_of_signal_frame() {
  constexpr unsigned long kLeastSignalStack = 51;
  constexpr size_t kUsual = 3632;
  constexpr size_t kTiles = 8192;
  const size_t bytes = getauxval(kLeastSignalStack);
  return bytes == 0 ? kUsual : bytes > kTiles ? bytes - kTiles : bytes;
}

// From now on, a sample waits until a handler on the alternate stack has returned.
void make_room_for_handlers() {
  if (has_tight_signal_stack.exchange(true)) return;
  for (int signal = 1; signal < NSIG; ++signal) {
    KernelAction action;
    if (!action.read(signal) || (action.flags & SA_ONSTACK) == 0) continue;
    action.mask |= kSampleSignalBit;
    action.install(signal);
  }
}

// The signal is pending there, or blocked by its handler.
bool is_another_thread_sampling() {
  bool is_found = false;
  for_each_number_in("/proc/self/task", [&](pid_t thread, int /*folder*/) {
    if (thread == kernel_thread_id()) return;
    const std::string status = contents_or_empty("/proc/self/task/" + std::to_string(thread) + "/status");
    is_found |= ((signals_in(status, "SigPnd") | signals_in(status, "SigBlk")) & kSampleSignalBit) != 0;
  });
  return is_found;
}

bool install_own_signal_stack() {
  const stack_t own{own_signal_stack, 0, kSignalStackBytes};
  return syscall(SYS_sigaltstack, &own, nullptr) == 0;
}

// One that cannot hold the kernel's frame is of no use to the program either.
void fit_signal_stack(const stack_t& programs) {
  if ((programs.ss_flags & SS_DISABLE) != 0 || programs.ss_size < bytes_of_signal_frame()) {
    programs_signal_stack =
        (programs.ss_flags & SS_DISABLE) != 0 ? stack_t{nullptr, SS_DISABLE, 0} : programs;
    if (!install_own_signal_stack()) own_signal_stack = nullptr;
  } else if (programs.ss_size < kAmpleSignalStack) {
    make_room_for_handlers();
  }
}

int hidden_sigaltstack(const stack_t* wanted, stack_t* old) {
  if (own_signal_stack == nullptr || is_sandboxed) return set_signal_stack(wanted, old);
  const SignalMask blocked(SIG_BLOCK, kSampleSignalBit);
  stack_t before{};
  if (set_signal_stack(wanted, &before) != 0) return -1;
  if (before.ss_sp == own_signal_stack) before = programs_signal_stack;
  if (wanted != nullptr) fit_signal_stack(*wanted);
  if (old != nullptr) *old = before;
  return 0;
}

int sigaction_with_room(int signal, const struct sigaction* wanted, struct sigaction* old) {
  if (!has_tight_signal_stack) return sigaction(signal, wanted, old);
  struct sigaction action = wanted != nullptr ? *wanted : (struct sigaction){};
  if ((action.sa_flags & SA_ONSTACK) != 0) action.sa_mask.__val[0] |= kSampleSignalBit;
  const int result = sigaction(signal, wanted != nullptr ? &action : nullptr, old);
  if (result == 0 && old != nullptr) old->sa_mask.__val[0] &= ~kSampleSignalBit;
  return result;
}

int hidden_sigaction(int signal, const struct sigaction* wanted, struct sigaction* old) {
  const int result = sigaction_with_room(signal, wanted, old);
  if (signal != SIGIO || result != 0) return result;
  if (old != nullptr && old->sa_sigaction == on_full_queue) *old = {};
  if (wanted != nullptr && has_sample_signal()) guard_against_full_queue();
  return 0;
}

sighandler_t hidden_signal(int number, sighandler_t wanted) {
  const sighandler_t old = signal(number, wanted);
  if (number == SIGIO && has_sample_signal()) guard_against_full_queue();
  return reinterpret_cast<void*>(old) == reinterpret_cast<void*>(on_full_queue) ? SIG_DFL : old;
}

}  // namespace

bool take_sample_signal(void (*sample)(const siginfo_t&, const ucontext_t&)) noexcept {
  KernelAction action;
  if (!action.read(kLibrarySignal)) return false;
  if (action.handler == on_sample_signal) return true;
  if ((action.flags & SA_SIGINFO) != 0) library_handler = action.handler;
  sample_taker = sample;
  guard_against_full_queue();
  return install_handler(kLibrarySignal, on_sample_signal);
}

void keep_sample_signal() noexcept {
  if (has_sample_signal() && library_handler == nullptr) take_sample_signal(sample_taker);
}

void keep_sample_signal_if_threaded() noexcept {
  static std::atomic<bool> has_seen_thread = false;
  if (has_seen_thread.load(std::memory_order_relaxed) || &__libc_single_threaded == nullptr ||
      __libc_single_threaded != 0)
    return;
  keep_sample_signal();
  // glibc clears its flag just before or after it has taken the signal.
  has_seen_thread = library_handler != nullptr || !has_sample_signal();
}

void leave_signals_alone() noexcept {
  constexpr int kMaxLooks = 2000;
  is_left_alone = true;
  // For a moment of its delivery a signal is in neither mask, so one look is not enough.
  for (int looks = 0, quiet = 0; looks < kMaxLooks && quiet < 2; ++looks) {
    quiet = is_another_thread_sampling() ? 0 : quiet + 1;
    usleep(1000);
  }
}

bool has_sample_signal() noexcept { return sample_taker != nullptr && !is_left_alone; }

std::byte* make_signal_stack() noexcept {
  const size_t guard = getpagesize();
  auto* const memory = static_cast<std::byte*>(
      mmap(nullptr, guard + kSignalStackBytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0));
  if (memory == MAP_FAILED) return nullptr;
  if (mprotect(memory + guard, kSignalStackBytes, PROT_READ | PROT_WRITE) == 0) return memory + guard;
  munmap(memory, guard + kSignalStackBytes);
  return nullptr;
}

bool use_signal_stack(std::byte* stack) noexcept {
  stack_t current{};
  if (stack == nullptr || syscall(SYS_sigaltstack, nullptr, &current) != 0) return false;
  own_signal_stack = stack;
  if (current.ss_sp != stack) fit_signal_stack(current);
  // It may have been blocked in the process that started this one.
  return own_signal_stack != nullptr &&
         syscall(SYS_rt_sigprocmask, SIG_UNBLOCK, &kSampleSignalBit, nullptr, sizeof kSampleSignalBit) == 0;
}

void give_up_signal_stack() noexcept {
  stack_t current{};
  const stack_t none{nullptr, SS_DISABLE, 0};
  if (syscall(SYS_sigaltstack, nullptr, &current) == 0 && current.ss_sp == own_signal_stack)
    syscall(SYS_sigaltstack, &none, nullptr);
  own_signal_stack = nullptr;
}

std::byte* signal_stack() noexcept { return own_signal_stack; }

void* replacement_for_signals(const Import& import) noexcept {
  if (import.name == "sigaltstack") return reinterpret_cast<void*>(hidden_sigaltstack);
  if (import.name == "signal") return reinterpret_cast<void*>(hidden_signal);
  return import.name == "sigaction" ? reinterpret_cast<void*>(hidden_sigaction) : nullptr;
}

}  // namespace gpuprof::runtime
