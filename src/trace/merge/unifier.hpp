#pragma once

#include <filesystem>

#include "trace/merge/plan.hpp"
#include "trace/merge/process_converter.hpp"

namespace gpuprof::trace {

// Writes an archive of processes that were each converted with definitions of their own.
class Unifier {
 public:
  // `parts` is the folder of the ranks that were converted ahead.
  Unifier(std::filesystem::path folder, std::filesystem::path parts, const Plan& plan);

  void add(const Task& task);
  void finish(const JobRemarks& other_gaps, MergeResult& result);

 private:
  ConvertedProcess convert_or_stand_in(const Task& task);

  const std::filesystem::path folder_;
  const std::filesystem::path parts_;
  const Plan& plan_;
  Archive archive_;
  Tables tables_;
  std::vector<ProcessLayout> processes_;
  JobRemarks gaps_;
  JobRemarks notes_;
  ProcessRemarks gaps_of_others_;
  ProcessRemarks notes_of_others_;
};

}  // namespace gpuprof::trace
