#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>

#include "events/attributes.hpp"
#include "spool/records.hpp"

namespace gpuprof::channel {

// Short calls that follow each other closely, such as fruitless polls, are recorded as one visit of each
// function and call path, with a count. The first has its call_enter, and the rest of their records wait
// here.
//
// Only a call that begins a run has its stack recorded. So each part must begin one, and is kept,
// with a count of 0, in the runs that follow at once.
struct CallRun {
  struct Part {
    uint32_t call = 0;
    // A text that tells parts apart, and a number that adds up. The id of either is 0 if there is none.
    events::AttributeValue text{};
    events::AttributeValue sum{};
    uint64_t count = 1;
    uint64_t ticks = 0;
    // A hash of the stack, if that is recorded.
    uint64_t path = 0;
  };

  std::array<Part, spool::kPartsOfRun> parts;
  uint32_t size;
  // The part that began it.
  uint32_t first;
  uint64_t start;
  uint64_t last_end;
  // The time between its calls that is in no part.
  uint64_t skipped;

  Part* find(const Part& part) {
    const auto same = std::find_if(parts.begin(), parts.begin() + size, [&](const Part& each) {
      return each.call == part.call && each.text.value == part.text.value && each.sum.id == part.sum.id &&
             each.path == part.path;
    });
    return same != parts.begin() + size ? &*same : nullptr;
  }

  // `kept` of the last run's parts stay known.
  void begin(const Part& part, uint64_t time, uint32_t kept) {
    size = kept;
    for (Part& known : std::span(parts).first(size)) known.count = known.ticks = known.sum.value = 0;
    const Part* const same = find(part);
    first = same != nullptr ? same - parts.data() : size < parts.size() ? size++ : (first + 1) % size;
    parts[first] = part;
    start = time;
    last_end = time + part.ticks;
    skipped = 0;
  }

  // The first `kept` parts follow each other from the start.
  template <class Add>
  void for_each_record(size_t kept, Add add) const {
    using spool::Record, spool::RecordKind;
    uint64_t time = start;
    const size_t known = std::min(kept, parts.size());
    for (size_t turn = 0; turn < known; ++turn) {
      const size_t place = (first + turn) % known;
      const Part& part = parts[place];
      if (part.count == 0) continue;
      const uint64_t number = uint64_t{place + 1} << Record::kPartShift;
      if (turn > 0) add(Record{time, Record::pack(RecordKind::call_enter, part.call), number});
      time += part.ticks;
      for (const auto& [id, value] :
           {part.text, part.sum, part.count > 1 ? events::kCalls(part.count) : events::AttributeValue()}) {
        if (id != 0) add(Record{time, Record::pack(RecordKind::attribute, id), value});
      }
      add(Record{time, Record::pack(RecordKind::call_leave, 0), turn == 0 ? number : 0});
    }
  }
};

}  // namespace gpuprof::channel
