#pragma once

#include <ostream>
#include <set>

#include "analysis/timeline/slicer.hpp"

namespace gpuprof::report {

// Writes the JSON trace events that Perfetto and Chrome read, as they come.
class TraceEventWriter final : public analysis::SliceSink {
 public:
  TraceEventWriter(const events::Definitions& definitions, std::ostream& out);
  void finish();

  void begin_location(const events::Location& location) override;
  void add(const analysis::Slice& slice) override;
  void add(const analysis::MessageFlow& message) override;
  void add_reading(const std::string& track, analysis::Nanoseconds time, double value) override;

 private:
  // `fields` are those that events of this phase do not all have.
  void write(char phase, const std::string& quoted_name, analysis::Nanoseconds time,
             const std::string& fields);
  std::string argument_fields(const analysis::Slice& slice) const;

  const events::Definitions& definitions_;
  std::ostream& out_;
  const char* separator_ = "";
  std::set<events::GroupId> named_processes_;
  std::unordered_map<const events::Region*, std::string> quoted_names_;
  std::unordered_map<events::LocationId, std::pair<uint64_t, uint64_t>> threads_;
  uint64_t messages_ = 0;
  uint64_t process_ = 0;
  uint64_t thread_ = 0;
  events::Location location_;
};

}  // namespace gpuprof::report
