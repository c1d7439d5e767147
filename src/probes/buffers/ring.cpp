#include "probes/buffers/ring.hpp"

#include <algorithm>
#include <span>
#include <utility>

namespace gpuprof::stamps {
namespace {

std::span<int32_t> pages_of(std::vector<int32_t>& pages, Ring::Span span) {
  if (span.bytes == 0) return {};
  const uint32_t first = span.offset / Ring::kPageBytes;
  return std::span(pages).subspan(first, (span.offset + span.bytes - 1) / Ring::kPageBytes - first + 1);
}

}  // namespace

std::optional<uint32_t> Ring::find_free(uint32_t pages) {
  const auto free = std::find(users_.begin() + first_free_, users_.end(), 0);
  first_free_ = free - users_.begin();
  const auto run = std::search_n(free, users_.end(), pages, 0);
  return run != users_.end() ? std::optional<uint32_t>(run - users_.begin()) : std::nullopt;
}

std::optional<Ring::Span> Ring::take(uint32_t bytes) {
  bytes = aligned(bytes);
  const Span old_rest = rest_;
  if (bytes > rest_.bytes) {
    const uint32_t pages = (bytes + kPageBytes - 1) / kPageBytes;
    const std::optional<uint32_t> first = find_free(pages);
    if (!first) return {};
    rest_ = {*first * kPageBytes, pages * kPageBytes};
  }
  const Span taken{rest_.offset, bytes};
  rest_ = {rest_.offset + bytes, rest_.bytes - bytes};
  hold(taken);
  hold(rest_);
  release(old_rest);
  return taken;
}

void Ring::renew(Lease& lease) {
  end(lease);
  const std::optional<uint32_t> page = find_free(1);
  if (!page) return;
  lease.page_ = *page;
  lease.rest_ = {*page * kPageBytes, kPageBytes};
  lease.spare_users_ = users_[*page] = kPageBytes / kAlignment + 1;
}

void Ring::end(Lease& lease) {
  int32_t& users = users_[lease.page_];
  if (lease.spare_users_ > 0) users = users == lease.spare_users_ ? kToClear : users - lease.spare_users_;
  lease = {};
}

void Ring::hold(Span span) {
  for (int32_t& users : pages_of(users_, span)) ++users;
}

void Ring::release(Span span) {
  for (int32_t& users : pages_of(users_, span)) users = users == 1 ? kToClear : users - 1;
}

template <class Predicate>
std::vector<Ring::Span> Ring::pages_where(Predicate holds) const {
  std::vector<Span> spans;
  for (uint32_t page = 0; page < users_.size(); ++page) {
    if (!holds(users_[page])) continue;
    if (page == 0 || !holds(users_[page - 1])) spans.push_back({page * kPageBytes, 0});
    spans.back().bytes += kPageBytes;
  }
  return spans;
}

std::vector<Ring::Span> Ring::in_use() const {
  return pages_where([](int32_t users) { return users > 0; });
}

std::vector<Ring::Span> Ring::to_clear() const {
  return pages_where([](int32_t users) { return users == kToClear; });
}

void Ring::note_cleared(Span pages) {
  std::ranges::fill(pages_of(users_, pages), 0);
  first_free_ = std::min(first_free_, pages.offset / kPageBytes);
}

}  // namespace gpuprof::stamps
