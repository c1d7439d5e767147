// A trace as a viewer wants it: spans with both ends, the ends of messages, and readings.
#pragma once

#include <map>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "analysis/flows/messages.hpp"

namespace gpuprof::analysis {

// Since the trace began.
using Nanoseconds = uint64_t;

struct Interval {
  Nanoseconds from = 0;
  Nanoseconds to = UINT64_MAX;
  bool meets(Nanoseconds start, Nanoseconds end) const { return end >= from && start <= to; }
};

Nanoseconds length_of(const events::Definitions& definitions);

struct SliceDetails {
  // A key of Definitions::source_lines, plus 1. Like the others, it is 0 if there is none.
  uint64_t launch_line = 0;
  uint64_t bytes = 0;
  uint64_t blocks = 0;
  uint64_t threads_per_block = 0;
  uint64_t registers = 0;
  uint64_t calls = 0;
  auto operator<=>(const SliceDetails&) const = default;
};

// A call, a kernel, a copy or a memset. Its pointers stay valid as long as the definitions.
struct Slice {
  const events::Region* region;
  uint32_t depth;
  Nanoseconds start;
  Nanoseconds end = 0;
  // A launch and its work share it.
  std::optional<uint64_t> flow{};
  SliceDetails details{};
  std::vector<std::pair<const std::string*, double>> counts{};
  // A copy is not, and may overlap other slices.
  bool is_nested = true;
};

// One end may be missing, or lie outside the window. If it cannot be known which ends MPI matched, each comes
// alone.
struct MessageFlow {
  struct End {
    events::LocationId location;
    Nanoseconds time;
    uint64_t bytes;
    uint32_t tag;
  };
  std::optional<End> send;
  std::optional<End> receive;
};

// One location at a time. A slice comes as it ends, so after those inside it. Messages come last.
class SliceSink {
 public:
  virtual ~SliceSink() = default;
  virtual void begin_location(const events::Location& location) = 0;
  // A nested slice also comes here first, after those around it and before those inside. Its end is not known
  // yet.
  virtual void open(const Slice& /*slice*/) {}
  virtual void add(const Slice& slice) = 0;
  virtual void add(const MessageFlow& message) = 0;
  virtual void add_reading(const std::string& track, Nanoseconds time, double value) = 0;
};

// Passes on what meets the window, and for each track the last reading before it.
class Slicer final : public events::Sink {
 public:
  Slicer(const events::Definitions& definitions, Interval window, SliceSink& sink,
         const std::filesystem::path& scratch)
      : definitions_(definitions), window_(window), sink_(sink), messages_(definitions, scratch) {}

  void begin_location(const events::Location& location) override;
  void add(const events::Event& event) override;
  void end_location() override;
  void finish();

 private:
  struct Count {
    const events::MetricMember* member;
    double value;
  };
  struct OpenSlice {
    Slice slice;
    std::vector<Count> at_start{};
  };

  Slice begin(const events::Region* region, events::Attributes attributes) const;
  Nanoseconds since_start(events::Ticks time) const;
  void end(Slice& slice);
  void leave(events::Attributes attributes = {});
  void begin_copy(const events::TransferBegin& copy, events::Attributes attributes);
  void sample(const events::MetricSample& sample);
  void pass_earlier_reading(const std::string& track);

  const events::Definitions& definitions_;
  const Interval window_;
  SliceSink& sink_;
  flows::TraceMessages messages_;

  bool is_stream_ = false;
  events::GroupId process_ = 0;
  Nanoseconds now_ = 0;
  std::vector<OpenSlice> stack_;
  // How many of these the sink has had. It gets one when that is known to meet the window.
  size_t opened_ = 0;
  std::map<std::pair<uint32_t, uint64_t>, Slice> copies_;
  // For the Enter or Leave that follows.
  std::vector<Count> counts_;
  std::map<std::string, double> earlier_readings_;
};

}  // namespace gpuprof::analysis
