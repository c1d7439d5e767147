// How libgpuprof-tune comes into a program: through the driver for a survey or a search, preloaded for a run
// with the winners, and through the runtime for a program that has them built in.

#include <cstdlib>

#include "common/floating_point.hpp"
#include "common/message.hpp"
#include "cuda/error.hpp"
#include "tune/files.hpp"
#include "tuner/dispatch.hpp"
#include "tuner/process.hpp"
#include "tuner/stops.hpp"
#include "tuner/survey.hpp"

namespace gpuprof::tuner {
namespace {

using Step = tune::Task::Step;

void attempt(const char* failure, auto body) noexcept {
  const FloatingPointHeld held;
  try {
    body();
  } catch (const std::exception& error) {
    tell_user(std::string(failure) + ": " + error.what());
  }
}

void write_use() {
  attempt("the winners' launches were not counted",
          [] { write_own_file(tune::Task::kUse, tune::json_of(use_so_far())); });
}

[[gnu::constructor]] void on_load() {
  attempt("the winners are not used", [] {
    if (task() == nullptr || task()->step != Step::use_winners) return;
    for (const tune::SurveyedKernel& kernel : task()->kernels)
      use_winner(kernel.result.winner.value(), kernel.ptx);
    if (std::atexit(write_use) != 0) throw std::runtime_error("atexit failed");
  });
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): names of C's.
extern "C" int InitializeInjection() {
  attempt("this process is not tuned", [] {
    const Step step = task() != nullptr ? task()->step : Step::nothing;
    if (step == Step::time || step == Step::survey) start_survey();
    if (step == Step::search) start_stopping_at_launches();
  });
  return 1;
}

// Tuning starts from the kernels as they were written.
extern "C" void gpuprof_use_winner(const char* json) {
  attempt("a tuned kernel runs as it was written", [&] {
    try {
      if (task() == nullptr) use_winner(tune::parsed<tune::TunedKernel>(json));
    } catch (const cuda::Error& error) {
      // The program finds that out by itself, if it needs a GPU at all.
      if (error.fault() != cuda::Fault::no_driver) throw;
    }
  });
}
// NOLINTEND(readability-identifier-naming)

}  // namespace gpuprof::tuner
