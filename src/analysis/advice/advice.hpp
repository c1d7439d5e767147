// What to change in a program, and what that would gain. docs/advice.md defines each rule.
#pragma once

#include <cmath>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "analysis/advice/instruction_mix.hpp"
#include "analysis/advice/roofline.hpp"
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
  // What tells it from another finding that has all of these the same, or "".
  std::string context{};
  events::SourceLine source{};
  std::string evidence{};
  std::string change{};
  // Of the run's length. Empty if every run was counted.
  std::optional<double> saved_seconds{};
  // Of one kernel's time.
  std::optional<double> kernel_gain{};
  // Of all kernels' time, for a finding on a kernel.
  double gain_of_kernels = 0;
  // The gain is all of the cost that was seen, of which the change removes a part.
  bool is_upper_bound = false;
  // What findings are ranked by: a share of the run's length without tracing or, if every run was counted, of
  // all kernels' time.
  double gain = 0;

  // Of the first subject, for a finding on the run.
  profile::PathId path = profile::kRoot;
  // The change, for a replay: the share of each path's own time that goes, or else a scenario. With neither,
  // the rule's estimate stands.
  std::map<profile::PathId, double> cuts{};
  Scenario scenario{};
  // What the rule knows and a replay does not.
  double most_seconds = HUGE_VAL;
};

// What limits a kernel in one geometry.
struct KernelLimit {
  std::string name;
  profile::Geometry geometry{};
  // The kernel was counted in others too.
  bool has_other_geometries = false;
  std::string library{};
  double share_of_kernels = 0;
  // Of one launch. It needs a run that was not counted.
  std::optional<double> seconds{};
  // These three are unknown for a kernel that counted itself.
  std::string busiest_unit{};
  std::optional<double> utilisation{};
  std::optional<double> dram_utilisation{};
  RooflinePlace roofline{};
  // By the model.
  std::string limit{};
  std::string occupancy_limit{};
  std::string verdict{};
};

struct KernelInstructions {
  std::string name;
  double share_of_kernels = 0;
  // Fewer instructions would make it faster.
  bool are_its_limit = false;
  InstructionMix mix{};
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
  std::vector<KernelInstructions> instructions;
  std::optional<Ceilings> ceilings;
  std::vector<Missing> missing;
  // What no rule has looked at, so that a lack of findings says nothing of it.
  std::vector<std::string> unexamined;
  std::vector<std::string> notes;
};

// The runs are of one program, and their kernels are matched by name and geometry. Times come from the one
// that was not counted. More than one such is a std::runtime_error, as are runs that do not belong together.
// Each eight findings that are replayed, with the run as it is among them, take a pass over its graph.
Advice advise(std::span<const profile::Profile> runs, const std::optional<events::Machine>& machine,
              size_t max_replayed = 31);

}  // namespace gpuprof::analysis::advice
