// Finds the best variant of one kernel at one of its launches, and checks it at later ones.
#pragma once

#include <filesystem>

#include "tune/tuning.hpp"
#include "tuner/replay.hpp"

namespace gpuprof::tuner {

// What it finds goes to the task's folder at once. If a kernel ruins the context, it ends the process and
// asks for another run.
class KernelSearch {
 public:
  explicit KernelSearch(const tune::SurveyedKernel& kernel);

  // Counts a launch, and says whether to stop at it.
  bool wants_next_launch();
  void visit(const cuda::KernelLaunch& launch, const cuda::Allocations::Reachable& memory);
  void give_up(const std::string& reason);

 private:
  void search(Replay& replay, const cuda::KernelLaunch& launch);
  void choose_winner(Replay& replay, const std::vector<tune::Variant>& finalists);
  void confirm(Replay& replay);
  void save() const;
  [[noreturn]] void restart(const std::string& why, bool has_overrun);

  const tune::SurveyedKernel& kernel_;
  const std::filesystem::path stem_;
  const ptx::Module module_;
  const tune::KernelCode code_;
  const tune::TunedKernel original_;
  tune::KernelResult result_;
  // The variant that the search is trying.
  std::optional<tune::Configuration> running_;
  uint64_t launches_ = 0;
  // Of the kernel's chosen launches.
  size_t visited_ = 0;
};

}  // namespace gpuprof::tuner
