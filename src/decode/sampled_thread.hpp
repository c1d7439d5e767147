#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <optional>
#include <vector>

#include "decode/frame_regions.hpp"
#include "decode/process.hpp"
#include "decode/sample_estimator.hpp"
#include "events/process_sink.hpp"

namespace gpuprof::decode {

// Takes the recorded events of a thread of a sampled process, and passes them on with its frames among them.
//
// Frames always lie inside the innermost hooked function or user's region, and a call inside the frames that
// it was made from. So none crosses another region. Inside a call there are none.
//
// A construct lies inside its frames like a call, and has those of its body inside it. The body's own lines
// are the construct's.
class SampledThread final : public events::LocationSink {
 public:
  SampledThread(Process& process, events::LocationSink& output);

  // One of its samples' records. All that are earlier than an event must come before it.
  void add_sample_record(const spool::Record& record, uint64_t time);
  // One of its own records that tells of the next call's stack.
  void add_call_record(const spool::Record& record);

  struct CallSite {
    // Of the frames and the line.
    uint64_t hash = 0;
    // The innermost line of the programmer's, or else of anybody's.
    std::optional<uint32_t> source_line{};
  };
  // Before a call is entered.
  CallSite prepare_call(uint64_t ticks);

  // See spool::Record::kPartShift. The first is for a call that is left, and the second takes the place of
  // prepare_call().
  void keep_stack_of_part(uint32_t part);
  CallSite prepare_part(uint32_t part);

  void prepare_call_without_stack();
  // Before it begins its part in a team. From then on it has no frames outside one.
  void prepare_worker() { is_worker_ = true, prepare_call_without_stack(); }
  void forget_addresses() { regions_.forget_addresses(), is_call_resolved_ = false; }
  // After the last event.
  void finish(uint64_t time, Tally& tally);

 private:
  struct RecordedStack {
    // The outermost first.
    std::vector<uint64_t> frames;
    void change(const spool::Record& record);
  };
  enum class Kind : uint8_t { unknown, function, marked, construct, call, artificial };
  struct Region {
    Kind kind = Kind::unknown;
    uint64_t hash = 0;
  };
  struct OpenRegion {
    Region region;
    uint64_t path_hash;
    events::RegionId id;
    // What was shown outside it, and how far that lay inside calls.
    SampledFrames shown_outside;
    size_t in_call;
    // Of a construct, the stack at its entry.
    SampledFrames entry;
  };

  void write(const events::Event& event) override;
  const Region& region_of(events::RegionId id);
  void enter(const events::Event& event, const Region& region);
  void leave(const events::Event& event);
  void take_samples_until(uint64_t time);
  void begin_gap(uint64_t after, uint64_t time);
  void end_gap(const SampledFrames& next, uint64_t time);
  // Those of a stack that lie inside the innermost hooked function or construct.
  std::span<const SampledFrame> unhooked(const SampledFrames& frames);
  std::span<const SampledFrame> inside_construct(const SampledFrames& frames);
  void show(std::span<const SampledFrame> frames, uint64_t time);

  Process& process_;
  events::LocationSink& output_;
  FrameRegions regions_;
  SampleEstimator estimator_;
  std::vector<Region> known_regions_;

  std::vector<OpenRegion> open_;
  // How many of those are calls or the like, or lie inside one.
  size_t in_call_ = 0;
  // The frames that are entered.
  SampledFrames shown_;
  SampledFrames inside_;
  bool is_worker_ = false;
  // Those that were seen and are not shown yet. One frame may stand for many.
  uint64_t sleeps_ = 0;

  std::deque<std::pair<spool::Record, uint64_t>> waiting_;
  RecordedStack sampled_stack_;
  SampleEstimator::Sample sample_;
  uint64_t samples_ = 0;
  uint64_t incomplete_samples_ = 0;

  RecordedStack call_stack_;
  bool is_call_whole_ = true;
  bool is_call_resolved_ = false;
  SampledFrames call_frames_;
  CallSite call_site_;
  uint64_t open_call_hash_ = 0;
  struct PartOfRun {
    SampledFrames frames;
    CallSite site;
  };
  std::array<PartOfRun, spool::kPartsOfRun> parts_of_run_;
};

}  // namespace gpuprof::decode
