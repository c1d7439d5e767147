// What a kernel's timed twin and the runtime agree on. docs/probes.md explains the scheme.
#pragma once

#include <array>
#include <charconv>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace gpuprof::events {

// Programs hold it, so a change to slots, arguments or stamps needs a new one.
inline constexpr std::string_view kTwinMark = "__gpuprof1_";

// What a counting twin counts. Each has all that those before it have, and a full one also has addresses or a
// user's probe.
enum class CountLevel : uint8_t { threads, warps, full };

// As in KERNEL__gpuprof1_3, KERNEL__gpuprof1_3_blocks, KERNEL__gpuprof1_3_warps_TAG or
// KERNEL__gpuprof1_3_tuned_TAG.
struct TwinName {
  static constexpr std::string_view kBlocks = "_blocks";
  static constexpr std::string_view kTuned = "_tuned_";
  static constexpr std::array<std::string_view, 3> kLevels = {"_threads_", "_warps_", "_full_"};

  std::string_view kernel;
  // Those of the kernel. The driver tells their number only by failing, which compute-sanitizer reports.
  size_t parameters = 0;
  bool stamps_blocks = false;
  // Empty for a twin that times itself.
  std::optional<CountLevel> level{};
  // Keeps apart the counting twins that several files have of one template.
  std::string_view tag{};
  // It has no probes, and is a winner of gpuprof tune.
  bool is_tuned = false;

  std::string text() const {
    return std::string(kernel)
        .append(kTwinMark)
        .append(std::to_string(parameters))
        .append(level           ? kLevels.at(static_cast<size_t>(*level))
                : is_tuned      ? kTuned
                : stamps_blocks ? kBlocks
                                : "")
        .append(tag);
  }

  static std::optional<TwinName> parse(std::string_view text) {
    const size_t mark = text.rfind(kTwinMark);
    if (mark == std::string_view::npos) return {};
    TwinName name{text.substr(0, mark), 0, text.ends_with(kBlocks)};
    const std::string_view rest(
        std::from_chars(text.begin() + mark + kTwinMark.size(), text.end(), name.parameters).ptr, text.end());
    for (size_t level = 0; level < kLevels.size(); ++level) {
      if (!rest.starts_with(kLevels[level])) continue;
      name.level = static_cast<CountLevel>(level);
      name.tag = rest.substr(kLevels[level].size());
    }
    name.is_tuned = rest.starts_with(kTuned);
    if (name.is_tuned) name.tag = rest.substr(kTuned.size());
    return name.text() == text ? std::optional(name) : std::nullopt;
  }
};

// The note of a run in which kernels timed themselves.
inline constexpr const char* kSelfTimedNote =
    "kernels timed themselves, so those of libraries not built with --gpucc-probe are not seen, copies show "
    "only on the host, and the GPU seems idle during both; GPUPROF_KERNEL_TIMER=cupti records them";

// A slot is the kernel's start, and then cells of which the greatest is its end. All are %globaltimer
// readings, or 0. Each cell has a sector of the L2 cache to itself.
inline constexpr uint32_t kFirstCellOffset = 8;
inline constexpr uint32_t kCellStride = 32;

// The twin's last parameter.
struct ProbeArgument {
  // The slot's address.
  uint64_t slot = 0;
  // The address of a BlockStamp for each block, or 0.
  uint64_t blocks = 0;
  // One less than the number of cells, which is a power of two.
  uint32_t cell_mask = 0;
  // A block is late if none of its indexes is below these. All warps of late blocks stamp their end.
  std::array<uint32_t, 3> late{};
};
static_assert(sizeof(ProbeArgument) == 32);

struct BlockStamp {
  uint64_t start = 0;
  uint64_t end = 0;
  uint32_t multiprocessor = 0;
};
static_assert(sizeof(BlockStamp) == 24);

}  // namespace gpuprof::events
