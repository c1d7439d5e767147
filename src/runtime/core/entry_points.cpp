// Every way into the runtime but the function hooks: loading, exit, fork, gpuprof.h, NVTX, the driver and
// wrapped CUDA calls.

#include <pthread.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>

#include "common/floating_point.hpp"
#include "common/install.hpp"
#include "common/message.hpp"
#include "counters/probed/probed_counters.hpp"
#include "cuda/library.hpp"
#include "gpuprof.h"
#include "runtime/core/guest.hpp"
#include "runtime/core/link_api.h"
#include "runtime/core/sandbox.hpp"
#include "runtime/core/sandbox_mark.h"
#include "runtime/core/session.hpp"
#include "runtime/hooks/hooks.hpp"
#include "runtime/output/spooler_link.hpp"
#include "runtime/sources/mpi/wrappers.hpp"
#include "runtime/sources/probes/call.hpp"

namespace gpuprof::runtime {
namespace {

std::atomic<Session*> session = nullptr;

template <class Body>
void while_recording(Body body) noexcept {
  if (is_recording()) as_guest("an event was not recorded", [&] { body(*session.load()); });
}

void finish_at_exit(int status, void* /*unused*/) {
  if (Session* const own = session_of_this_process()) own->finish(status, Session::Exit::normal);
}

// The recording ends after the last exit handler and the last destructor. Our handler comes after all
// destructors if the program was linked with us, and before them if we were loaded later. A handler that a
// destructor registers comes after them in any case.
bool handler_has_run = false;
bool destructor_has_run = false;

void note_exit(int status, void* /*unused*/) {
  handler_has_run = true;
  if (destructor_has_run) return finish_at_exit(status, nullptr);
  if (Session* const own = session_of_this_process()) own->announce(channel::Ending::exit, status);
}

[[gnu::destructor]] void on_unload() {
  destructor_has_run = true;
  // If this fails, the spooler finishes the run after the process has ended.
  if (handler_has_run) on_exit(finish_at_exit, nullptr);
}

template <void (Session::*kStep)()>
void at_fork() {
  if (!is_sandboxed) as_guest("fork", [] { (session.load()->*kStep)(); });
}

void start_session() {
  if (gpuprof_is_in_sandbox()) return;
  pin_standard_error();
  const Settings settings = settings_from_environment();
  for (const std::string& complaint :
       settings.run_folder.empty() ? settings.complaints : std::vector<std::string>())
    tell_user(complaint);
  channel::FamilyBlock* const family = settings.mode != Mode::off ? join_or_start_family(settings) : nullptr;
  if (family == nullptr) return;
  channel::use_clock(family->clock_is_tsc);
  session = new Session(settings, *family);
  if (on_exit(note_exit, nullptr) != 0 ||
      pthread_atfork(at_fork<&Session::before_fork>, at_fork<&Session::after_fork_in_parent>,
                     at_fork<&Session::after_fork_in_child>) != 0) {
    throw std::runtime_error("cannot register for exit and fork");
  }
  session.load()->start();
}

[[gnu::constructor]] void on_load() {
  stop_hooks();
  as_guest("not recording", start_session);
}

void act(gpuprof_action action, std::string_view name, std::string_view text, double number) noexcept {
  using spool::LabelKind;
  while_recording([&](Session& current) {
    switch (action) {
      case GPUPROF_REGION_BEGIN:
      case GPUPROF_PHASE_BEGIN:
        return current.annotations().begin_region(
            action == GPUPROF_PHASE_BEGIN ? LabelKind::phase : LabelKind::region, name);
      case GPUPROF_REGION_END:
      case GPUPROF_PHASE_END:
        return current.annotations().end_region(
            action == GPUPROF_PHASE_END ? LabelKind::phase : LabelKind::region, name);
      case GPUPROF_COUNTER:
        return current.annotations().count(name, number);
      case GPUPROF_METADATA:
        return current.annotations().describe(name, text);
      case GPUPROF_PAUSE:
      case GPUPROF_RESUME:
        return current.pauses().set_paused_by_program(action == GPUPROF_PAUSE);
      case GPUPROF_SAVE:
        return current.save_now();
    }
  });
}

}  // namespace

Session* current_session() noexcept { return session; }

Session* session_of_this_process() noexcept {
  if (is_sandboxed) return nullptr;
  hook_mode();
  return session != nullptr && session.load()->pid() == getpid() ? session.load() : nullptr;
}

}  // namespace gpuprof::runtime

using namespace gpuprof::runtime;

// NOLINTBEGIN(readability-identifier-naming): NVTX and the driver chose these names.
extern "C" {

void gpuprof_act(gpuprof_action action, const char* name, const char* text, double number) {
  act(action, name != nullptr ? name : "", text != nullptr ? text : "", number);
}

void gpuprof_note_kernel_stub(const void* function) {
  while_recording([&](Session& current) { current.note_kernel_stub(function); });
}

void gpuprof_note_module_loaded() {
  while_recording([](Session& current) {
    load_mpi_wrappers();
    current.modules().record_new_modules(ModuleWatcher::Moment::loading);
  });
}

void gpuprof_note_missing_hooks() {
  static std::atomic_flag is_noted;
  while_recording([](Session& current) {
    if (!is_noted.test_and_set())
      current.spool().add(gpuprof::spool::Loss{
          "the host functions of files compiled with -flto, as gpucc did not link them"});
  });
}

void gpuprof_note_counting_twins(const char* results) {
  as_guest("kernels will not count themselves",
           [&] { gpuprof::counters::ProbedCounters::instance().note_twins(results); });
}

void gpuprof_note_winner(const char* winner) {
  as_guest("a tuned kernel runs as it was written", [&] {
    const gpuprof::cuda::Library tuner("gpuprof's tuner",
                                       {gpuprof::library_folder_from_library() / "libgpuprof-tune.so.0"},
                                       gpuprof::cuda::Fault::other);
    tuner.function<void(const char*)>("gpuprof_use_winner")(winner);
  });
}

int gpuprof_call_cuda(gpuprof_cuda_function* function, const uintptr_t* words) {
  WrappedCall call(*function, words);
  if (GpuRecorder* const gpu = session != nullptr ? session.load()->gpu() : nullptr)
    as_guest("a CUDA call was not recorded", [&] { gpu->handle(call); });
  return call.make();
}

int InitializeInjectionNvtx2(void* export_tables) {
  using gpuprof::cuda::NvtxListener;
  while_recording([](Session& current) { current.take_part(); });
  return static_cast<int>(gpuprof::cuda::attach_to_nvtx(
      export_tables,
      []() -> NvtxListener* { return is_recording() ? &session.load()->annotations() : nullptr; },
      [](void* stream) {
        GpuRecorder* const gpu = session.load()->gpu();
        return gpu != nullptr ? gpu->id_of_stream(stream) : 0;
      }));
}

int InitializeInjectionNvtxExtension(const void* module) {
  gpuprof::cuda::attach_to_nvtx_extension(module);
  return 1;
}

// The driver calls it early in cuInit, after loading us for CUDA_INJECTION64_PATH.
int InitializeInjection() {
  while_recording([](Session& current) {
    const StartUpScope set_up(StartUp::set_up);
    current.start_gpu();
  });
  note_driver_starting();
  return 1;
}
}
// NOLINTEND(readability-identifier-naming)
