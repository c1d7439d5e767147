#include "run/runs_for_advice.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/wait.h>
#include <unistd.h>

#include "analysis/kernels/picks.hpp"
#include "common/message.hpp"
#include "common/text.hpp"
#include "run/child.hpp"
#include "run/load.hpp"
#include "spool/run_folder.hpp"

namespace gpuprof::run {
namespace {

bool has_counts(const profile::Profile& run) {
  for (const profile::LocationProfile& location : run.locations) {
    for (const auto& [path, measures] : location.paths) {
      if (!measures.kernel_counts.empty()) return true;
    }
  }
  return !run.lines.empty();
}

std::filesystem::path new_folder_for(const AdviceRequest& request) {
  std::filesystem::path folder = request.folder;
  if (folder.empty()) folder = "gpuprof-advice-" + spool::name_with_time(request.command.front());
  if (!std::filesystem::create_directories(folder) && !std::filesystem::is_empty(folder))
    throw std::runtime_error(folder.string() + " is not empty: name a new folder with --runs");
  return folder;
}

class RunMaker {
 public:
  explicit RunMaker(const AdviceRequest& request)
      : request_(request), made_{new_folder_for(request), {}, {}} {
    for (const char* variable : {"GPUPROF_METRICS", "GPUPROF_KERNELS", "GPUPROF_SAMPLE", "GPUPROF_REPLAY"}) {
      if (unsetenv(variable) != 0) throw std::system_error(errno, std::generic_category(), variable);
    }
  }

  AdviceRuns make() && {
    make_plain_run();
    const analysis::Picks picks = analysis::pick_launches(made_.runs.front(), request_.least_share);
    const auto& [patched, too_long] = picks;
    planned_ = 1 + (patched.kernels > 0 ? 2 : 0) + (too_long.kernels > 0 ? 2 : 0);
    if (planned_ == 1) return std::move(made_);
    if (!count_by_hardware(picks)) count_by_probes(patched.counted + too_long.counted);
    return std::move(made_);
  }

 private:
  // False if the counters are refused.
  bool count_by_hardware(const analysis::Picks& picks) {
    const auto described = [](const analysis::PickedKernels& some) {
      return fmt::format("{} with {:.0f}% of the kernels' time", counted(some.kernels, "kernel"),
                         100 * some.share);
    };
    if (const analysis::PickedKernels& some = picks.patched; some.kernels > 0) {
      const double seconds = some.seconds * analysis::kPatchedSlowdown;
      const std::string wait = seconds >= 5 ? fmt::format(", which may add {:.0f} s", seconds) : "";
      if (!count("counters on " + described(some) + wait, "counted",
                 {"--metrics", "all", "--replay", "1", "--kernels", some.counted}))
        return false;
      if (!count("counts of each instruction" + wait, "lines",
                 {"--metrics", "lines", "--kernels", some.by_line}))
        made_.notes.emplace_back("The run for the kernels' instructions counted none.");
    }
    if (const analysis::PickedKernels& some = picks.too_long; some.kernels > 0) {
      if (!count("counters on " + described(some), "counted-long",
                 {"--metrics", "unpatched", "--replay", "1", "--kernels", some.counted}))
        return made_.runs.size() > 1;
      count("samples of their instructions", "samples",
            {"--metrics", "pcsampling", "--kernels", some.by_line});
      made_.notes.push_back(
          fmt::format("Counting the flops and instructions of {} could take {:.0f} s, so lines were only "
                      "sampled there. A smaller input would show more.",
                      described(some), some.seconds * analysis::kPatchedSlowdown));
    }
    return true;
  }

  void count_by_probes(const std::string& launches) {
    planned_ = started_ + 1;
    if (!count("the hardware counted nothing, so the kernels' own probes are tried", "probed",
               {"--metrics", "probed", "--kernels", launches}))
      made_.notes.emplace_back(
          "Neither the hardware nor probes counted a kernel. gpuprof doctor says whether you may count; a "
          "build with "
          "gpucc --gpucc-probe=addresses needs no permission.");
  }

  void make_plain_run() {
    // As a shell has them.
    constexpr int kCannotRun = 126;
    constexpr int kNotFound = 127;
    plain_status_ = record("the times, into " + made_.folder.string(), "plain", {});
    const int status = WEXITSTATUS(plain_status_);
    if (WIFSIGNALED(plain_status_) || status == kCannotRun || status == kNotFound)
      throw std::runtime_error("there is no advice, as the command " + ending(plain_status_));
    if (status != 0) made_.notes.push_back("The command " + ending(plain_status_) + ".");
    made_.runs.push_back(load_without_pauses(made_.folder / "plain", {.with_causality = true}));
  }

  // False if it counted nothing.
  bool count(const std::string& step, const std::string& name, const std::vector<std::string>& options) {
    if (const int status = record(step, name, options); status != plain_status_) {
      if (WIFSIGNALED(status) && (WTERMSIG(status) == SIGINT || WTERMSIG(status) == SIGTERM))
        throw std::runtime_error("there is no advice, as the command " + ending(status));
      made_.notes.push_back(
          fmt::format("In the run `{}` the command {}, unlike in the first.", name, ending(status)));
    }
    profile::Profile run = load_without_pauses(made_.folder / name);
    if (!has_counts(run)) return false;
    made_.runs.push_back(std::move(run));
    return true;
  }

  // The command's own output goes to a file, as ours is the advice. Returns its wait status.
  int record(const std::string& step, const std::string& name, const std::vector<std::string>& options) {
    ++started_;
    tell_user(planned_ > 0 ? fmt::format("run {} of {}: {}", started_, planned_, step) : "run 1: " + step);
    std::vector<std::string> words = {std::filesystem::read_symlink("/proc/self/exe"),
                                      "run",
                                      "--quiet",
                                      "1",
                                      "--output",
                                      made_.folder / name};
    if (!request_.window.empty()) words.insert(words.end(), {"--window", request_.window});
    words.insert(words.end(), options.begin(), options.end());
    words.emplace_back("--");
    words.insert(words.end(), request_.command.begin(), request_.command.end());
    if (input_start_ >= 0 && lseek(STDIN_FILENO, input_start_, SEEK_SET) < 0)
      throw std::system_error(errno, std::generic_category(), "cannot read the standard input again");
    return run_child(words, File(made_.folder / (name + ".out"), O_WRONLY | O_CREAT | O_EXCL));
  }

  static std::string ending(int wait_status) {
    return WIFSIGNALED(wait_status) ? fmt::format("was ended by signal {}", WTERMSIG(wait_status))
                                    : fmt::format("ended with status {}", WEXITSTATUS(wait_status));
  }

  const AdviceRequest& request_;
  // Each run reads a file from the same place. A pipe or a terminal has none.
  const off_t input_start_ = lseek(STDIN_FILENO, 0, SEEK_CUR);
  AdviceRuns made_;
  int plain_status_ = 0;
  int started_ = 0;
  // Known after the first.
  int planned_ = 0;
};

}  // namespace

AdviceRuns make_runs_for_advice(const AdviceRequest& request) { return RunMaker(request).make(); }

}  // namespace gpuprof::run
