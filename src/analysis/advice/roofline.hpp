// A kernel's place under the GPU's measured ceilings.
#pragma once

#include "analysis/model/work.hpp"

namespace gpuprof::analysis::advice {

// The levels of memory, from the furthest.
inline constexpr std::array<std::string_view, 3> kLevelNames = {"DRAM", "L2", "L1"};
template <class T>
using ByLevel = std::array<T, kLevelNames.size()>;

struct Ceilings {
  ByLevel<double> bytes_per_second{};
  double fp32_flops_per_second = 0;
  double fp64_flops_per_second = 0;
  // 0 for a type that was not measured.
  model::TensorOps tensor_ops_per_second{};
};

Ceilings ceilings_of(const events::Machine& machine);

// Of one launch. Whatever was not counted is empty.
struct RooflinePlace {
  // Of every precision, with the tensor cores' operations.
  std::optional<double> flops{};
  std::optional<double> tensor_ops{};
  // The kind that has the most of them, such as "FP32" or "BF16 tensor".
  std::string precision{};
  ByLevel<std::optional<double>> bytes{};
  // A kernel that counted itself has only those that its threads asked of global memory, in DRAM's place.
  bool has_asked_bytes = false;

  // The least time that DRAM and the arithmetic ceilings allow, over its time; and which of them that is.
  std::optional<double> share_of_roof{};
  std::string roof{};
  ByLevel<std::optional<double>> share_of_bandwidth{};

  bool is_near_roof() const { return share_of_roof >= 0.8; }
};

// Without ceilings or an undisturbed time it has no shares.
RooflinePlace place_on_roofline(const Launches& launches, const std::optional<Ceilings>& ceilings,
                                bool is_timed);

}  // namespace gpuprof::analysis::advice
