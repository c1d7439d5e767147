#pragma once

#include <deque>
#include <unordered_map>

#include "events/definitions.hpp"

namespace gpuprof::flows {

using events::elapsed;
using events::Ticks;

struct Launch {
  uint64_t correlation = 0;
  Ticks time = 0;
  uint32_t thread = 0;
  bool is_graph = false;
  // Its number in its process, and when the call returned, if it is known to have.
  uint64_t serial = 0;
  Ticks end = 0;
  // The first of its work to finish.
  struct Work {
    uint32_t stream;
    Ticks start;
    bool stays_on_gpu;
  };
  std::optional<Work> work{};
  // In a profile.
  uint32_t path = 0;
};

// Pairs GPU work with the latest launches of its process, as both come in the order of time.
class LaunchWindow {
 public:
  static constexpr size_t kCapacity = 32'768;

  // CUPTI's ids have 32 bits, which a long run uses up. This makes them go on rising.
  uint64_t unwrapped(uint64_t correlation);

  // Passes over a call that its attributes do not mark as a launch. Returns its correlation id, or 0.
  uint64_t add(Launch launch, events::Attributes attributes);
  // Also gives the work's correlation id, or 0.
  std::pair<uint64_t, std::optional<Launch>> launch_of_work(events::Attributes attributes);
  Launch* find(uint64_t correlation);

 private:
  std::optional<Launch> take_anonymous(uint64_t callsite);

  std::optional<uint64_t> latest_;
  // By correlation.
  std::deque<Launch> launches_;
  // Score-P has no correlation ids. There a callsite's n-th kernel is taken for that of its n-th launch.
  std::unordered_map<uint64_t, std::deque<Launch>> anonymous_;
  size_t anonymous_count_ = 0;
};

// Keeps a queue in the order of correlation ids, in which its items nearly come.
template <class Item>
void insert_by_correlation(std::deque<Item>& queue, const Item& item) {
  if (queue.empty() || queue.back().correlation <= item.correlation) return queue.push_back(item);
  queue.insert(std::ranges::upper_bound(queue, item.correlation, {}, &Item::correlation), item);
}

}  // namespace gpuprof::flows
