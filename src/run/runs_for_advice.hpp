// Runs a command as often as the adviser needs: plain, with counters, and by instruction.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "profile/profile.hpp"

namespace gpuprof::run {

struct AdviceRequest {
  std::vector<std::string> command;
  // Empty for a new one in the working folder.
  std::filesystem::path folder;
  // The region to record, or "".
  std::string window;
  // Kernels with less of all kernels' time are not counted.
  double least_share;
};

struct AdviceRuns {
  std::filesystem::path folder;
  // The plain one first, and then those that counted something.
  std::vector<profile::Profile> runs;
  std::vector<std::string> notes;
};

// Tells the user of each step. Throws std::runtime_error if the plain run fails.
AdviceRuns make_runs_for_advice(const AdviceRequest& request);

}  // namespace gpuprof::run
