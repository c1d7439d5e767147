#pragma once

#include <bitset>
#include <cstdint>
#include <memory>
#include <vector>

namespace gpuprof::decode {

// A set of 32-bit numbers that mostly lie close together, at a bit each.
class IdSet {
 public:
  void insert(uint32_t id) {
    if (id / kPageBits >= pages_.size()) pages_.resize(id / kPageBits + 1);
    std::unique_ptr<Page>& page = pages_[id / kPageBits];
    if (page == nullptr) page = std::make_unique<Page>();
    page->set(id % kPageBits);
  }

  bool contains(uint32_t id) const {
    const size_t page = id / kPageBits;
    return page < pages_.size() && pages_[page] != nullptr && pages_[page]->test(id % kPageBits);
  }

 private:
  static constexpr uint32_t kPageBits = 1U << 16U;
  using Page = std::bitset<kPageBits>;

  std::vector<std::unique_ptr<Page>> pages_;
};

}  // namespace gpuprof::decode
