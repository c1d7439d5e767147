#include "tuner/kernel_search.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <chrono>

#include "tune/files.hpp"
#include "tune/search/search.hpp"
#include "tune/variants/candidates.hpp"
#include "tuner/process.hpp"

namespace gpuprof::tuner {
namespace {

using tune::Trial;
using tune::Variant;
using Contestant = std::unique_ptr<Replay::Contestant>;

constexpr size_t kPatience = 60;
constexpr size_t kFinalists = 4;
// A change stays in the winner only if that loses more than this without it.
constexpr double kLeastWorth = 1.01;
// Less does not pay for the checks at each launch.
constexpr double kLeastGain = 1.02;
constexpr size_t kMaxSimplifications = 16;

std::string short_name(const std::string& name) { return name.substr(0, name.find('(', 1)); }

tune::Resources resources_of(const cuda::KernelLaunch& launch) {
  const cuda::FunctionUsage usage = cuda::usage_of(cuda::function_of(launch.kernel));
  const cuda::MultiprocessorLimits limits = cuda::limits_of_multiprocessor();
  return {usage.registers,
          usage.local_bytes,
          usage.static_shared_bytes + launch.shared_bytes,
          cuda::describe_device(cuda::device_of_current_context()).multiprocessors,
          limits.threads,
          limits.blocks,
          limits.shared_bytes};
}

tune::TunedKernel unchanged(const tune::SurveyedKernel& kernel, const tune::KernelCode& code) {
  tune::TunedKernel original{kernel.symbol, code.hash(),   code.target(), kernel.gpu, {},
                             kernel.block,  {kernel.block}};
  for (const auto& bytes : kernel.arguments) original.parameter_bytes.push_back(bytes.size());
  return original;
}

class VariantRunner final : public tune::Runner {
 public:
  VariantRunner(Replay& replay, const tune::Candidates& candidates,
                std::optional<tune::Configuration>& running)
      : replay_(replay), candidates_(candidates), running_(running) {}

  Trial run(const tune::Configuration& configuration, const tune::Journal& journal) override {
    Trial trial{configuration, tune::verdict::kCompile};
    running_ = configuration;
    try {
      const auto start = std::chrono::steady_clock::now();
      const Contestant contestant = replay_.build(candidates_.variant_of(configuration));
      trial.compile_seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
      trial.verdict = tune::verdict::kRuntime;
      if (contestant == nullptr) throw std::runtime_error("its grid would be too large");
      trial.binary = contestant->built->identity();
      if (const Trial* same = journal.correct_trial_of(trial.binary)) {
        trial.measurements = same->measurements;
      } else if (trial.detail = replay_.check(*contestant, task()->tolerance); trial.detail.empty()) {
        for (size_t runs = replay_.runs_within(0.02, 1, 9); runs > 0; --runs)
          trial.measurements.push_back(replay_.time(contestant.get()));
      }
      trial.verdict = trial.detail.empty() ? tune::verdict::kCorrect : tune::verdict::kCorrectness;
    } catch (const std::runtime_error& error) {
      trial.detail = error.what();
    }
    running_.reset();
    return trial;
  }

 private:
  Replay& replay_;
  const tune::Candidates& candidates_;
  std::optional<tune::Configuration>& running_;
};

}  // namespace

KernelSearch::KernelSearch(const tune::SurveyedKernel& kernel)
    : kernel_(kernel),
      stem_(std::filesystem::path(task()->folder) / kernel.id),
      module_(kernel.ptx),
      code_(module_, kernel.ptx, kernel.symbol),
      original_(unchanged(kernel, code_)),
      result_(kernel.result) {
  const std::string earlier = contents_or_empty(stem_.string() + ".json");
  if (earlier.empty()) return;
  result_ = tune::parsed<tune::KernelResult>(earlier);
  visited_ = 1;
}

bool KernelSearch::wants_next_launch() {
  ++launches_;
  return visited_ < kernel_.chosen_launches.size() && launches_ >= kernel_.chosen_launches[visited_] &&
         (visited_ == 0 || result_.winner);
}

void KernelSearch::visit(const cuda::KernelLaunch& launch, const cuda::Allocations::Reachable& memory) {
  const bool is_first = visited_++ == 0;
  std::optional<Replay> replay;
  try {
    replay.emplace(code_, original_, launch, memory, 10 + 2 * task()->run_seconds,
                   std::bind_front(&KernelSearch::restart, this));
    if (is_first) {
      search(*replay, launch);
    } else {
      confirm(*replay);
    }
  } catch (const std::runtime_error& error) {
    give_up(error.what());
  }
  if (replay) replay->finish();
}

void KernelSearch::restart(const std::string& why, bool has_overrun) {
  if (running_) {
    tune::Journal(stem_.string() + ".journal")
        .end({*running_, has_overrun ? tune::verdict::kTimeout : tune::verdict::kRuntime, why});
    show_progress(short_name(result_.name) + ": " + tune::text_of(*running_) + " is left out, as " + why);
  } else {
    give_up("as it was run again, " + why);
  }
  tune::write_whole(stem_.parent_path() / tune::Task::kRestart, "");
  _exit(1);
}

void KernelSearch::give_up(const std::string& reason) {
  visited_ = kernel_.chosen_launches.size();
  result_.winner.reset();
  result_.gain = {};
  result_.reason = reason;
  save();
  show_progress(short_name(result_.name) + ": " + reason);
}

void KernelSearch::search(Replay& replay, const cuda::KernelLaunch& launch) {
  const tune::Candidates candidates(code_, kernel_,
                                    {shape_of(launch.grid), launch.arguments, cuda::allocation_of},
                                    resources_of(launch), task()->tolerance > 0);
  const std::string name = short_name(result_.name);
  tune::Journal journal(stem_.string() + ".journal");
  show_progress(fmt::format(
      "{}: launch {} has {} variants{}", name, launches_, candidates.space().points.size() - 1,
      journal.trials().empty() ? ""
                               : fmt::format(", of which {} were tried before", journal.trials().size())));
  const double original = replay.time(nullptr);
  VariantRunner runner(replay, candidates, running_);
  tune::search(candidates.space(), candidates.first_tries(), runner, journal,
               {kernel_.budget_seconds, kPatience},
               [&, shown = kLeastGain](const Trial& trial, bool is_best) mutable {
                 const double speedup = is_best ? original / trial.cost().value_or(original) : 0;
                 if (speedup < shown) return;
                 shown = 1.05 * speedup;
                 show_progress(fmt::format("{}: try {} is about {:.2f} times as fast", name,
                                           journal.trials().size(), speedup));
               });
  result_.tries = journal.trials().size();
  std::vector<Variant> finalists;
  for (const Trial& trial : tune::best_trials(journal, kFinalists))
    finalists.push_back(candidates.variant_of(trial.configuration));
  if (finalists.empty())
    return give_up("no variant could be used" +
                   (journal.trials().empty() ? "" : ": " + journal.trials().front().detail));
  choose_winner(replay, finalists);
}

// The best of many tries looks better than it is, so the gain comes from new runs.
void KernelSearch::choose_winner(Replay& replay, const std::vector<Variant>& finalists) {
  Contestant best;
  const auto challenge = [&](const Variant& variant, double least_gain) {
    Contestant other = replay.build(variant);
    if (other == nullptr || !replay.check(*other, task()->tolerance).empty()) return false;
    if (best != nullptr && other->built->identity() != best->built->identity() &&
        replay.race(best.get(), other.get(), replay.runs_within(0.1, 2, 12)).speedup < least_gain)
      return false;
    best = std::move(other);
    return true;
  };
  for (const Variant& variant : finalists) challenge(variant, 1);
  const size_t pairs = replay.runs_within(0.5, 4, 30);
  const auto is_worth_it = [&] {
    if (best != nullptr) result_.gain = replay.race(nullptr, best.get(), pairs);
    return result_.gain.is_real() && result_.gain.speedup >= kLeastGain;
  };
  if (!is_worth_it()) return give_up("no variant was faster beyond the noise");
  // Fewer changes are less to do in the source, and fewer assumptions for a launch to break.
  std::vector<Variant> simpler = tune::simpler_variants(best->variant, kernel_.block);
  for (size_t next = 0, left = replay.runs_within(2, 4, kMaxSimplifications);
       next < simpler.size() && left > 0; --left) {
    if (!challenge(simpler[next], 1 / kLeastWorth)) {
      ++next;
    } else {
      simpler = tune::simpler_variants(best->variant, kernel_.block);
    }
  }
  if (best->variant == original_.variant)
    return give_up("it only got faster by being compiled again, with ptxas's usual options");
  if (!is_worth_it()) return give_up("no variant was faster beyond the noise");
  result_.winner = original_;
  result_.winner->variant = best->variant;
  save();
  show_progress(
      fmt::format("{}: the winner is {:.2f} times as fast", short_name(result_.name), result_.gain.speedup));
}

void KernelSearch::confirm(Replay& replay) {
  const Contestant winner = replay.build(result_.winner.value().variant);
  const std::string why = winner != nullptr ? replay.check(*winner, task()->tolerance) : "";
  if (!why.empty()) give_up(fmt::format("the winner was wrong at launch {}: {}", launches_, why));
}

void KernelSearch::save() const { tune::write_whole(stem_.string() + ".json", tune::json_of(result_)); }

}  // namespace gpuprof::tuner
