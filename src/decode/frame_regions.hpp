#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "decode/process.hpp"
#include "symbols/symboliser.hpp"

namespace gpuprof::decode {

// A function on a stack that was sampled, or that a call was made from.
struct SampledFrame {
  static constexpr uint32_t kNoLine = UINT32_MAX;

  events::RegionId region = 0;
  // The line that it is at, or 0, and its id among the source lines.
  uint32_t line = 0;
  uint32_t source_line = kNoLine;
  bool is_at_first_line = true;
  bool is_in_other_file = false;
  bool is_users_line = false;
  // Of the mangled name, as for a hooked function.
  uint64_t hash = 0;
  // The compiler has made it of the body of a construct.
  bool is_body = false;
  // Of a block on a mutex, the id of the thread that has that.
  uint32_t holder = 0;

  bool operator==(const SampledFrame&) const = default;
};
// The outermost first.
using SampledFrames = std::vector<SampledFrame>;

// Turns the stacks in one thread's records into the frames that a trace shows.
class FrameRegions {
 public:
  explicit FrameRegions(Process& process) : process_(process) {}

  // `stack` has the outermost first.
  void resolve(std::span<const uint64_t> stack, bool is_whole, uint64_t ticks, SampledFrames& frames);
  // By the flags of a spool::Sample.
  SampledFrame blocked(uint64_t flags);
  // Adds a frame to those that resolve() has just given for a running thread, if they end in a busy wait.
  void mark_spinning(SampledFrames& frames);
  bool is_asleep(events::RegionId region) const;
  // For when the symboliser has learned of another module.
  void forget_addresses() { valid_until_ = 0; }

 private:
  struct Place {
    // With those that were inlined there.
    SampledFrames frames{};
    symbols::CodePlace::Kind kind = symbols::CodePlace::Kind::program;
    // It would only say again what its caller does.
    bool may_repeat = false;
    bool is_plumbing = false;
    bool is_in_loader = false;
    bool follows_pause = false;
    // In Python's import machinery.
    bool imports = false;
    // A module's frame where that machinery runs it.
    SampledFrames as_imported{};
  };

  const Place& place_of(uint64_t frame);
  std::span<const SampledFrame> as_called(uint64_t caller, const Place& found);
  Place native_place(uint64_t address);
  Place python_place(uint64_t frame);
  SampledFrame frame_in(const std::string& name, const std::string& mangled, const events::SourceLine& first,
                        const events::SourceLine& at = {});
  bool is_recorded_call(const std::string& name) const;

  Process& process_;
  std::unordered_map<uint64_t, Place> places_;
  // By the place of the call, and whether it has led into the loader.
  std::map<std::pair<uint64_t, bool>, std::optional<SampledFrames>> imports_;
  // The last stack, with the place of each of its frames.
  std::vector<std::pair<uint64_t, const Place*>> last_;
  std::array<std::optional<SampledFrame>, events::kBlockedRegions.size()> blocked_;
  struct Spinner {
    bool always_spins;
    std::optional<SampledFrame> mark{};
  };
  // By the regions of the functions that samples have ended in.
  std::unordered_map<events::RegionId, Spinner> spinners_;
  uint64_t ticks_ = 0;
  uint64_t valid_until_ = 0;
};

}  // namespace gpuprof::decode
