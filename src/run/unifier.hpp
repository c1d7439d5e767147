#pragma once

#include <filesystem>

#include "otf2/write/archive.hpp"
#include "run/plan.hpp"

namespace gpuprof::run {

// Writes an archive of processes that were each converted with definitions of their own.
class Unifier {
 public:
  // `parts` is the folder of the ranks that were converted ahead.
  Unifier(std::filesystem::path folder, std::filesystem::path parts, const Plan& plan);

  void add(const Task& task);
  void finish(const JobRemarks& other_gaps, MergeResult& result);

 private:
  decode::Remarks decode_or_stand_in(const Task& task, events::ProcessSink& process);

  const std::filesystem::path folder_;
  const std::filesystem::path parts_;
  const Plan& plan_;
  otf2::Archive archive_;
  JobRemarks gaps_;
  JobRemarks notes_;
  ProcessRemarks gaps_of_others_;
  ProcessRemarks notes_of_others_;
};

}  // namespace gpuprof::run
