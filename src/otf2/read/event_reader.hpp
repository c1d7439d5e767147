#pragma once

#include <vector>

#include "otf2/read/vocabulary.hpp"

namespace gpuprof::otf2 {

// The latest events of one location, and what their records leave for the next ones.
struct EventBatch {
  std::vector<events::Event> events;
  // What they point at.
  std::vector<events::MetricValue> values;
  std::vector<events::AttributeValue> attributes;
  std::vector<uint32_t> program_arguments;
  // The last event is an Enter whose parameters may be yet to come. It is the next batch's.
  bool ends_unfinished = false;
  events::Ticks last_time = 0;

  // The calling contexts that are open, the outermost first, and whether a record entered each.
  std::vector<std::pair<OTF2_CallingContextRef, bool>> contexts;
  // Of the I/O in the open call, for its Leave.
  std::vector<events::AttributeValue> io;
  OTF2_IoOperationMode io_mode = OTF2_IO_OPERATION_MODE_FLUSH;

  std::span<const events::Event> finished() const {
    return std::span(events).first(events.size() - (ends_unfinished ? 1 : 0));
  }
};

// Replaces `batch` with the next events of one location. Returns the number of records, which is below
// `limit` only at the end of the file.
uint64_t read_events(OTF2_Reader* reader, OTF2_EvtReader* file, uint64_t limit, const Vocabulary& vocabulary,
                     EventBatch& batch);

}  // namespace gpuprof::otf2
