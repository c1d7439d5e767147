#include "counters/probed/tally.hpp"

#include <map>
#include <mutex>

namespace gpuprof::counters {
namespace {

using events::Combination;

struct Shortfall {
  const char* quantity;
  // It spoils those whose names have one of these.
  std::string_view spoiled;
  const char* reason;
};

constexpr Shortfall kShortfalls[] = {
    {events::kUncountedCalls, "", "called a function of another file through a pointer"},
    {events::kUnknownBytes, "_bytes",
     "used textures, surfaces or tensor copies, whose bytes its PTX does not give"},
    {events::kUnknownTensorOps, "tensor_ops", "used tensor instructions whose shape its PTX does not give"},
    {events::kUnknownAddresses, "_sectors,_wavefronts,bank_conflicts",
     "used textures, asynchronous copies or loads of matrices, whose addresses are not followed"}};

double number_of_key(uint64_t key) {
  constexpr uint64_t kSign = uint64_t{1} << 63U;
  return std::bit_cast<double>((key & kSign) != 0 ? key ^ kSign : ~key);
}

}  // namespace

uint32_t id_of_quantity(const std::string& name) {
  static auto* mutex = new std::mutex;
  static auto* ids = new std::map<std::string, uint32_t>;
  const std::lock_guard lock(*mutex);
  return ids->try_emplace(name, ids->size()).first->second;
}

void Tally::add(uint32_t quantity, Combination combination, uint64_t word, uint32_t line) {
  if (word == 0) return;
  if (quantity >= entries_.size()) entries_.resize(quantity + 1);
  Entry& entry = entries_[quantity];
  if (combination == Combination::sum) {
    entry.word += word;
  } else if (word > entry.word || (word == entry.word && line < entry.line)) {
    entry = {word, line, combination};
  }
}

void Tally::include(const Tally& other) {
  for (uint32_t id = other.entries_.size(); id-- > 0;)
    add(id, other.entries_[id].combination, other.entries_[id].word, other.entries_[id].line);
}

std::optional<long double> Tally::value_of(uint32_t quantity) const {
  if (!has_any(quantity)) return {};
  const auto& [word, line, combination] = entries_[quantity];
  if (combination == Combination::sum) return word;
  if (combination == Combination::first_line) return line;
  return number_of_key(combination == Combination::maximum ? word : ~word);
}

Formula::Formula(const Event& event)
    : level_(event.level), is_extreme_(!event.is_additive && event.divisor.empty()) {
  for (const auto& [terms, sum] :
       {std::pair(&event.terms, &dividend_), std::pair(&event.divisor, &divisor_)}) {
    for (const Term& term : *terms)
      sum->emplace_back(quantities_.emplace_back(id_of_quantity(term.metric)), term.weight);
  }
  const std::string& first = event.terms.front().metric;
  for (const auto& [quantity, spoiled, reason] : kShortfalls) {
    const auto spoils = [&](std::string_view part) {
      return part.empty() || (contains(first, part) && !contains(first, ":"));
    };
    if (std::ranges::any_of(split(spoiled, ','), spoils))
      shortfalls_.emplace_back(id_of_quantity(quantity), reason);
  }
}

const char* Formula::shortfall(const Tally& tally) const {
  for (const auto& [quantity, reason] : shortfalls_) {
    if (tally.has_any(quantity)) return reason;
  }
  return nullptr;
}

std::optional<long double> Formula::value(const Tally& tally) const {
  if (is_extreme_) return tally.value_of(quantities_.front());
  const auto total = [&](const Sum& sum) {
    long double value = 0;
    for (const auto& [quantity, weight] : sum) value += weight * tally.value_of(quantity).value_or(0);
    return value;
  };
  if (divisor_.empty()) return total(dividend_);
  return total(divisor_) > 0 ? std::optional(100 * total(dividend_) / total(divisor_)) : std::nullopt;
}

}  // namespace gpuprof::counters
