// What to change in a program, and what that would gain. docs/advice.md defines each rule.
#pragma once

#include <cmath>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "analysis/waits/replay.hpp"
#include "events/machine.hpp"
#include "profile/profile.hpp"

namespace gpuprof::analysis::advice {

struct Finding {
  std::string rule;
  std::string technique;
  // Kernels, copies or calls, and the host function that issued them if there is just one.
  std::vector<std::string> subjects{};
  std::string caller{};
  events::SourceLine source{};
  std::string evidence{};
  std::string change{};
  // Of the run's length. Empty if every run was counted.
  std::optional<double> saved_seconds{};
  // Of one kernel's time.
  std::optional<double> kernel_gain{};
  // The gain is all of the cost that was seen, of which the change removes a part.
  bool is_upper_bound = false;
  // What findings are ranked by: a share of the run's length without tracing or, if every run was counted, of
  // all kernels' time.
  double gain = 0;

  // The change, for a replay: the share of each path's own time that goes, or else a scenario. With neither,
  // the rule's estimate stands.
  std::map<profile::PathId, double> cuts{};
  Scenario scenario{};
  // What the rule knows and a replay does not.
  double most_seconds = HUGE_VAL;
};

// A kernel's place on the roofline.
struct KernelLimit {
  std::string name;
  double share_of_kernels;
  // These and the use of DRAM are unknown for a kernel that counted itself, whose bytes are those that its
  // threads asked of global memory.
  std::string busiest_unit;
  std::optional<double> utilisation;
  std::optional<double> flops_per_byte;
  // These need a run that was not counted.
  std::optional<double> flops_per_second;
  std::optional<double> dram_bytes_per_second;
  std::optional<double> dram_utilisation;
  // The least time that the ceilings allow, over its time.
  std::optional<double> share_of_roof{};
};

// As measured on the GPU.
struct Ceilings {
  double dram_bytes_per_second;
  double fp32_flops_per_second;
  double fp64_flops_per_second;
};

struct Missing {
  std::string what;
  std::string command;
};

struct Advice {
  // Of a profile, the mean over the processes that used a GPU. Empty if every run was counted.
  std::optional<double> run_seconds;
  // What tracing added to that, if any finding was replayed.
  std::optional<double> tracing_seconds;
  // The greatest gain first.
  std::vector<Finding> findings;
  std::vector<KernelLimit> limits;
  std::optional<Ceilings> ceilings;
  std::vector<Missing> missing;
  // What no rule has looked at, so that a lack of findings says nothing of it.
  std::vector<std::string> unexamined;
  std::vector<std::string> notes;
};

// The runs are of one program, and their kernels are matched by name. Times come from the one that was not
// counted; more than one such is a std::runtime_error. Each eight findings that are replayed, with the run as
// it is among them, take a pass over its graph.
Advice advise(std::span<const profile::Profile> runs, const std::optional<events::Machine>& machine,
              size_t max_replayed = 31);

}  // namespace gpuprof::analysis::advice
