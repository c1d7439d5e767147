// How the ranks of an MPI job learn, without a message, whether all of them have gpuprof and where the run's
// folder is. A message to a rank that has no gpuprof would be taken for one of the program's.
//
// Before MPI_Init each rank leaves a mark in a hidden folder that is named for the launch. After it, one rank
// counts the marks and publishes the terms by an atomic link. As ranks may differ in their variables or their
// working folder, there are several such places.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <vector>

#include "channel/layout.hpp"
#include "common/launch.hpp"

namespace gpuprof::channel {

// The settings of the leader, which is rank 0 if that has gpuprof, hold for all.
struct Terms {
  bool has_all_ranks = false;
  // Empty if the job is not recorded.
  std::string folder{};
  std::string ranks{};
  bool is_traced = false;
  bool merges_at_exit = false;
  // The leader's monotonic clock, and how far the time of day is ahead of it.
  std::string clock_identity{};
  uint64_t realtime_lead = 0;
};

class Rendezvous {
 public:
  // Leaves the marks, and lists them.
  Rendezvous(const std::optional<LaunchedProcess>& launch, const std::filesystem::path& wanted_run_folder,
             JobMarks& marks);
  // Takes over those of a spooler that has died. The other ranks may have counted them.
  explicit Rendezvous(const JobMarks& marks);
  Rendezvous(const Rendezvous&) = delete;
  Rendezvous& operator=(const Rendezvous&) = delete;
  ~Rendezvous();

  // The terms say that the job has all ranks for every one of them, or for none. `draw_up` is called only in
  // a leader, and it is given that verdict. Other terms than its own may prevail.
  Terms agree(uint32_t size, const std::function<Terms(bool has_all_ranks)>& draw_up) const;

 private:
  std::optional<Terms> published_terms() const;
  bool takes_the_lead() const;
  Terms publish(Terms terms) const;

  const bool knows_launch_;
  std::string own_name_;
  // Those that have the mark.
  std::vector<std::filesystem::path> places_;
};

}  // namespace gpuprof::channel
