// Searches the user's own parameters, by building and running the program with each configuration.

#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>

#include "common/hash.hpp"
#include "common/message.hpp"
#include "common/parallel.hpp"
#include "common/text.hpp"
#include "tune/driver/build_site.hpp"
#include "tune/search/search.hpp"

namespace gpuprof::tune {
namespace {

constexpr size_t kPatience = 150;
constexpr size_t kFinalists = 3;
constexpr size_t kOriginalRuns = 3;
constexpr size_t kFinalRuns = 6;

struct Measured {
  TunerRan ran;
  double cost = 0;
};

class MacroTuning final : Runner {
 public:
  explicit MacroTuning(const Request& request)
      : request_(request),
        space_(request.space.value()),
        sites_(build_sites(request, std::min(request.jobs, space_.points.size() + 1))) {}

  Outcome run() && {
    measure_original();
    const std::string id = fmt::format("{} {} {} {} {} {} {}", joined(request_.command, "\n"), request_.build,
                                       request_.check, request_.tolerance, outcome_.tuning.objective,
                                       joined(request_.patterns, "\n"), original_binary_);
    Journal journal(request_.folder / fmt::format("{:016x}.journal", hash_of(id)));
    tell_user(fmt::format("searching {}{}", counted(space_.points.size(), "configuration"),
                          journal.trials().empty()
                              ? ""
                              : fmt::format(", of which {} were tried before", journal.trials().size())));
    const double of_runs = (kOriginalRuns + 2 * kFinalRuns + 2 * kFinalists) * originals_.front().seconds;
    search(space_, {}, *this, journal,
           {std::max(request_.budget_seconds - of_runs, request_.budget_seconds / 2), kPatience},
           [&](const Trial& trial, bool is_best) {
             const std::string what =
                 !trial.cost() ? trial.detail
                               : fmt::format("{:.2f} times as good{}", original_cost_ / *trial.cost(),
                                             is_best ? ", the best so far" : "");
             tell_user(
                 fmt::format("try {}, {}: {}", journal.trials().size(), text_of(trial.configuration), what));
           });
    outcome_.trials = journal.trials();
    choose_winner(journal);
    // The folder itself is left as it was found.
    if (sites_.size() == 1) sites_.front().build(original_);
    return std::move(outcome_);
  }

 private:
  size_t batch_size() const override { return sites_.size(); }

  void prepare(std::span<const Configuration> batch) override {
    for_each_in_parallel(std::min(batch.size(), sites_.size()), sites_.size(),
                         [&](size_t i) { sites_[i].build(batch[i]); });
  }

  BuildSite& site_of(const Configuration& configuration) {
    const auto found =
        std::ranges::find_if(sites_, [&](const BuildSite& site) { return site.holds(configuration); });
    return found != sites_.end() ? *found : sites_.front();
  }

  Trial run(const Configuration& configuration, const Journal& journal) override {
    const BuildSite::Built built = site_of(configuration).build(configuration);
    Trial trial{configuration, verdict::kCompile, built.failure, built.binary, {}, built.seconds};
    if (!built.failure.empty()) return trial;
    trial.verdict = verdict::kCorrect;
    if (const Trial* same = journal.correct_trial_of(built.binary)) {
      trial.measurements = same->measurements;
      return trial;
    }
    const Measured measured = measure(configuration);
    trial.detail = fault_of(measured, configuration);
    if (trial.detail.empty()) trial.measurements = {measured.cost};
    if (!trial.detail.empty())
      trial.verdict = measured.ran.has_overrun                           ? verdict::kTimeout
                      : measured.ran.status != originals_.front().status ? verdict::kRuntime
                                                                         : verdict::kCorrectness;
    return trial;
  }

  std::string fault_of(const Measured& measured, const Configuration& configuration) {
    const std::string fault =
        judge(request_, originals_, measured.ran, site_of(configuration).job().folder, configuration).fault;
    return fault.empty() && measured.cost <= 0 ? "it ran no kernel" : fault;
  }

  Measured measure(const Configuration& configuration) {
    BuildSite& site = site_of(configuration);
    site.build(configuration);
    Job job = site.job();
    job.limit_seconds = originals_.empty() ? 0 : 5 + 5 * originals_.front().seconds;
    const std::string& objective = outcome_.tuning.objective;
    const double joules = objective == "energy" ? request_.joules() : 0;
    Measured measured{run_with_tuner(job, {objective == "time" ? Task::Step::time : Task::Step::nothing,
                                           request_.folder, request_.patterns})};
    if (objective != "time")
      measured.cost = objective == "energy" ? request_.joules() - joules : measured.ran.seconds;
    for (const SurveyedKernel& kernel : measured.ran.survey) measured.cost += kernel.result.seconds;
    return measured;
  }

  // A program that needs the macros has the first configuration as its original.
  void measure_original() {
    tell_user("building and running the program as it is");
    if (!sites_.front().build(original_).failure.empty()) original_ = space_.at(0);
    const BuildSite::Built built = sites_.front().build(original_);
    if (!built.failure.empty()) throw std::runtime_error(built.failure);
    original_binary_ = built.binary;
    if (!original_.empty())
      outcome_.tuning.notes.push_back(
          "The program does not build without the macros, so it is compared with " + text_of(original_) +
          ".");
    outcome_.tuning.objective = request_.objective;
    Measured first = measure(original_);
    if (first.ran.status != 0) throw std::runtime_error("the program " + first.ran.failure());
    if (request_.objective == "time" && first.ran.survey.empty()) {
      if (!request_.patterns.empty())
        throw std::runtime_error("the program ran no kernel that matches " +
                                 joined(request_.patterns, " or "));
      outcome_.tuning.objective = "wall";
      first.cost = first.ran.seconds;
    }
    original_cost_ = first.cost;
    outcome_.shown = originals_.emplace_back(first.ran);
    while (request_.check.empty() && originals_.size() < kOriginalRuns)
      originals_.push_back(measure(original_).ran);
    if (const std::string fault = fault_of(first, original_); !fault.empty())
      throw std::runtime_error("with the program as it is, " + fault);
  }

  void choose_winner(const Journal& journal) {
    std::vector<Configuration> finalists = {original_};
    for (const Trial& trial : best_trials(journal, std::clamp<size_t>(sites_.size() - 1, 1, kFinalists)))
      finalists.push_back(trial.configuration);
    if (finalists.size() == 1)
      return outcome_.tuning.notes.push_back(
          "No configuration was right" +
          (journal.trials().empty() ? "." : ". With the first, " + journal.trials().front().detail));
    if (journal.trials().size() > 1 && best_trials(journal, 2).size() == 1 &&
        std::ranges::all_of(journal.trials(), [](const Trial& trial) { return trial.cost().has_value(); }))
      outcome_.tuning.notes.emplace_back(
          "All builds gave the same code. A source that defines a macro itself must do so under #ifndef.");
    tell_user("timing the best in turns with the original");
    prepare(finalists);
    const auto cost_now = [&](const Configuration& configuration) {
      return finalists.size() == 2 ? 0 : measure(configuration).cost + measure(configuration).cost;
    };
    std::map<double, Configuration> by_cost;
    for (const Configuration& finalist : std::span(finalists).subspan(1))
      by_cost.emplace(cost_now(finalist), finalist);
    race(by_cost.begin()->second);
  }

  // In a single folder each change of sides takes a build, so there a side has several runs in a row.
  void race(const Configuration& winner) {
    const size_t in_a_row = sites_.size() > 1 ? 1 : kFinalRuns / 2;
    std::array<std::vector<Measured>, 2> runs;
    for (size_t turn = 0; turn < 2 * kFinalRuns; ++turn) {
      const size_t side = (turn / in_a_row + 1) / 2 % 2;
      const Configuration& configuration = side == 0 ? original_ : winner;
      const std::string fault = fault_of(runs[side].emplace_back(measure(configuration)), configuration);
      if (!fault.empty() && side == 1)
        return outcome_.tuning.notes.push_back("The best was " + text_of(winner) + ", but in another run " +
                                               fault);
    }
    const auto gain_in = [&](auto value_of) {
      std::array<std::vector<double>, 2> values;
      for (size_t side = 0; side < runs.size(); ++side)
        std::ranges::transform(runs[side], std::back_inserter(values[side]), value_of);
      const bool has_all = std::ranges::count(values[0], 0.0) + std::ranges::count(values[1], 0.0) == 0;
      return has_all ? gain_of(values[0], values[1]) : Gain();
    };
    Tuning& tuning = outcome_.tuning;
    const bool is_real =
        tuning.objective_gain.emplace(gain_in([](const Measured& each) { return each.cost; })).is_real();
    if (is_real) {
      tuning.parameters = winner;
      tuning.program = gain_in([](const Measured& each) { return each.ran.seconds; });
    }
    for (const SurveyedKernel& kernel : runs[0].front().ran.survey) {
      tuning.gpu = kernel.gpu;
      KernelResult& result = tuning.kernels.emplace_back(kernel.result);
      result.tries = outcome_.trials.size();
      // The macros may be among its template's arguments.
      const auto stem_of = [](const std::string& name) {
        return name.substr(0, name.find_first_of("<(", 1));
      };
      if (is_real)
        result.gain = gain_in([&](const Measured& each) {
          double seconds = 0;
          for (const SurveyedKernel& other : each.ran.survey)
            seconds += stem_of(other.result.name) == stem_of(result.name) ? other.result.seconds : 0;
          return seconds;
        });
    }
  }

  const Request& request_;
  const Space& space_;
  std::deque<BuildSite> sites_;
  Configuration original_;
  std::string original_binary_;
  std::vector<Ran> originals_;
  double original_cost_ = 0;
  Outcome outcome_{};
};

}  // namespace

Outcome tune_macros(const Request& request) { return MacroTuning(request).run(); }

}  // namespace gpuprof::tune
