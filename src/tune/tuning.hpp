// What gpuprof tune finds, and what it and the tuner inside the program tell each other.
#pragma once

#include "tune/search/gain.hpp"
#include "tune/search/space.hpp"
#include "tune/variant.hpp"

namespace gpuprof::tune {

struct KernelResult {
  // Demangled.
  std::string name;
  std::string file{};
  uint32_t line = 0;
  uint64_t launches = 0;
  double seconds = 0;
  // Of the time of all kernels.
  double share = 0;
  uint64_t tries = 0;
  // Why it has no winner.
  std::string reason{};
  Gain gain{};
  // What to do in the source instead.
  std::vector<std::string> changes{};
  std::optional<TunedKernel> winner{};
};

// The tuning file.
struct Tuning {
  std::string gpu;
  std::vector<KernelResult> kernels{};
  // The macros that won, and their gain in the objective.
  Configuration parameters{};
  std::string objective = "time";
  std::optional<Gain> objective_gain{};
  // Of the whole program's time.
  std::optional<Gain> program{};
  std::vector<std::string> notes{};
};

// A kernel, as far as it is launched with one block.
struct SurveyedKernel {
  KernelResult result;
  std::string symbol{};
  // Which of the command's processes launched it.
  std::string process{};
  std::string gpu{};
  Shape block{};
  // Numbered from 1. The search is at the first, and the winner is checked at the others.
  std::vector<uint64_t> chosen_launches{};
  // Those of its first launch, and for each byte whether it ever differed.
  Arguments arguments{};
  Arguments varies{};
  // It alone, with what it needs.
  std::string ptx{};
  // For the search.
  double budget_seconds = 0;
  // Names its files in the task's folder.
  std::string id{};
  // The files of its process's program and libraries.
  std::vector<std::string> modules{};
};

// What the tuner is to do in one run of the program.
struct Task {
  static constexpr const char* kVariable = "_GPUPROF_TUNE_TASK";
  // In the folder: lines for the user, and a file that asks for another run.
  static constexpr const char* kProgress = "progress";
  static constexpr const char* kRestart = "restart";
  // The beginnings of files that end in a process id.
  static constexpr const char* kSurvey = "survey.";
  static constexpr const char* kUse = "use.";

  enum class Step { nothing, time, survey, search, use_winners };

  Step step = Step::nothing;
  std::string folder{};
  // As matches_kernel() takes them. With none all kernels count.
  std::vector<std::string> patterns{};
  double tolerance = 0;
  // The length of an earlier run.
  double run_seconds = 0;
  std::vector<SurveyedKernel> kernels{};
};

// Of one process, in the run with the winners.
struct Use {
  // That of compiling them, which a build spares.
  double set_up_seconds = 0;
  // By symbol: the launches of its winner, and those that ran as they were written.
  std::map<std::string, std::pair<uint64_t, uint64_t>> launches{};
};

}  // namespace gpuprof::tune
