#include "runtime/core/picked_labels.hpp"

namespace gpuprof::runtime {

void PickedLabels::begin(std::string_view label) {
  // A program may put a step's number into its labels.
  constexpr size_t kMaxLabels = 50'000;
  const std::lock_guard lock(mutex_);
  auto known = labels_.find(label);
  if (known == labels_.end()) {
    if (labels_.size() == kMaxLabels)
      std::erase_if(labels_, [](const auto& each) { return each.second.uses == 1; });
    known = labels_.emplace(label, Label{selection_.launches_of(label)}).first;
  }
  is_picked_ = known->second.picked.includes(++known->second.uses);
}

}  // namespace gpuprof::runtime
