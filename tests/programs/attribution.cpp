// Programs whose time is easily given to the wrong function: attribution SCENARIO. A nap takes 20 ms.

#include <dlfcn.h>
#include <gpuprof.h>
#include <ucontext.h>
#include <unistd.h>

#include <array>
#include <csetjmp>
#include <csignal>
#include <map>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#define OUTLINED [[gnu::noinline]]

constexpr int kNap = 20'000;
volatile int calls = 0;

extern "C" {

OUTLINED void nap() { usleep(kNap); }

OUTLINED void thrower() {
  if (calls == 0) throw std::runtime_error("at once");
}

OUTLINED void catcher() {
  try {
    thrower();
  } catch (const std::exception&) {
    usleep(5 * kNap);
  }
}

std::jmp_buf landing;

OUTLINED void jumper() {
  // NOLINTNEXTLINE(cert-err52-cpp)
  if (calls == 0) std::longjmp(landing, 1);
}

OUTLINED void lander() {
  // NOLINTNEXTLINE(cert-err52-cpp)
  if (setjmp(landing) == 0) jumper();
  usleep(5 * kNap);
}

ucontext_t scheduler_context;
std::array<ucontext_t, 2> fiber_contexts;
int (*switch_fiber)(ucontext_t* from, const ucontext_t* to) = swapcontext;

// As a library that has its own assembly for it, this switches stacks without gpuprof's knowing.
void hide_switches() {
  switch_fiber = reinterpret_cast<decltype(switch_fiber)>(dlsym(RTLD_DEFAULT, "swapcontext"));
}

OUTLINED void first_fiber() {
  for (int turn = 0; turn < 3; ++turn) nap(), switch_fiber(fiber_contexts.data(), &scheduler_context);
}

OUTLINED void second_fiber() {
  for (int turn = 0; turn < 3; ++turn) nap(), switch_fiber(&fiber_contexts[1], &scheduler_context);
}

std::array<std::vector<char>, 2> stacks;

void make_fibers() {
  for (size_t i = 0; i < 2; ++i) {
    stacks[i].resize(1 << 18);
    getcontext(&fiber_contexts[i]);
    fiber_contexts[i].uc_stack = {stacks[i].data(), 0, stacks[i].size()};
    fiber_contexts[i].uc_link = &scheduler_context;
    makecontext(&fiber_contexts[i], i == 0 ? first_fiber : second_fiber, 0);
  }
}

OUTLINED void scheduler() {
  make_fibers();
  for (int turn = 0; turn < 2 * 4; ++turn) switch_fiber(&scheduler_context, &fiber_contexts[turn % 2]);
  nap();
}

OUTLINED void one_round() {
  for (ucontext_t& fiber : fiber_contexts) switch_fiber(&scheduler_context, &fiber);
}

void move_fibers() {
  make_fibers();
  for (int i = 0; i < 2; ++i) one_round(), std::thread(one_round).join();
}

std::array<ucontext_t, 6> small_fibers;
size_t running_fiber = 0;

OUTLINED void yield_fiber() { switch_fiber(&small_fibers.at(running_fiber), &scheduler_context); }

OUTLINED void producer() {
  for (int turn = 0; turn < 2; ++turn) nap(), yield_fiber();
}

// Its frame is half as long as its stack.
OUTLINED void consumer() {
  std::array<volatile char, 8192> buffer;
  for (int turn = 0; turn < 2; ++turn) buffer[turn] = 1, nap(), yield_fiber();
}

// As libraries do whose fibers end by a switch.
void leave_no_return_address(mcontext_t& registers) {
  constexpr uint64_t kAnyNumber = 0xdeaddeaddeaddead;
#if defined(__x86_64__)
  *reinterpret_cast<uint64_t*>(registers.gregs[REG_RSP]) = kAnyNumber;  // NOLINT(performance-no-int-to-ptr)
#else
  registers.regs[30] = kAnyNumber;
#endif
}

// Each stack lies just below the last, as those of a pool may, and is `growth` longer.
OUTLINED void pool(std::array<void (*)(), small_fibers.size()> bodies, size_t growth) {
  hide_switches();
  nap();
  std::vector<char> memory(small_fibers.size() * (24 << 10));
  for (size_t i = 0, bottom = memory.size(); i < small_fibers.size(); ++i) {
    ucontext_t& fiber = small_fibers.at(i);
    const size_t bytes = (16 << 10) + i * growth;
    getcontext(&fiber);
    fiber.uc_stack = {&memory[bottom -= bytes], 0, bytes};
    fiber.uc_link = &scheduler_context;
    makecontext(&fiber, bodies.at(i), 0);
    if (growth != 0) leave_no_return_address(fiber.uc_mcontext);
  }
  for (size_t turn = 0; turn < 3 * small_fibers.size(); ++turn)
    switch_fiber(&scheduler_context, &small_fibers.at(running_fiber = turn % small_fibers.size()));
}

OUTLINED void between_fibers() { calls = 1; }

// The upper fiber stays suspended, while one after the other runs to its end on the lower stack.
OUTLINED void reuse_stack() {
  constexpr size_t kBytes = 16 << 10;
  hide_switches();
  std::vector<char> memory(2 * kBytes);
  for (size_t turn = 0; turn < 4; ++turn) {
    ucontext_t& fiber = small_fibers.at(running_fiber = turn);
    getcontext(&fiber);
    fiber.uc_stack = {&memory[turn == 0 ? kBytes : 0], 0, kBytes};
    fiber.uc_link = &scheduler_context;
    makecontext(&fiber, turn == 0 ? producer : nap, 0);
    switch_fiber(&scheduler_context, &fiber);
    between_fibers();
  }
}

OUTLINED void pausing() {
  gpuprof_pause();
  yield_fiber();
  gpuprof_resume();
  nap();
  yield_fiber();
}

OUTLINED void on_signal(int /*signal*/) { calls = calls + 1; }

OUTLINED void interrupted() {
  raise(SIGUSR1);
  nap();
}

OUTLINED void with_signal_stack() {
  std::array<char, 1 << 17> memory;
  stack_t stack{memory.data(), 0, memory.size()};
  struct sigaction action {};
  action.sa_handler = on_signal;
  action.sa_flags = SA_ONSTACK;
  sigaltstack(&stack, nullptr);
  sigaction(SIGUSR1, &action, nullptr);
  interrupted();
  stack.ss_flags = SS_DISABLE;
  sigaltstack(&stack, nullptr);
}

OUTLINED void resumes() {
  gpuprof_resume();
  calls = calls + 1;
}

// The first hook after the pause is an exit.
OUTLINED void entered_in_pause() {
  resumes();
  nap();
}

OUTLINED void pauses() {
  gpuprof_pause();
  entered_in_pause();
}

OUTLINED void ends_in_pause() {
  gpuprof_pause();
  calls = calls + 1;
}

OUTLINED void jumps_in_pause() {
  gpuprof_pause();
  std::longjmp(landing, 1);  // NOLINT(cert-err52-cpp)
}

OUTLINED void marks_region(bool jumps) {
  if (setjmp(landing) == 0) jumps ? jumps_in_pause() : ends_in_pause();  // NOLINT(cert-err52-cpp)
  gpuprof_resume();
  gpuprof_region_begin("after");
  usleep(1000);
  gpuprof_region_end("after");
  usleep(1000);
}

OUTLINED void resuming_fiber() {
  gpuprof_resume();
  first_fiber();
}

// With `--gpucc-functions=all` it has hooks, and the frame of its caller.
inline void inlined_in_pause() { calls = calls + 1; }

OUTLINED void began_in_pause() {
  for (int turn = 0; turn < 2; ++turn) switch_fiber(&scheduler_context, fiber_contexts.data());
  nap();
}

// The first event after the pause is a fiber's.
OUTLINED void wake_in_fiber(bool jumps) {
  make_fibers();
  makecontext(fiber_contexts.data(), resuming_fiber, 0);
  if (setjmp(landing) == 0) jumps ? jumps_in_pause() : ends_in_pause();  // NOLINT(cert-err52-cpp)
  if (!jumps) inlined_in_pause();
  jumps ? void(switch_fiber(&scheduler_context, fiber_contexts.data())) : began_in_pause();
  calls = calls + 1;
}

OUTLINED void begins() {
  gpuprof_region_begin("crossing");
  usleep(1000);
}

OUTLINED void ends() {
  usleep(1000);
  gpuprof_region_end("crossing");
  usleep(1000);
}

OUTLINED void crosses() {
  for (int i = 0; i < 10; ++i) begins(), ends();
}

OUTLINED void lookup(bool misses) {
  if (misses) usleep(kNap);
  calls = calls + 1;
}

OUTLINED void turns_slow() {
  for (int i = 0; i < 1'000'000; ++i) lookup(calls < 0);
  for (int i = 0; i < 50; ++i) lookup(calls > 0);
}
}

// Each calls its fiber's first hooked function from another place.
template <void (*kBody)(), int kPlace>
[[gnu::no_instrument_function]] void start_fiber() {
  kBody();
  calls = kPlace;
  switch_fiber(&small_fibers.at(running_fiber), &scheduler_context);
}

OUTLINED void hooked_root() {
  pausing();
  switch_fiber(&small_fibers.at(running_fiber), &scheduler_context);
}

template <void (*kEarlier)(), void (*kLater)()>
void uneven_pool() {
  pool({start_fiber<kEarlier, 0>, start_fiber<kEarlier, 1>, start_fiber<kEarlier, 2>, start_fiber<kLater, 3>,
        start_fiber<kLater, 4>, start_fiber<kLater, 5>},
       1 << 10);
}

int main(int /*count*/, char** arguments) {
  const std::map<std::string, void (*)()> scenarios = {
      {"exception", catcher},
      {"longjmp", lander},
      {"fibers", scheduler},
      {"unseen_fibers", [] { hide_switches(), scheduler(); }},
      {"unseen_fibers_on_thread", [] { hide_switches(), std::thread(scheduler).join(); }},
      {"fibers_on_thread", [] { std::thread(scheduler).join(); }},
      {"small_fibers",
       [] {
         pool({producer, consumer, producer, consumer, producer, consumer}, 0);
       }},
      {"reused_stack", reuse_stack},
      {"uneven_fibers", uneven_pool<producer, consumer>},
      {"pausing_fibers", uneven_pool<pausing, pausing>},
      {"hooked_roots",
       [] {
         pool({hooked_root, hooked_root, hooked_root, hooked_root, hooked_root, hooked_root}, 1 << 10);
       }},
      {"moving_fibers", move_fibers},
      {"unseen_moving_fibers", [] { hide_switches(), move_fibers(); }},
      {"signal_stack", with_signal_stack},
      {"pause", pauses},
      {"pause_into_fiber", [] { wake_in_fiber(false); }},
      {"pause_into_unseen_fiber", [] { hide_switches(), wake_in_fiber(false); }},
      {"region_after_pause", [] { marks_region(false); }},
      {"region_after_jump", [] { marks_region(true); }},
      {"pause_and_jump", [] { wake_in_fiber(true); }},
      {"crossing", crosses},
      {"turns_slow", turns_slow}};
  scenarios.at(arguments[1])();
}
