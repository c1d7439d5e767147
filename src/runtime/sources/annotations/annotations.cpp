#include "runtime/sources/annotations/annotations.hpp"

#include <algorithm>
#include <bit>

#include "common/hash.hpp"
#include "runtime/core/per_thread.hpp"
#include "runtime/hooks/hooks.hpp"

namespace gpuprof::runtime {
namespace {

using spool::LabelKind;
using spool::RecordKind;

// A program that never ends its regions must not fill the memory.
constexpr size_t kMaxOpenRegions = 10'000;

// The low bits of a range's id say what must happen at its end.
constexpr uint64_t kWasRecorded = 1;
constexpr uint64_t kOpenedWindow = 2;
constexpr unsigned kRangeFlagBits = 2;

struct OpenRegion {
  // What an end must name: the name of a region of ours, and the domain of any other.
  uint64_t key;
  // Empty if it began during a pause, or in the parent process.
  std::optional<uint32_t> label;
  bool opened_window;
  int depth;
};

struct OpenRegions : std::vector<OpenRegion> {};

uint64_t key_of(LabelKind kind, std::string_view domain, std::string_view name) {
  return hash_of((kind <= LabelKind::phase ? name : domain).substr(0, Labels::kMaxNameBytes)) +
         static_cast<uint64_t>(kind);
}

}  // namespace

int Annotations::open(LabelKind kind, std::string_view domain, std::string_view name) {
  auto& regions = per_thread<OpenRegions>();
  if (regions.size() == kMaxOpenRegions) {
    spool_.add(spool::Loss{"regions left out because their thread had 10000 open", 1});
    return -1;
  }
  OpenRegion region{key_of(kind, domain, name), {}, pauses_.opens_window(name), 0};
  const auto outer = std::find_if(regions.rbegin(), regions.rend(),
                                  [&](const OpenRegion& each) { return each.key == region.key; });
  if (outer != regions.rend()) region.depth = outer->depth + 1;
  if (region.opened_window) pauses_.enter_window();
  if (hooks_are_on()) {
    region.label = labels_.id_of(kind, domain, name);
    append_even_if_paused(RecordKind::region_enter, *region.label);
  }
  regions.push_back(region);
  return region.depth;
}

int Annotations::close(uint64_t key) {
  auto& regions = per_thread<OpenRegions>();
  const auto found =
      std::find_if(regions.rbegin(), regions.rend(), [&](const OpenRegion& each) { return each.key == key; });
  if (found == regions.rend()) {
    if (hooks_are_on()) spool_.add(spool::Note{"ends of regions and NVTX pops that had no begin", 1});
    return -1;
  }
  const OpenRegion region = *found;
  regions.erase(std::next(found).base());
  if (region.label) append_even_if_paused(RecordKind::region_leave, *region.label);
  if (region.opened_window) pauses_.leave_window();
  return region.depth;
}

void Annotations::forget_open_regions() noexcept {
  if (OpenRegions* const regions = PerThread<OpenRegions>::find()) {
    for (OpenRegion& region : *regions) region.label.reset();
  }
}

void Annotations::end_region(LabelKind kind, std::string_view name) { close(key_of(kind, "", name)); }

int Annotations::pop(std::string_view domain) { return close(key_of(LabelKind::nvtx, domain, "")); }

void Annotations::count(std::string_view name, double value) {
  if (hooks_are_on())
    append(RecordKind::user_counter, labels_.id_of(LabelKind::counter, "", name),
           std::bit_cast<uint64_t>(value));
}

void Annotations::describe(std::string_view name, std::string_view value) {
  constexpr size_t kMaxValueBytes = 65'536;
  spool_.add(spool::Metadata{std::string(name.substr(0, Labels::kMaxNameBytes)),
                             std::string(value.substr(0, kMaxValueBytes))});
}

void Annotations::mark(std::string_view domain, std::string_view name) {
  if (hooks_are_on()) append(RecordKind::mark, labels_.id_of(LabelKind::nvtx, domain, name));
}

uint64_t Annotations::start(std::string_view domain, std::string_view name) {
  uint64_t range = ++ranges_ << kRangeFlagBits;
  if (pauses_.opens_window(name)) {
    range |= kOpenedWindow;
    pauses_.enter_window();
  }
  if (hooks_are_on()) {
    range |= kWasRecorded;
    spool_.add(spool::RangeEdge{ticks(), range, true, labels_.id_of(LabelKind::nvtx, domain, name)});
  }
  return range;
}

void Annotations::end(uint64_t range) {
  if ((range & kWasRecorded) != 0) spool_.add(spool::RangeEdge{ticks(), range, false});
  if ((range & kOpenedWindow) != 0) pauses_.leave_window();
}

void Annotations::name_thread(uint64_t tid, std::string_view name) {
  spool_.add(spool::LocationName{false, tid, std::string(name.substr(0, Labels::kMaxNameBytes))});
}

void Annotations::name_stream(uint32_t stream, std::string_view name) {
  spool_.add(spool::LocationName{true, stream, std::string(name.substr(0, Labels::kMaxNameBytes))});
}

}  // namespace gpuprof::runtime
