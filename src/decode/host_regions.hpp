#pragma once

#include <optional>
#include <unordered_map>
#include <vector>

#include "decode/process.hpp"
#include "decode/region_stack.hpp"

namespace gpuprof::decode {

struct HostRegion {
  RegionStack::Region region{};
  bool is_part = false;
  bool issues_work = false;
  bool is_cuda = false;
  bool is_construct = false;
  bool waits_for_signal = false;
  // A range that only says what the sampled frames say too, and would cut the call path in two.
  bool repeats_frame = false;
  // The string that names the kernels that are launched inside it, or 0.
  uint32_t kernel_label = 0;
};

struct LaunchSite {
  std::optional<uint32_t> source_line;
  uint64_t function_with_line = 0;
  // The hashes of the functions on the stack.
  std::vector<uint64_t> functions;
};

// Finds the regions that one thread's records name, and remembers them.
class HostRegions {
 public:
  explicit HostRegions(Process& process)
      : info_(process.info), symboliser_(process.symboliser), tables_(process.tables) {}

  // Addresses mean what they meant at this time, which must not fall.
  void move_to(uint64_t ticks) {
    if (ticks >= valid_until_) [[unlikely]] {
      forget_addresses(ticks);
    }
  }

  // For when the symboliser has learned of another module.
  void forget_addresses() { valid_until_ = 0; }

  const HostRegion& function_at(uint64_t address) {
    Recent& recent = recent_[(address >> 4U) % recent_.size()];
    if (recent.address != address) recent = {address, look_up_function(address)};
    return recent.region;
  }
  const HostRegion& call(uint32_t id);
  const LaunchSite& launch_site(uint32_t call_stack);
  std::optional<uint32_t> line_of_tail_call(uint64_t site);
  RegionStack::Region label(uint32_t id) { return labelled(id).region; }
  const HostRegion& labelled(uint32_t id);
  uint32_t pause();
  // By spool::StartUp. Empty for one of a later release.
  std::optional<uint32_t> start_up(uint64_t kind);
  // Of a record. Empty if it is not declared.
  std::optional<events::AttributeValue> attribute(uint64_t id, uint64_t value);

  // These two give the ids of metrics.
  uint32_t user_counter(uint32_t label);
  uint32_t cpu_counters();

  // Without its teams, an OpenMP thread is known by the first function that it runs.
  std::string name_of_thread(const spool::Thread& thread, bool is_worker) const;

 private:
  struct Recent {
    uint64_t address = UINT64_MAX;
    HostRegion region{};
  };

  const HostRegion& look_up_function(uint64_t address);
  void forget_addresses(uint64_t ticks);
  spool::Label label_of(uint32_t id) const;

  const ProcessInfo& info_;
  symbols::Symboliser& symboliser_;
  events::Tables& tables_;
  std::array<Recent, 512> recent_;
  std::unordered_map<uint64_t, HostRegion> functions_;
  std::unordered_map<uint32_t, HostRegion> calls_;
  std::unordered_map<uint32_t, LaunchSite> launch_sites_;
  std::unordered_map<uint64_t, std::optional<uint32_t>> lines_of_tail_calls_;
  std::unordered_map<uint32_t, HostRegion> labels_;
  std::unordered_map<uint32_t, uint32_t> user_counters_;
  std::unordered_map<uint32_t, uint32_t> attributes_;
  std::unordered_map<uint32_t, uint32_t> texts_;
  std::optional<uint32_t> cpu_counters_;
  std::optional<bool> began_in_openmp_;
  uint64_t ticks_ = 0;
  uint64_t valid_until_ = 0;
};

}  // namespace gpuprof::decode
