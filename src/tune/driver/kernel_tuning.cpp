// Tunes an unchanged program in three steps: a run that surveys its kernels, one that stops at them, and runs
// with and without the winners.

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <stdexcept>

#include "common/hash.hpp"
#include "common/message.hpp"
#include "common/text.hpp"
#include "tune/driver/request.hpp"
#include "tune/files.hpp"
#include "tune/variants/source_changes.hpp"

namespace gpuprof::tune {
namespace {

namespace fs = std::filesystem;

constexpr double kLeastShare = 0.02;
constexpr size_t kMaxKernels = 8;
constexpr size_t kMaxRestarts = 16;
constexpr size_t kLeastRounds = 3;
constexpr size_t kMostRounds = 12;
// Of the budget.
constexpr double kShareOfRounds = 0.1;
constexpr double kLeastShareOfSearch = 0.2;
// What is left after the search for choosing and checking its winners.
constexpr double kShareOfTries = 0.7;

class KernelTuning {
 public:
  explicit KernelTuning(const Request& request)
      : request_(request),
        task_{.folder = request.folder, .patterns = request.patterns, .tolerance = request.tolerance} {}

  Outcome run() && {
    survey();
    if (!task_.kernels.empty()) search();
    std::erase_if(task_.kernels, [](const SurveyedKernel& kernel) { return !kernel.result.winner; });
    if (!task_.kernels.empty()) run_both_ways();
    return std::move(outcome_);
  }

 private:
  TunerRan run_step(Task::Step step, double limit_seconds = 0) {
    task_.step = step;
    return run_with_tuner({.command = request_.command, .limit_seconds = limit_seconds}, task_);
  }

  fs::path file_of(const SurveyedKernel& kernel, const char* suffix) const {
    return request_.folder / (kernel.id + suffix);
  }

  KernelResult& result_of(const SurveyedKernel& kernel) {
    return *std::ranges::find(outcome_.tuning.kernels, kernel.result.name, &KernelResult::name);
  }

  void survey() {
    tell_user("running the program to find its kernels");
    TunerRan ran = run_step(Task::Step::survey);
    outcome_.shown = ran;
    task_.run_seconds = ran.seconds;
    if (ran.survey.empty())
      throw std::runtime_error(
          ran.status != 0 ? "the program " + ran.failure()
          : request_.patterns.empty()
              ? "the program ran no kernel to its end, or did not call exit (see gpuprof doctor)"
              : "the program ran no kernel that matches " + joined(request_.patterns, " or "));
    if (ran.status != 0) outcome_.tuning.notes.push_back("The program " + ran.failure());
    std::ranges::stable_sort(ran.survey, std::greater(),
                             [](const SurveyedKernel& kernel) { return kernel.result.seconds; });
    outcome_.tuning.gpu = ran.survey.front().gpu;
    std::vector<KernelResult>& results = outcome_.tuning.kernels;
    // A kernel of several processes is tuned in the one that has most of it.
    for (SurveyedKernel& kernel : ran.survey) {
      const bool matters =
          !request_.patterns.empty() || results.empty() || kernel.result.share >= kLeastShare;
      if (!matters || std::ranges::count(results, kernel.result.name, &KernelResult::name) > 0) continue;
      if (kernel.result.reason.empty() && task_.kernels.size() == kMaxKernels)
        kernel.result.reason =
            fmt::format("only {} kernels are tuned at a time; name it with --kernels", kMaxKernels);
      results.push_back(kernel.result);
      if (kernel.result.reason.empty()) task_.kernels.push_back(std::move(kernel));
    }
  }

  // A search that goes on must stop at the same launch.
  void plan(SurveyedKernel& kernel, double seconds) const {
    kernel.id = fmt::format(
        "{:016x}", hash_of(fmt::format("{} {} {} {} {} {} {} {}", kernel.ptx, kernel.gpu, kernel.process,
                                       kernel.block[0], kernel.block[1], kernel.block[2],
                                       joined(request_.command, "\n"), request_.tolerance)));
    kernel.budget_seconds = seconds;
    if (const std::string earlier = contents_or_empty(file_of(kernel, ".plan")); !earlier.empty()) {
      kernel.chosen_launches = parsed<std::vector<SurveyedKernel>>(earlier).at(0).chosen_launches;
    } else {
      write_whole(file_of(kernel, ".plan"), json_of(std::vector{kernel}));
    }
  }

  void search() {
    const double budget = request_.budget_seconds;
    const double of_runs =
        2 * task_.run_seconds + std::max(2 * kLeastRounds * task_.run_seconds, kShareOfRounds * budget);
    const double seconds = kShareOfTries * std::max(budget - of_runs, kLeastShareOfSearch * budget);
    double weights = 0;
    for (const SurveyedKernel& kernel : task_.kernels) weights += std::sqrt(kernel.result.seconds);
    for (SurveyedKernel& kernel : task_.kernels)
      plan(kernel, seconds * std::sqrt(kernel.result.seconds) / weights);
    tell_user("running it again, to try variants of " + counted(task_.kernels.size(), "kernel"));
    TunerRan ran = run_step(Task::Step::search);
    // A crash that the tuner could not answer gets the two runs after which its journal leaves the variant
    // out.
    for (size_t runs = 0, crashes = 0;
         runs < kMaxRestarts &&
         (ran.wants_restart || (ran.status != outcome_.shown.status && ++crashes <= 2));
         ++runs) {
      tell_user("starting the program again");
      ran = run_step(Task::Step::search);
    }
    if (ran.status == outcome_.shown.status && !ran.wants_restart) {
      outcome_.shown = ran;
    } else {
      outcome_.tuning.notes.push_back("With the tuner in it, the program " + ran.failure());
    }
    for (SurveyedKernel& kernel : task_.kernels) take_result(kernel);
  }

  void take_result(SurveyedKernel& kernel) {
    KernelResult& result = result_of(kernel);
    if (const std::string text = contents_or_empty(file_of(kernel, ".json")); text.empty()) {
      result.reason = "the program did not come to the chosen launch again";
    } else {
      result = parsed<KernelResult>(text);
    }
    if (result.winner) result.changes = source_changes(result, *result.winner, request_.members_of(kernel));
    kernel.result = result;
    for (const Journal journal(file_of(kernel, ".journal")); Trial trial : journal.trials()) {
      trial.configuration["kernel"] = result.name;
      outcome_.trials.push_back(std::move(trial));
    }
  }

  void run_both_ways() {
    // CUDA's start-up varies widely, so time that the search has left goes into more rounds.
    const double spent = std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
    const double budget = request_.budget_seconds;
    const double time = std::clamp(budget - spent, kShareOfRounds * budget, 2 * kShareOfRounds * budget);
    const auto rounds =
        static_cast<size_t>(std::clamp<double>(time / (2 * task_.run_seconds), kLeastRounds, kMostRounds));
    tell_user(fmt::format("running it {} times with the winners and without", rounds));
    std::vector<Ran> plain;
    std::vector<TunerRan> tuned;
    std::array<std::vector<double>, 2> seconds;
    Verdict verdict;
    for (size_t round = 0; round < rounds; ++round) {
      seconds[0].push_back(plain.emplace_back(run_step(Task::Step::nothing)).seconds);
      const TunerRan& ran =
          tuned.emplace_back(run_step(Task::Step::use_winners, 30 + 10 * task_.run_seconds));
      double set_up = 0;
      for (const Use& use : ran.uses) set_up = std::max(set_up, use.set_up_seconds);
      seconds[1].push_back(ran.seconds - set_up);
    }
    plain.push_back(outcome_.shown);
    // The last run's files are there for the check.
    for (const TunerRan& ran : tuned) {
      if (verdict.fault.empty() && (request_.check.empty() || &ran == &tuned.back()))
        verdict = judge(request_, plain, ran);
    }
    if (!verdict.fault.empty() && !verdict.is_of_numbers) return drop_winners(verdict.fault);
    if (!verdict.fault.empty())
      outcome_.tuning.notes.push_back("With the winners " + verdict.fault +
                                      ". If that is a result and no time, give --check.");
    outcome_.tuning.program = gain_of(seconds[0], seconds[1]);
    note_launches_without_winner(tuned.back().uses);
  }

  void drop_winners(const std::string& why) {
    for (const SurveyedKernel& kernel : task_.kernels) {
      KernelResult& result = result_of(kernel);
      result.winner.reset();
      result.gain = {};
      result.changes = {};
      result.reason = "the program went wrong with the winners: " + why;
    }
  }

  void note_launches_without_winner(const std::vector<Use>& uses) {
    for (const SurveyedKernel& kernel : task_.kernels) {
      uint64_t used = 0;
      uint64_t passed_over = 0;
      for (const Use& use : uses) {
        used += use.launches.at(kernel.symbol).first;
        passed_over += use.launches.at(kernel.symbol).second;
      }
      if (passed_over > 0 || used == 0)
        outcome_.tuning.notes.push_back(
            fmt::format("The winner of {} served {} of its {} launches, so the changes do not suit them all.",
                        kernel.result.name, used, std::max(used + passed_over, kernel.result.launches)));
    }
  }

  const Request& request_;
  const std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  Task task_;
  Outcome outcome_{};
};

}  // namespace

Outcome tune_kernels(const Request& request) { return KernelTuning(request).run(); }

}  // namespace gpuprof::tune
