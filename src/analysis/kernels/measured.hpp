// All that some runs of one program measured of each kernel.
#pragma once

#include <memory>
#include <span>

#include "analysis/block_loads.hpp"
#include "analysis/code/code.hpp"
#include "analysis/source_lines.hpp"

namespace gpuprof::analysis {

// Those of one geometry. Their number and time are of the run that gives the times, and their counts of all.
struct Launches {
  profile::LaunchGroup group{};
  // Of one launch.
  double seconds = 0;
  // The run does not tell its geometries apart, and this is the greatest of several.
  bool is_mixed = false;

  // For one launch.
  std::optional<double> count(std::string_view name) const;
};

struct MeasuredKernel {
  std::string name;
  // Whose kernel it is, or "" for the program's own.
  std::string library{};
  events::Ticks ticks = 0;
  // The most time first.
  std::vector<Launches> geometries{};
  // These are sums over the launches that were inspected, whatever their geometries.
  KernelLines lines{};
  std::shared_ptr<const code::Code> code{};
  std::optional<BlockLoad> block_load{};
};

struct MeasuredKernels {
  // Those of the run that gives the times, the most time first.
  std::vector<MeasuredKernel> kernels;
  std::vector<std::string> notes;
};

// Throws std::runtime_error if the runs are of different programs, builds, inputs or GPUs.
MeasuredKernels measure_kernels(std::span<const profile::Profile> runs);

// Such as "128 blocks of 256 threads".
std::string describe(const profile::Geometry& geometry);

}  // namespace gpuprof::analysis
