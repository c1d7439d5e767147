#include "tuner/replay.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "tune/variants/parameters.hpp"
#include "tuner/process.hpp"

namespace gpuprof::tuner {
namespace {

// More than this is no rounding.
constexpr double kLargestSpread = 1e-3;
constexpr size_t kRunsForSpread = 6;
constexpr double kLeastLimitSeconds = 2;
constexpr double kMostSlowdown = 50;

}  // namespace

Replay::Replay(const tune::KernelCode& code, tune::TunedKernel original, const cuda::KernelLaunch& launch,
               const cuda::Allocations::Reachable& memory, double longest_seconds, cuda::OnLoss on_loss)
    : code_(code),
      original_(std::move(original)),
      launch_(launch),
      function_(cuda::function_of(launch.kernel)),
      bench_(std::move(on_loss)),
      limit_seconds_(longest_seconds) {
  require_known_memory(memory);
  checkpoint_ = std::make_unique<Checkpoint>(bench_, memory.on_gpu);
  try {
    take_first_runs(memory.on_host);
  } catch (const std::runtime_error&) {
    finish();
    throw;
  }
}

void Replay::require_known_memory(const cuda::Allocations::Reachable& memory) const {
  const tune::PointerUses uses(code_);
  if (uses.writes_anywhere && memory.has_foreign_memory)
    throw std::runtime_error(
        "it writes through pointers that may lead to another GPU or process, or to the GPU's heap");
  for (const tune::Slot& slot : uses.written) {
    const uint64_t address = tune::bits_in(launch_.arguments, slot);
    // It may lie a little outside its array, as one does whose indexes begin at 1.
    const auto is_near = [&](const cuda::GpuRange& range) {
      return address - range.address + 4096 < range.bytes + 8192;
    };
    if (tune::may_be_pointer(address) && std::ranges::none_of(memory.on_gpu, is_near) &&
        std::ranges::none_of(memory.on_host, is_near))
      throw std::runtime_error(
          "it writes to memory that cannot be saved, such as another GPU's or process's");
  }
}

// The host's memory is saved for the first run alone, as other threads may be using it.
void Replay::take_first_runs(const std::vector<cuda::GpuRange>& on_host) {
  {
    Checkpoint host(bench_, on_host);
    seconds_ = run(nullptr);
    if (host.has_changed()) {
      host.restore();
      bench_.wait();
      throw std::runtime_error("it writes to the host's memory, where the program may be watching");
    }
  }
  limit_seconds_ = std::max(kLeastLimitSeconds, kMostSlowdown * seconds_);
  checkpoint_->take_as_expected();
  const double limit = code_.adds_floats_atomically() ? kLargestSpread : 0;
  for (size_t runs = limit > 0 ? runs_within(2, 2, kRunsForSpread) : 1; runs > 0; --runs) {
    checkpoint_->restore();
    seconds_ = std::min(seconds_, run(nullptr));
    spread_ = std::max(spread_, checkpoint_->deviation(code_.float_bytes(), limit));
    if (spread_ > limit)
      throw std::runtime_error(
          "its results differ from run to run by more than rounding, so no variant can be checked");
  }
}

void Replay::finish() {
  checkpoint_->restore();
  bench_.wait();
}

std::unique_ptr<Replay::Contestant> Replay::build(const tune::Variant& variant) {
  tune::TunedKernel tuned = original_;
  tuned.variant = variant;
  const auto shape = tune::launch_for(tuned, shape_of(launch_.grid), shape_of(launch_.block),
                                      launch_.arguments, cuda::allocation_of);
  if (!shape) return nullptr;
  auto built = std::make_unique<BuiltVariant>(code_, tuned, function_);
  built->update_constants(bench_.stream());
  bench_.wait();
  return std::make_unique<Contestant>(Contestant{std::move(built), variant, *shape});
}

double Replay::run(const Contestant* contestant) {
  std::vector<void*> arguments(launch_.arguments, launch_.arguments + original_.parameter_bytes.size());
  bench_.wait();
  if (contestant == nullptr) {
    bench_.launch(function_, {launch_.grid, launch_.block, launch_.shared_bytes}, arguments.data());
  } else {
    events::ProbeArgument last = last_argument_for(contestant->shape);
    arguments.push_back(&last);
    bench_.launch(
        contestant->built->twin().function,
        {extent_of(contestant->shape.grid), extent_of(contestant->variant.block), launch_.shared_bytes},
        arguments.data());
  }
  bench_.wait(std::chrono::duration<double>(limit_seconds_));
  return bench_.seconds();
}

std::string Replay::check(const Contestant& contestant, double tolerance) {
  // Two runs of the original may lie on either side of the one that is expected.
  const double allowed = std::max(2 * spread_, contestant.variant.has_fast_maths ? tolerance : 0);
  checkpoint_->restore();
  run(&contestant);
  const double deviation = checkpoint_->deviation(code_.float_bytes(), allowed);
  if (deviation <= allowed) return "";
  checkpoint_->restore();
  return allowed == 0 ? "its results differ from the original's"
                      : fmt::format("its results differ by more than {:.2g}", allowed);
}

double Replay::time(const Contestant* contestant) {
  checkpoint_->restore_results();
  return run(contestant);
}

size_t Replay::runs_within(double seconds, size_t least, size_t most) const {
  return static_cast<size_t>(
      std::clamp<double>(seconds / seconds_, static_cast<double>(least), static_cast<double>(most)));
}

tune::Gain Replay::race(const Contestant* before, const Contestant* after, size_t pairs) {
  std::array<std::vector<double>, 2> seconds;
  for (size_t turn = 0; turn < 2 * pairs; ++turn) {
    // Each is the first of every other pair.
    const size_t side = (turn + 1) / 2 % 2;
    seconds[side].push_back(time(side == 0 ? before : after));
  }
  return tune::gain_of(seconds[0], seconds[1]);
}

}  // namespace gpuprof::tuner
