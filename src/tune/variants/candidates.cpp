#include "tune/variants/candidates.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "tune/variants/free_axes.hpp"
#include "tune/variants/parameters.hpp"
#include "tune/variants/rewrite.hpp"

namespace gpuprof::tune {
namespace {

constexpr uint32_t kWarp = 32;
constexpr uint32_t kRegistersOfMultiprocessor = 65536;
constexpr Shape kLargestBlock = {1024, 1024, 64};
constexpr std::array kAxes = {"block_x", "block_y", "block_z"};
constexpr size_t kFirstShapes = 8;

std::vector<Constant> constants_of(const KernelCode& code, const SurveyedKernel& kernel,
                                   void* const* arguments) {
  std::vector<Constant> constants;
  for (const auto& [slot, type] : scalar_slots(code)) {
    const auto surveyed = [slot = slot](const Arguments& all) {
      return std::span(all.at(slot.parameter)).subspan(slot.offset, slot.bytes);
    };
    if (slot.offset + slot.bytes > kernel.arguments.at(slot.parameter).size()) continue;
    const uint64_t bits = bits_in(arguments, slot);
    // A value may also change from run to run, as addresses do.
    if (std::ranges::count(surveyed(kernel.varies), 0) == slot.bytes &&
        (type == "f64" || !may_be_pointer(bits)) &&
        std::ranges::equal(surveyed(kernel.arguments),
                           std::span(reinterpret_cast<const uint8_t*>(&bits), slot.bytes)))
      constants.push_back({slot, bits, std::string(type)});
  }
  return constants;
}

Variant fullest_variant(const KernelCode& code, const SurveyedKernel& kernel, const TriedLaunch& launch) {
  TunedKernel tuned{.symbol = kernel.symbol,
                    .code = "",
                    .gpu = "",
                    .parameter_bytes = {},
                    .block = kernel.block,
                    .variant = {kernel.block, constants_of(code, kernel, launch.arguments)}};
  const PointerUses uses(code);
  if (uses.writes_anywhere || uses.writes_variables) return tuned.variant;
  Variant& variant = tuned.variant;
  variant.written.assign(uses.written.begin(), uses.written.end());
  std::set<Slot> loaded;
  for (const auto& [statement, slots] : uses.loads) loaded.insert(slots.begin(), slots.end());
  for (const Slot& slot : loaded) {
    std::vector<Slot>& kind =
        may_be_pointer(bits_in(launch.arguments, slot)) ? variant.read_only : variant.indexes;
    kind.push_back(slot);
    if (!launch_for(tuned, launch.grid, kernel.block, launch.arguments, launch.allocation_of))
      kind.pop_back();
  }
  if (variant.read_only.empty()) variant.written = variant.indexes = {};
  return variant;
}

Parameter parameter_of(const char* name, const std::set<int>& values) {
  Parameter parameter{name, {}};
  for (const int value : values) parameter.values.push_back(std::to_string(value));
  return parameter;
}

}  // namespace

Candidates::Candidates(const KernelCode& code, const SurveyedKernel& kernel, const TriedLaunch& launch,
                       const Resources& resources, bool allows_fast_maths)
    : block_(kernel.block),
      grid_(launch.grid),
      resources_(resources),
      fullest_(fullest_variant(code, kernel, launch)),
      space_(parameters(code, allows_fast_maths), [this](const Configuration& configuration) {
        return is_worth_trying(variant_of(configuration));
      }) {}

// Those with one value are left out.
std::vector<Parameter> Candidates::parameters(const KernelCode& code, bool allows_fast_maths) const {
  std::vector<Parameter> all;
  const std::array<bool, 3> is_free = free_axes(code);
  for (size_t axis = 0; axis < kAxes.size(); ++axis) {
    const uint64_t threads = uint64_t{grid_[axis]} * block_[axis];
    std::set<int> sizes = {static_cast<int>(block_[axis])};
    for (int size = 1; is_free[axis] && std::cmp_less_equal(size, std::min<uint64_t>(kLargestBlock[axis],
                                                                                     std::bit_ceil(threads)));
         size *= 2)
      sizes.insert(size);
    all.push_back(parameter_of(kAxes[axis], sizes));
  }
  const auto choice = [](bool has_it) { return has_it ? std::set{0, 1} : std::set{0}; };
  all.push_back(parameter_of("constants", choice(!fullest_.constants.empty())));
  all.push_back(parameter_of("read_only", choice(!fullest_.read_only.empty())));
  all.push_back(parameter_of("fast_maths", choice(allows_fast_maths && has_exact_maths(code))));
  all.push_back(parameter_of("min_blocks", {0, 1, 2, 3, 4, 6, 8, 12, 16}));
  all.push_back(parameter_of("max_registers", {0, 32, 40, 48, 64, 80, 96, 128, 168, 255}));
  all.push_back(
      parameter_of("carve_out", resources_.shared_bytes > 0 ? std::set{-1, 0, 25, 50, 100} : std::set{-1}));
  std::erase_if(all, [](const Parameter& parameter) { return parameter.values.size() == 1; });
  return all;
}

Variant Candidates::variant_of(const Configuration& configuration) const {
  const auto number = [&](const char* name, int otherwise) {
    return configuration.contains(name) ? std::stoi(configuration.at(name)) : otherwise;
  };
  Variant variant = fullest_;
  for (size_t axis = 0; axis < kAxes.size(); ++axis)
    variant.block[axis] = number(kAxes[axis], static_cast<int>(block_[axis]));
  if (number("constants", 0) == 0) variant.constants = {};
  if (number("read_only", 0) == 0) variant.read_only = variant.written = variant.indexes = {};
  variant.has_fast_maths = number("fast_maths", 0) != 0;
  variant.min_blocks = number("min_blocks", 0);
  variant.max_registers = number("max_registers", 0);
  variant.carve_out = number("carve_out", -1);
  return variant;
}

// Of one multiprocessor. A warp gets its registers 256 at a time.
uint32_t Candidates::resident_blocks(uint64_t threads, uint32_t registers) const {
  const uint64_t in_whole_warps = (threads + kWarp - 1) / kWarp * kWarp;
  return std::min<uint64_t>(
      {resources_.most_blocks, resources_.most_threads / in_whole_warps,
       kRegistersOfMultiprocessor / (in_whole_warps * ((std::max(registers, 1U) + 7) / 8 * 8)),
       resources_.most_shared_bytes / std::max(resources_.shared_bytes, 1U)});
}

// A limit on registers must let more blocks run at once, without more than halving them, or else give more to
// a kernel that may lack them.
bool Candidates::is_worth_trying(const Variant& variant) const {
  const uint64_t threads = volume_of(variant.block);
  const uint32_t own = resources_.registers;
  if (variant.block != block_ && (threads % kWarp != 0 || threads > kLargestBlock[0])) return false;
  if (variant.min_blocks > 0 && variant.max_registers > 0) return false;
  if (variant.min_blocks > 1)
    return variant.min_blocks > resident_blocks(threads, own) &&
           variant.min_blocks <= resident_blocks(threads, own / 2);
  const uint32_t limit = variant.max_registers;
  if (limit >= own) return resources_.local_bytes > 0 && resident_blocks(threads, limit) > 0;
  return limit == 0 || (limit >= own / 2 && resident_blocks(threads, limit) > resident_blocks(threads, own));
}

// The share of the GPU's lanes that have a thread of the launch, over all its waves.
double Candidates::occupancy_of(const Shape& block) const {
  double blocks = 1;
  for (size_t axis = 0; axis < block.size(); ++axis)
    blocks *= std::ceil(1.0 * grid_[axis] * block_[axis] / block[axis]);
  const double at_once = std::max(resident_blocks(volume_of(block), resources_.registers), 1U);
  const double of_busiest = std::ceil(blocks / resources_.multiprocessors);
  const double rounds = std::max(
      of_busiest / at_once, of_busiest * static_cast<double>(volume_of(block)) / resources_.most_threads);
  return static_cast<double>(volume_of(grid_) * volume_of(block_)) / rounds / resources_.multiprocessors /
         resources_.most_threads;
}

// Occupancy does not tell which axis runs along memory, so the first shapes differ in their width.
std::vector<size_t> Candidates::first_tries() const {
  std::vector<size_t> first;
  std::vector<std::pair<Shape, size_t>> shapes;
  for (size_t i = 0; i < space_.points.size(); ++i) {
    Variant variant = variant_of(space_.at(i));
    const Shape block = std::exchange(variant.block, block_);
    if (variant.min_blocks > 0 || variant.max_registers > 0 || variant.carve_out >= 0) continue;
    if (block == block_) first.push_back(i);
    if (block != block_ && variant == fullest_) shapes.emplace_back(block, i);
  }
  // Of shapes that are alike in that, the usual size of 256 threads comes first.
  std::ranges::stable_sort(shapes, std::greater(), [this](const auto& shape) {
    return std::pair(std::round(20 * occupancy_of(shape.first)),
                     -std::abs(std::log2(static_cast<double>(volume_of(shape.first)) / 256)));
  });
  std::set<uint32_t> widths;
  for (const auto& [block, index] : shapes) {
    if (widths.size() < kFirstShapes && widths.insert(block[0]).second) first.push_back(index);
  }
  return first;
}

std::vector<Variant> simpler_variants(const Variant& variant, const Shape& original_block) {
  std::vector<Variant> simpler(6, variant);
  simpler[0].has_fast_maths = false;
  simpler[1].constants = {};
  simpler[2].read_only = simpler[2].written = simpler[2].indexes = {};
  simpler[3].min_blocks = simpler[3].max_registers = 0;
  simpler[4].carve_out = -1;
  simpler[5].block = original_block;
  for (const Constant& constant : variant.constants.size() > 1 ? variant.constants : std::vector<Constant>())
    std::erase(simpler.emplace_back(variant).constants, constant);
  std::erase(simpler, variant);
  return simpler;
}

}  // namespace gpuprof::tune
