#include "decode/range_decoder.hpp"

#include <utility>

namespace gpuprof::decode {
namespace {

// A program that never ends its ranges must not fill the memory.
constexpr size_t kMaxOpenRanges = 10'000;

}  // namespace

std::optional<RangeDecoder::Placed> RangeDecoder::place(const RangeEdge& edge) {
  if (edge.begins) {
    tally_.ranges_left_out += open_.size() == kMaxOpenRanges ? 1 : 0;
    if (open_.size() == kMaxOpenRanges || open_.contains({edge.origin, edge.number})) return {};
    const uint32_t row = free_rows_.empty() ? open_.size() : free_rows_.extract(free_rows_.begin()).value();
    return open_[{edge.origin, edge.number}] = {row, ++serial_, edge};
  }
  const auto open = open_.extract({edge.origin, edge.number});
  if (!open) return {};
  Placed end = open.mapped();
  free_rows_.insert(end.row);
  if (end.edge.earlier) *end.edge.earlier += events::elapsed(end.edge.time, edge.time);
  end.serial = ++serial_;
  end.edge.time = edge.time;
  end.edge.begins = false;
  return end;
}

std::optional<RangeDecoder::Placed> RangeDecoder::end_any(uint64_t time) {
  if (open_.empty()) return {};
  return place({time, open_.begin()->first.first, open_.begin()->first.second, false});
}

void RangeDecoder::decode(const Placed& placed) {
  std::unique_ptr<events::LocationSink>& output = rows_[placed.row];
  if (output == nullptr) output = process_.open({.name = "NVTX ranges " + std::to_string(placed.row + 1)});
  const RangeEdge& edge = placed.edge;
  if (edge.begins) return output->enter(edge.time, edge.region);
  if (!edge.earlier) return output->leave(edge.time, edge.region);
  const std::array attributes = {events::kCalls(0), events::kWholeTime(*edge.earlier)};
  output->add({edge.time, events::Leave{edge.region}, attributes});
}

void RangeDecoder::close_rows() {
  for (const auto& [row, output] : std::exchange(rows_, {})) output->close();
}

}  // namespace gpuprof::decode
