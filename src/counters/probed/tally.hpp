// What probes have counted, by quantity.
#pragma once

#include <optional>
#include <vector>

#include "counters/catalogue/event.hpp"
#include "probes/abi/counts.hpp"

namespace gpuprof::counters {

// Quantities are numbered as they turn up in the process. Any thread may call it.
uint32_t id_of_quantity(const std::string& name);

class Tally {
 public:
  // `word` is as a probe has left it for this source line.
  void add(uint32_t quantity, events::Combination combination, uint64_t word, uint32_t line);
  void include(const Tally& other);
  // Empty for an extreme that was never noted. Its type holds any count exactly.
  std::optional<long double> value_of(uint32_t quantity) const;
  bool has_any(uint32_t quantity) const { return quantity < entries_.size() && entries_[quantity].word != 0; }

 private:
  struct Entry {
    uint64_t word = 0;
    uint32_t line = 0;
    events::Combination combination = events::Combination::sum;
  };

  std::vector<Entry> entries_;
};

// A probed event, ready to be evaluated.
class Formula {
 public:
  explicit Formula(const Event& event);

  events::CountLevel level() const { return level_; }
  const std::vector<uint32_t>& quantities() const { return quantities_; }
  // Why the value would be short, or null.
  const char* shortfall(const Tally& tally) const;
  // Empty for a ratio or an extreme of nothing.
  std::optional<long double> value(const Tally& tally) const;

 private:
  using Sum = std::vector<std::pair<uint32_t, double>>;

  events::CountLevel level_;
  Sum dividend_;
  Sum divisor_;
  std::vector<uint32_t> quantities_;
  std::vector<std::pair<uint32_t, const char*>> shortfalls_;
  bool is_extreme_;
};

}  // namespace gpuprof::counters
