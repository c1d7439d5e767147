// What the user has asked gpuprof tune for, and its two ways of doing that.
#pragma once

#include "tune/driver/outputs.hpp"
#include "tune/driver/program.hpp"
#include "tune/search/journal.hpp"
#include "tune/variants/source_changes.hpp"

namespace gpuprof::tune {

struct Request {
  Words command;
  std::vector<std::string> patterns{};
  double budget_seconds = 0;
  double tolerance = 0;
  // A shell's command that gets the program's output, or "".
  std::string check{};
  // It lasts until the search is complete.
  std::filesystem::path folder{};
  std::function<MemberNames(const SurveyedKernel&)> members_of{};

  // The rest is for the user's own parameters.
  std::optional<Space> space{};
  std::string build{};
  size_t jobs = 1;
  // "time", "wall" or "energy".
  std::string objective{};
  // What the GPUs have used so far.
  std::function<double()> joules{};
};

struct Outcome {
  Tuning tuning;
  std::vector<Trial> trials{};
  // The run whose output the user is to see.
  Ran shown{};
};

// These two throw std::runtime_error.
Outcome tune_kernels(const Request& request);
Outcome tune_macros(const Request& request);

struct Verdict {
  // Why the run is wrong, or "".
  std::string fault{};
  // It only printed other numbers.
  bool is_of_numbers = false;
};

// By its status, and by the request's check or else its output. The check runs in `folder`.
Verdict judge(const Request& request, const std::vector<Ran>& originals, const Ran& ran,
              const std::filesystem::path& folder = ".", const Configuration& configuration = {});

}  // namespace gpuprof::tune
