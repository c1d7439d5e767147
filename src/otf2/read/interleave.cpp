#include "otf2/read/interleave.hpp"

#include <algorithm>
#include <deque>
#include <queue>

namespace gpuprof::otf2 {
namespace {

using events::Event;
using events::Location;

// Small enough to stay in the processor's cache.
constexpr uint64_t kBatch = 256;
// For the batches of all the locations that have to be opened anew, which costs as much as 10,000 events.
constexpr uint64_t kEventsWhileClosed = (uint64_t{64} << 20U) / sizeof(Event);

template <class Use>
void for_each_cursor(const Source& source, std::span<const Location> locations, Use use) {
  std::shared_ptr<LocationFiles> files;
  for (size_t index = 0; index < locations.size(); ++index) {
    if (index % LocationFiles::kMaxLocations == 0) {
      const size_t count = std::min(locations.size() - index, LocationFiles::kMaxLocations);
      files = std::make_shared<LocationFiles>(source, locations.subspan(index, count));
    }
    use(index, Cursor(files, locations[index]));
  }
}

class Interleaver {
 public:
  Interleaver(size_t max_open, const Receiver& receiver) : max_open_(max_open), receiver_(receiver) {}

  // Of a crowd, only the first event is read now, so that a location is open only while it is alive.
  void add(Cursor cursor, bool is_in_crowd) {
    const size_t index = cursors_.size();
    cursors_.push_back(std::move(cursor));
    rest_.emplace_back();
    if (!is_in_crowd) return refill(index);
    cursors_[index].advance(1);
    cursors_[index].close();
    queue(index);
  }

  void run() {
    while (!next_.empty()) {
      const size_t index = next_.top().second;
      next_.pop();
      std::span<const Event>& rest = rest_[index];
      size_t count = next_.empty() ? rest.size() : 1;
      while (count < rest.size() && Turn(rest[count].time, index) < next_.top()) ++count;
      receiver_.add(index, rest.first(count));
      rest = rest.subspan(count);
      if (rest.empty()) {
        refill(index);
      } else {
        next_.emplace(rest.front().time, index);
      }
    }
  }

 private:
  using Turn = std::pair<events::Ticks, size_t>;

  void refill(size_t index) {
    Cursor& cursor = cursors_[index];
    open_ -= cursor.is_open() ? 1 : 0;
    const bool may_stay_open = open_ < max_open_;
    cursor.advance(may_stay_open ? kBatch : std::max<uint64_t>(kEventsWhileClosed / cursors_.size(), 16));
    if (!may_stay_open) cursor.close();
    open_ += cursor.is_open() ? 1 : 0;
    queue(index);
  }

  void queue(size_t index) {
    rest_[index] = cursors_[index].events();
    if (rest_[index].empty()) return receiver_.end_location(index);
    next_.emplace(rest_[index].front().time, index);
  }

  size_t max_open_;
  const Receiver& receiver_;
  size_t open_ = 0;
  std::deque<Cursor> cursors_;
  std::vector<std::span<const Event>> rest_;
  std::priority_queue<Turn, std::vector<Turn>, std::greater<>> next_;
};

}  // namespace

void read_in_turn(const Source& source, std::span<const Location> locations, const Receiver& receiver) {
  for_each_cursor(source, locations, [&](size_t index, Cursor cursor) {
    while (cursor.advance(kBatch)) receiver.add(index, cursor.events());
    receiver.end_location(index);
  });
}

void read_by_time(const Source& source, std::span<const Location> locations, size_t max_open,
                  const Receiver& receiver) {
  Interleaver interleaver(max_open, receiver);
  for_each_cursor(source, locations, [&](size_t /*index*/, Cursor cursor) {
    interleaver.add(std::move(cursor), locations.size() > max_open);
  });
  interleaver.run();
}

}  // namespace gpuprof::otf2
