// Two runs side by side. Regions are matched by name alone, as an edit moves their lines.
#pragma once

#include <array>

#include "profile/profile.hpp"

namespace gpuprof::analysis {

struct Change {
  enum class Kind { run, all_kernels, kernel, path };

  struct Side {
    uint64_t calls = 0;
    // In the process that has the most, as ElapsedTime defines it, and summed over all locations.
    double seconds = 0;
    double total_seconds = 0;
  };

  Kind kind = Kind::path;
  std::string name;
  // Of a path: an index of Comparison::changes.
  std::optional<size_t> parent{};
  bool on_gpu = false;
  bool is_throttled = false;
  // Before and after.
  std::array<Side, 2> sides{};
  bool fails = false;
  // In either run it is a frame of samples, which has no calls.
  bool is_sampled = false;

  // Empty if it took no time before.
  std::optional<double> percent() const;
};

struct Comparison {
  // The whole run, all kernels, each kernel, and each path after its parent.
  std::vector<Change> changes;
  std::array<size_t, 2> processes{};
  // The longer of the two between samples, or 0.
  double sampling_seconds = 0;
  // Whether it has any call or sample of the program's.
  std::array<bool, 2> has_calls{};
  std::array<std::vector<std::string>, 2> gaps{};
};

Comparison compare(const profile::Profile& before, const profile::Profile& after);

struct Gate {
  double above_percent = 0;
  // Of all kernels' time for a kernel, and of the run's for a path: small ones are mostly noise.
  double ignore_below_percent = 1;
  bool judges_kernels = true;
  bool judges_paths = true;
};

// Marks the changes that fail. Returns why the gate is not passed, if it is not.
std::optional<std::string> apply(const Gate& gate, Comparison& comparison);

}  // namespace gpuprof::analysis
