// The events that have the same short name on every chip.
#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "counters/catalogue/event.hpp"

namespace gpuprof::counters {

struct ShortName {
  std::string_view name;
  std::string_view unit;
  // Sums such as "2*a.sum+b.sum+-4*c.sum", separated by '|'. The first whose metrics a chip has is used.
  std::string_view formulas;
  std::string_view description;
};

std::span<const ShortName> short_names();
std::vector<Term> terms_of(std::string_view formula);

// These need neither the hardware counters nor the permission to use them.
struct UnprivilegedEvent {
  std::string_view name;
  std::string_view unit;
  Quantity quantity;
  std::string_view description;
};

std::span<const UnprivilegedEvent> unprivileged_events();

}  // namespace gpuprof::counters
