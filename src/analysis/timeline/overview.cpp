#include "analysis/timeline/overview.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "common/hash.hpp"

namespace gpuprof::analysis {
namespace {

// Each returns by how much the list grew.
size_t append(std::vector<Block>& row, const Block& block, Nanoseconds grain) {
  if (row.empty() || block.end - row.back().start >= grain) {
    row.push_back(block);
    return 1;
  }
  Block& last = row.back();
  last = {last.start,
          std::max(last.end, block.end),
          block.busy > last.busy ? block.region : last.region,
          last.count + block.count,
          last.busy + block.busy,
          {},
          {}};
  return 0;
}

size_t append(std::vector<Level>& track, const Level& level, Nanoseconds grain) {
  if (track.empty() || level.time - track.back().time >= grain) {
    track.push_back(level);
    return 1;
  }
  Level& last = track.back();
  last = {last.time, std::min(last.least, level.least), std::max(last.greatest, level.greatest), level.last};
  return 0;
}

template <class Item>
size_t coarsen(std::vector<Item>& items, Nanoseconds grain) {
  for (const Item& item : std::exchange(items, {})) append(items, item, grain);
  return items.size();
}

}  // namespace

Condenser::Condenser(const events::Definitions& definitions, Interval window) : overview_{window} {
  overview_.window.to = std::min(window.to, length_of(definitions));
  std::vector<events::Location> locations = definitions.locations;
  std::erase_if(locations, [](const events::Location& location) { return location.event_count == 0; });
  std::ranges::stable_sort(locations, {}, [&](const events::Location& location) {
    return std::pair(definitions.process_of(location), location.kind);
  });
  for (const events::Location& location :
       std::span(locations).first(std::min(locations.size(), Overview::kMaxLanes))) {
    lane_of_[location.id] = overview_.lanes.size();
    overview_.lanes.push_back({location});
  }
  overview_.locations_left_out = locations.size() - overview_.lanes.size();
}

void Condenser::begin_location(const events::Location& location) {
  const auto found = lane_of_.find(location.id);
  lane_ = found != lane_of_.end() ? std::optional(found->second) : std::nullopt;
}

void Condenser::add(const Slice& slice) {
  if (!lane_) return;
  ++(slice.depth < Overview::kMaxDepth ? overview_.slices : overview_.slices_too_deep);
  if (slice.depth >= Overview::kMaxDepth) return;
  std::vector<std::vector<Block>>& rows = overview_.lanes[*lane_].rows;
  if (rows.size() <= slice.depth) rows.resize(slice.depth + 1);
  blocks_ +=
      append(rows[slice.depth],
             {slice.start, slice.end, slice.region, 1, slice.end - slice.start, slice.flow, slice.details},
             overview_.block_grain);
  if (blocks_ > Overview::kMaxBlocks) make_room_for_blocks();
}

// By a hash, as every n-th might always be of one kind.
void Condenser::add(const MessageFlow& message) {
  const auto& [send, receive] = message;
  if (!send || !receive || !lane_of_.contains(send->location) || !lane_of_.contains(receive->location))
    return;
  const uint64_t id = hash_of(object_bytes(++messages_), 0);
  if (id % overview_.arrow_step != 0) return;
  overview_.arrows[id] = {{lane_of_.at(send->location), send->time},
                          {lane_of_.at(receive->location), receive->time},
                          send->bytes};
  if (overview_.arrows.size() <= Overview::kMaxArrows) return;
  overview_.arrow_step *= 2;
  std::erase_if(overview_.arrows, [&](const auto& entry) { return entry.first % overview_.arrow_step != 0; });
}

void Condenser::add_reading(const std::string& track, Nanoseconds time, double value) {
  if (!lane_) return;
  auto& tracks = overview_.lanes[*lane_].tracks;
  if (!std::isfinite(value) || (!tracks.contains(track) && ++tracks_ > Overview::kMaxTracks)) {
    ++overview_.readings_left_out;
    return;
  }
  levels_ += append(tracks[track], {time, value, value, value}, overview_.level_grain);
  if (levels_ > Overview::kMaxLevels) make_room_for_levels();
}

Nanoseconds Condenser::coarser(Nanoseconds grain) const {
  const Nanoseconds finest =
      (overview_.window.to - std::min(overview_.window.to, overview_.window.from)) >> 24U;
  return grain > UINT64_MAX / 2 ? UINT64_MAX : std::max({2 * grain, finest, Nanoseconds{1}});
}

// At the coarsest each row is one block, and the limits on rows leave room for that.
void Condenser::make_room_for_blocks() {
  while (blocks_ > Overview::kMaxBlocks * 9 / 10 && overview_.block_grain != UINT64_MAX) {
    overview_.block_grain = coarser(overview_.block_grain);
    blocks_ = 0;
    for (Lane& lane : overview_.lanes) {
      for (std::vector<Block>& row : lane.rows) blocks_ += coarsen(row, overview_.block_grain);
    }
  }
}

void Condenser::make_room_for_levels() {
  while (levels_ > Overview::kMaxLevels * 9 / 10 && overview_.level_grain != UINT64_MAX) {
    overview_.level_grain = coarser(overview_.level_grain);
    levels_ = 0;
    for (Lane& lane : overview_.lanes) {
      for (auto& [name, track] : lane.tracks) levels_ += coarsen(track, overview_.level_grain);
    }
  }
}

}  // namespace gpuprof::analysis
