#include "counters/probed/counting_twins.hpp"

#include <utility>

#include "common/demangle.hpp"
#include "cuda/jit.hpp"

namespace gpuprof::counters {
namespace {

using events::CountLevel;
using events::CountMap;

std::atomic<uint64_t> unloadings = 0;
std::atomic<uint64_t> attribute_changes = 0;

}  // namespace

bool CountingTwin::serves(const Formula& formula) const {
  return level >= formula.level() &&
         (formula.level() != CountLevel::full ||
          std::ranges::all_of(formula.quantities(), [&](uint32_t id) { return quantities.contains(id); }));
}

const char* CountingTwin::shortfall(const Formula& formula, const Tally& tally) const {
  if (serves(formula)) return formula.shortfall(tally);
  return level == CountLevel::threads
             ? "is in a graph that got its probes before this event was named"
             : "lacks the probes of this event (--gpucc-probe=addresses or =FILE.cu)";
}

std::string CountingTwin::obstacle(const events::Extent& grid, const events::Extent& block,
                                   size_t shared_bytes) const {
  if (!may_wait || twin.can_replace(grid, block, shared_bytes)) return "";
  return name +
         " has blocks that may wait for each other, and would not all run at once with probes; build it for "
         "this GPU with -arch";
}

void CountingTwin::evaluate(std::span<const events::CollectedWord> results,
                            const TallyOfLine& tally_of) const {
  std::vector<uint64_t> values;
  for (const auto& part : parts) {
    const CountMap& map = part->map;
    const auto own = results.subspan(part == parts.front() ? 0 : parts.front()->map.words + part->offset);
    values.clear();
    for (const auto& [word, summands] : map.values) {
      uint64_t value = word ? own[*word].sum : 0;
      for (const int64_t each : summands) value += each > 0 ? values[each - 1] : 0 - values[-each - 1];
      values.push_back(value);
    }
    for (const CountMap::Term& term : map.terms) {
      const events::Combination how = map.quantities[term.quantity].combination;
      const uint64_t word = how == events::Combination::sum
                                ? values[term.value] * term.weight
                                : own[map.values[term.value].word.value_or(0)].greatest;
      if (word != 0)
        tally_of(map.files[term.file], term.line).add(part->ids[term.quantity], how, word, term.line);
    }
  }
}

void CountingTwins::note_unloaded_code() { ++unloadings; }

void CountingTwins::note_changed_attribute() { ++attribute_changes; }

CountingTwins::Kernel& CountingTwins::kernel_of(const void* handle) {
  std::unique_lock lock(mutex_);
  if (const uint64_t now = unloadings; std::exchange(known_as_of_, now) != now) known_.clear();
  if (const auto found = known_.find(handle); found != known_.end()) return *found->second;
  lock.unlock();
  auto kernel = std::make_unique<Kernel>();
  kernel->function = cuda::function_of(const_cast<void*>(handle));
  kernel->name = demangled(cuda::name_of_function(kernel->function));
  lock.lock();
  return *known_.try_emplace(handle, owned_kernels_.emplace_back(std::move(kernel)).get()).first->second;
}

const CountingTwin& CountingTwins::twin_of(Kernel& kernel, CountLevel level) {
  std::atomic<CountingTwin*>& known = kernel.twins.at(static_cast<size_t>(level));
  if (known == nullptr) {
    const std::lock_guard lock(loading_mutex_);
    if (const uint64_t now = unloadings; std::exchange(modules_as_of_, now) != now) modules_.clear();
    if (known == nullptr) known = load(kernel, level);
    if (known == nullptr && level == CountLevel::full) known = load(kernel, CountLevel::warps);
    if (known == nullptr) throw NotCounted(kernel.name + " has no counting probes");
  }
  CountingTwin& twin = *known;
  if (const uint64_t now = attribute_changes; twin.attribute_changes != now) {
    cuda::copy_attributes(twin.kernel, twin.twin);
    twin.attribute_changes = now;
  }
  return twin;
}

void CountingTwins::load_twins_of(const std::vector<void*>& handles, CountLevel level) {
  for (const void* handle : handles) {
    try {
      twin_of(kernel_of(handle), level);
    } catch (const NotCounted&) {
      // That matters only if it is launched again.
      continue;
    }
  }
}

CountingTwin* CountingTwins::load(const Kernel& kernel, CountLevel level) {
  void* const module = cuda::module_of(kernel.function);
  const auto [twins, is_new] = modules_[module].twins.try_emplace(level, module, level);
  // A later load might wait for a kernel that waits for it.
  if (is_new) twins->second.load_all();
  const std::optional<cuda::Twin> found = twins->second.find(kernel.function);
  if (!found) return nullptr;

  std::unique_ptr<CountingTwin> twin(new CountingTwin{kernel.function, *found, kernel.name, level});
  std::vector<std::string> names = {cuda::name_of_function(found->function)};
  for (size_t i = 0; i < names.size(); ++i) {
    const auto part = part_of(module, names[i], i > 0);
    if (part == nullptr) {
      const std::string function(events::TwinName::parse(names[i]).value_or(events::TwinName()).kernel);
      if (level == CountLevel::full) return nullptr;
      throw NotCounted(kernel.name + (i > 0
                                          ? " calls " + demangled(function) + ", which has no counting probes"
                                          : " has lost its probes in the device link"));
    }
    twin->parts.push_back(part);
    twin->words =
        std::max(twin->words, part->map.words + (i > 0 ? twin->parts.front()->map.words + part->offset : 0));
    twin->may_wait |= part->map.may_wait;
    if (i == 0) twin->quantities.insert(part->ids.begin(), part->ids.end());
    std::erase_if(twin->quantities, [&](uint32_t id) { return std::ranges::count(part->ids, id) == 0; });
    for (const std::string& callee : part->map.callees) {
      if (std::ranges::count(names, callee) == 0) names.push_back(callee);
    }
  }
  return owned_twins_.emplace_back(std::move(twin)).get();
}

// A module's functions are placed in the order in which they turn up. They keep their places when other code
// is unloaded, as a running twin may be using them.
std::shared_ptr<const CountingTwin::Part> CountingTwins::part_of(void* handle, const std::string& name,
                                                                 bool is_function) {
  Module& module = modules_[handle];
  if (const auto known = module.parts.find(name); known != module.parts.end()) return known->second;
  const auto variable = channel_.read_variable(handle, name + std::string(CountMap::kSuffix));
  if (!variable) return nullptr;
  CountingTwin::Part part{
      CountMap::parse(std::string_view(variable->contents).substr(CountMap::kHeaderBytes))};
  for (const CountMap::Quantity& quantity : part.map.quantities)
    part.ids.push_back(id_of_quantity(quantity.name));
  if (is_function) {
    const auto [place, is_new] = places_.try_emplace({handle, name}, function_words_[handle], part.map.words);
    if (!is_new && place->second.second != part.map.words)
      place->second = {function_words_[handle], part.map.words};
    part.offset = place->second.first;
    function_words_[handle] = std::max(function_words_[handle], part.offset + part.map.words);
    channel_.write(variable->address, part.offset * sizeof(uint64_t));
  }
  return module.parts[name] = std::make_shared<CountingTwin::Part>(std::move(part));
}

}  // namespace gpuprof::counters
