// A kernel with some changes, and what a launch must be like for it to stand in.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace gpuprof::tune {

// x, y and z.
using Shape = std::array<uint32_t, 3>;

inline uint64_t volume_of(const Shape& shape) { return uint64_t{shape[0]} * shape[1] * shape[2]; }

// A scalar or a pointer among a kernel's arguments, which may be a member of a structure.
struct Slot {
  // From 0.
  uint32_t parameter = 0;
  uint32_t offset = 0;
  uint32_t bytes = 0;
  auto operator<=>(const Slot&) const = default;
};

struct Constant {
  Slot slot;
  uint64_t bits = 0;
  // PTX's, such as "f32".
  std::string type{};
  bool operator==(const Constant&) const = default;
};

struct Variant {
  Shape block{};
  std::vector<Constant> constants{};
  // Pointers whose loads take the read-only path. None may lead into the allocation of a `written` one.
  std::vector<Slot> read_only{};
  std::vector<Slot> written{};
  // Those that are added to such pointers, and must be none themselves.
  std::vector<Slot> indexes{};
  // These two are 0 if they are as the kernel has them.
  uint32_t min_blocks = 0;
  uint32_t max_registers = 0;
  // In percent, or -1.
  int carve_out = -1;
  bool has_fast_maths = false;
  bool operator==(const Variant&) const = default;
};

struct TunedKernel {
  // Mangled.
  std::string symbol;
  // KernelCode's hash and target.
  std::string code;
  uint32_t target = 0;
  std::string gpu;
  std::vector<uint32_t> parameter_bytes;
  // As the program launches it.
  Shape block{};
  Variant variant;

  // Of the variant's function.
  std::string twin_name() const;
};

// The bytes of each.
using Arguments = std::vector<std::vector<uint8_t>>;

uint64_t bits_in(void* const* arguments, const Slot& slot);
// No allocation lies lower or higher.
inline bool may_be_pointer(uint64_t bits) { return bits >> 32U != 0 && bits >> 57U == 0; }

// The threads of the whole grid along each axis, which a variant gets as its last argument.
struct Reshaped {
  Shape grid;
  Shape threads;
};

// Empty if the launch breaks one of the variant's assumptions. `allocation_of` gives the start of the range
// that an address lies in, or 0.
std::optional<Reshaped> launch_for(const TunedKernel& kernel, const Shape& grid, const Shape& block,
                                   void* const* arguments, uint64_t (*allocation_of)(uint64_t));

}  // namespace gpuprof::tune
