#include "runtime/core/session.hpp"

#include <dlfcn.h>
#include <unistd.h>

#include <cstdio>
#include <ctime>

#include "common/file.hpp"
#include "common/message.hpp"
#include "common/signals.hpp"
#include "common/text.hpp"
#include "runtime/core/late_modules.hpp"
#include "runtime/core/parking.hpp"
#include "runtime/core/sandbox.hpp"
#include "runtime/core/threads.hpp"
#include "runtime/hooks/hook_removal.hpp"
#include "runtime/hooks/hooks.hpp"
#include "runtime/hooks/sites.hpp"
#include "runtime/sources/mpi/wrappers.hpp"
#include "runtime/sources/stacks/source.hpp"

namespace gpuprof::runtime {
namespace {

std::vector<std::string> arguments_of_this_process() {
  const std::string command_line = contents_or_empty("/proc/self/cmdline");
  const auto words = split(command_line, '\0');
  // The first word is the program, and the last is what follows the final terminator.
  return words.size() > 2 ? std::vector<std::string>(words.begin() + 1, words.end() - 1)
                          : std::vector<std::string>();
}

bool is_set(const char* flag) {
  const auto* const found = static_cast<const bool*>(dlsym(RTLD_DEFAULT, flag));
  // The program must not find an error of ours there.
  dlerror();
  return found != nullptr && *found;
}

uint32_t stack_rate_of(const Settings& settings, bool is_preloaded) {
  return settings.stack_rate.value_or(is_preloaded ? kDefaultStackRate : 0);
}

}  // namespace

Session::Session(const Settings& settings, channel::FamilyBlock& family)
    : pid_(getpid()),
      clock_is_tsc_(family.clock_is_tsc),
      settings_(settings),
      is_preloaded_(is_set("gpuprof_is_preloading")),
      spool_(family, {.may_become_rank = is_preloaded_ || has_known_mpi(),
                      .is_bystander = is_preloaded_,
                      .is_sampled = stack_rate_of(settings, is_preloaded_) > 0}),
      cpu_counters_(spool_, settings.metrics),
      recorder_(spool_, cpu_counters_, settings.throttles ? std::optional(settings.throttle) : std::nullopt),
      pauses_(spool_, settings.window),
      annotations_(spool_, pauses_),
      modules_(spool_, settings.filter),
      sources_(make_optional_sources(spool_, settings)) {
  if (const uint32_t rate = stack_rate_of(settings, is_preloaded_))
    sources_.push_back(make_stacks_source(spool_, recorder_, rate));
}

bool Session::is_sampled() const { return stack_rate_of(settings_, is_preloaded_) > 0; }

void Session::start() {
  if (!spool_.takes_events()) return;
  spool_.add(spool::Process{0, "", executable_path(), arguments_of_this_process()});
  tell_sources(&Source::start);
  if (is_preloaded_) {
    spool_.add_at_end(channel::ClosingRemark::gpu,
                      spool::Note{"no GPU in this trace: the program did not initialise CUDA"});
  } else {
    start_gpu();
  }
  modules_.record_new_modules(ModuleWatcher::Moment::loading);
  start_hooks(recorder_, clock_is_tsc_, !cpu_counters_.empty());
  follow_preloaded_library();
  pauses_.start();
  recorder_.register_this_thread();
  // Without a driver there is no CUPTI to load, which is nearly all of the time so far.
  if (gpu() != nullptr && gpu()->has_driver()) note_start_up(StartUp::set_up);
}

void Session::take_part() {
  spool_.take_part();
  if (!spool_.block().is_left_behind.exchange(false)) return;
  tell_user("the run has ended, so process " + std::to_string(getpid()) +
            " is recorded in a new folder beside the run's");
  pauses_.resume_after_being_left();
}

void Session::start_gpu() {
  if (has_started_gpu_.exchange(true)) return;
  take_part();
  spool_.add_at_end(channel::ClosingRemark::gpu, {});
  const StartingOwnThreads own;
  GpuRecorder* const recorder = make_gpu_recorder(spool_, annotations_.labels(), settings_).release();
  recorder->start();
  gpu_ = recorder;
}

void Session::save_now() {
  tell_sources(&Source::save);
  modules_.record_new_modules(ModuleWatcher::Moment::running);
  spool_.ask(channel::MessageKind::save);
}

void Session::discard() {
  tell_sources(&Source::finish);
  stop_hooks();
}

void Session::withdraw(const char* lost) noexcept {
  tell_sources(&Source::save_waited_work);
  stop_hooks();
  tell_sources(&Source::stop_signals);
  spool_.count_loss(lost);
  // As after an exec, the process goes on, and its status will not be known.
  announce(channel::Ending::exec, 0);
  spool_.block().is_finished = true;
  spool_.wake_spooler();
}

void Session::announce(channel::Ending ending, int status) noexcept {
  const int saved_errno = errno;
  channel::ProcessBlock& block = spool_.block();
  block.exit_status = status;
  block.ending_ticks = ticks();
  if (timespec used{}; clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used) == 0)
    block.ending_cpu_nanoseconds = uint64_t{1'000'000'000} * used.tv_sec + used.tv_nsec;
  block.ending = ending;
  if (ending == channel::Ending::exec) spool_.wake_spooler();
  errno = saved_errno;
}

void Session::finish(int status, Exit exit) noexcept {
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, nullptr);
  // What exit() does next. A job that is killed during a long merge must not lose that output.
  if (exit == Exit::normal) fcloseall();
  // For good: unwatched, the process would be gone before another came.
  sigset_t all;
  sigset_t program_mask;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &program_mask);
  if (exit == Exit::abrupt) tell_sources(&Source::before_abrupt_exit);
  // A fork may have left the loader's lock held for ever.
  if (is_recording() && spool_.block().forked_from == 0)
    modules_.record_new_modules(ModuleWatcher::Moment::exiting);
  stop_hooks();
  announce(channel::Ending::exit, status);
  if (spool_.block().is_root) wait_for_merge(program_mask);
  spool_.block().is_finished = true;
  spool_.wake_spooler();
}

// The user may end the wait, and the merge then goes on by itself.
void Session::wait_for_merge(const sigset_t& program_mask) noexcept {
  sigset_t interrupts;
  sigemptyset(&interrupts);
  for (const int signal : {SIGHUP, SIGINT, SIGQUIT, SIGTERM}) {
    struct sigaction action {};
    if (sigismember(&program_mask, signal) == 0 && sigaction(signal, nullptr, &action) == 0 &&
        action.sa_handler != SIG_IGN)
      sigaddset(&interrupts, signal);
  }
  const OtherThreadsParked parked;
  channel::ProcessBlock& block = spool_.block();
  block.is_finished = true;
  const timespec no_wait{};
  spool_.await([&] { return block.may_end || sigtimedwait(&interrupts, nullptr, &no_wait) > 0; });
}

// The child goes on with these, so no other thread may be in the middle of one.
// The first also keeps two forks apart.
void Session::before_fork() {
  adopt_forked_child();
  modules_.mutex().lock();
  pauses_.mutex().lock();
  annotations_.labels().mutex().lock();
  tell_sources(&Source::before_fork);
}

void Session::after_fork_in_parent() {
  const std::lock_guard modules(modules_.mutex(), std::adopt_lock);
  pauses_.mutex().unlock();
  annotations_.labels().mutex().unlock();
  tell_sources(&Source::after_fork_in_parent);
}

void Session::after_fork_in_child() {
  annotations_.labels().mutex().unlock();
  pauses_.mutex().unlock();
  modules_.mutex().unlock();
  adopt_forked_child();
  if (is_recording()) pauses_.go_on_in_child();
  tell_sources(&Source::go_on_in_child);
  if (is_recording()) cpu_counters_.restart_in_child();
}

void Session::adopt_forked_child() noexcept {
  if (is_sandboxed || pid_.exchange(getpid()) == getpid()) return;
  const int saved_errno = errno;
  const SignalsBlocked blocked;
  gpuprof_hook_mode = GPUPROF_HOOKS_OFF;
  recorder_.forget_threads();
  tell_sources(&Source::leave_to_parent);
  Annotations::forget_open_regions();
  if (spool_.reopen_in_child()) {
    report_throttled_sites(spool_);
    hand_over_removed_hooks(spool_);
    pause_hooks(pauses_.is_paused());
  } else {
    stop_hooks();
  }
  errno = saved_errno;
}

void* Session::replacement_for(const Import& import, const Source* after) noexcept {
  for (const std::unique_ptr<Source>& source : sources_) {
    if (void* const function = after == nullptr ? source->replacement_for(import) : nullptr) return function;
    if (source.get() == after) after = nullptr;
  }
  return gpu() != nullptr ? gpu()->replacement_for(import) : nullptr;
}

void Session::note_kernel_stub(const void* function) {
  spool_.add(spool::KernelStub{reinterpret_cast<uintptr_t>(function), ticks()});
}

}  // namespace gpuprof::runtime
