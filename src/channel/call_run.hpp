#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "events/attributes.hpp"
#include "spool/records.hpp"

namespace gpuprof::channel {

// Short calls that follow each other closely, such as fruitless polls, are recorded as one visit of each
// function, with a count. The first has its call_enter, and the rest of their records wait here.
struct CallRun {
  struct Part {
    uint32_t call = 0;
    // A text that tells parts apart, and a number that adds up. The id of either is 0 if there is none.
    events::AttributeValue text{};
    events::AttributeValue sum{};
    uint64_t count = 1;
    uint64_t ticks = 0;

    bool takes(const Part& other) const { return call == other.call && text.value == other.text.value; }
  };

  std::array<Part, 4> parts;
  uint32_t size;
  uint64_t start;
  uint64_t last_end;
  // The time between its calls that is in no part.
  uint64_t skipped;

  // The parts follow each other from the start.
  template <class Add>
  void for_each_record(Add add) const {
    using spool::Record, spool::RecordKind;
    uint64_t time = start;
    for (const Part& part : std::span(parts).first(std::min<size_t>(size, parts.size()))) {
      if (&part != parts.data()) add(Record{time, Record::pack(RecordKind::call_enter, part.call), 0});
      time += part.ticks;
      for (const auto& [id, value] :
           {part.text, part.sum, part.count > 1 ? events::kCalls(part.count) : events::AttributeValue()}) {
        if (id != 0) add(Record{time, Record::pack(RecordKind::attribute, id), value});
      }
      add(Record{time, Record::pack(RecordKind::call_leave, 0), 0});
    }
  }
};

}  // namespace gpuprof::channel
