// The variants that are worth trying for one launch of a kernel.
#pragma once

#include "tune/tuning.hpp"
#include "tune/variants/kernel_code.hpp"

namespace gpuprof::tune {

// The kernel as it was built, on its GPU.
struct Resources {
  uint32_t registers = 0;
  uint32_t local_bytes = 0;
  // Of a block, static and dynamic.
  uint32_t shared_bytes = 0;
  uint32_t multiprocessors = 0;
  // Of each of those.
  uint32_t most_threads = 0;
  uint32_t most_blocks = 0;
  uint32_t most_shared_bytes = 0;
};

struct TriedLaunch {
  Shape grid;
  void* const* arguments;
  uint64_t (*allocation_of)(uint64_t);
};

class Candidates {
 public:
  Candidates(const KernelCode& code, const SurveyedKernel& kernel, const TriedLaunch& launch,
             const Resources& resources, bool allows_fast_maths);

  const Space& space() const { return space_; }
  // Indexes of its points: the kernel as it is, and then the most promising ones.
  std::vector<size_t> first_tries() const;
  Variant variant_of(const Configuration& configuration) const;

 private:
  std::vector<Parameter> parameters(const KernelCode& code, bool allows_fast_maths) const;
  bool is_worth_trying(const Variant& variant) const;
  uint32_t resident_blocks(uint64_t threads, uint32_t registers) const;
  double occupancy_of(const Shape& block) const;

  const Shape block_;
  const Shape grid_;
  const Resources resources_;
  // With every change that needs no choice of a number.
  const Variant fullest_;
  const Space space_;
};

// Each has one change less.
std::vector<Variant> simpler_variants(const Variant& variant, const Shape& original_block);

}  // namespace gpuprof::tune
