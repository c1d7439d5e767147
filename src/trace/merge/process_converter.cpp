#include "trace/merge/process_converter.hpp"

#include <fmt/core.h>

#include "common/parallel.hpp"
#include "common/progress.hpp"
#include "trace/conventions.hpp"
#include "trace/merge/clock_corrections.hpp"
#include "trace/merge/free_ranges.hpp"
#include "trace/merge/remarks.hpp"
#include "trace/merge/stream_converter.hpp"
#include "trace/merge/thread_converter.hpp"
#include "trace/merge/tracks.hpp"

namespace gpuprof::trace {
namespace {

// Each holds about 7 MB of buffers.
constexpr size_t kMaxThreads = 16;

class ProcessConverter final : EventFacts {
 public:
  ProcessConverter(spool::Reader& spool, Archive& archive, const std::filesystem::path& scratch)
      : spool_(spool),
        archive_(archive),
        matcher_(scratch),
        tracks_(scratch),
        ranges_(scratch),
        facts_(read_process_facts(spool, *this)),
        clock_(facts_.clock_samples),
        symboliser_(facts_.modules, facts_.kernel_stubs),
        streams_(facts_, result_.layout) {}

  ConvertedProcess convert(uint32_t rank) && {
    if (facts_.rank_stage == spool::RankStage::left_out)
      return absent_process(rank, facts_.process.host, {"left out by GPUPROF_RANKS", true}, archive_);
    ProcessLayout& layout = result_.layout;
    layout.rank = rank;
    layout.name = "Process";
    layout.host = facts_.process.host;
    layout.metadata = facts_.metadata;
    if (!facts_.exit) layout.metadata[events::kCutShortProperty] = "yes";
    layout.realtime_offset = facts_.process.realtime_ns - clock_.nanoseconds(facts_.first_ticks());
    report_recording();
    convert_threads();
    convert_streams();
    HostRegions regions(facts_, symboliser_, result_.tables);
    remark_on(
        result_.notes,
        fmt::format("NVTX ranges that begin late, as only {} can be open at once", FreeRanges::kMaxAtOnce),
        ranges_.write(facts_.last_ticks(), clock_, regions, archive_, layout));
    tracks_.write({facts_, clock_, archive_, result_.tables, streams_, layout});
    if (!layout.window_members.empty()) result_.tables.windows.id_of(rank);
    result_.corrections = clock_corrections(facts_.clock_offsets, clock_);
    correct_times(result_.corrections, layout);
    if (facts_.clock_offsets.size() == 1 && facts_.clock_offsets.front().error > 0)
      result_.notes.push_back(
          {"the clock was compared with rank 0's only once, so its drift is not corrected"});
    return std::move(result_);
  }

 private:
  void add(const events::GpuWork& work) override {
    if (!work.has_valid_times() && !work.was_serialised) {
      ++(work.kind == events::WorkKind::kernel ? kernels_without_times_ : copies_without_times_);
      matcher_.add_untimed_work(work);
      return;
    }
    kernels_untimed_by_counting_ += work.has_valid_times() ? 0 : 1;
    matcher_.add_work(work);
    Progress::advance(1);
    waits_.add_work(work);
  }
  void add(const events::MemoryChange& change) override { tracks_.add(change); }
  void add(const spool::RangeEdge& edge) override { ranges_.add(edge); }
  void add(const events::TrackSample& sample) override { tracks_.add(sample); }
  void add(const events::ThreadBlocks& blocks) override { tracks_.add(blocks); }
  void add(const events::KernelCounts& counts) override {
    matcher_.add_counts(counts);
    kernels_timed_by_replay_ += counts.nanoseconds > 0 ? 1 : 0;
  }

  void report_recording() {
    remark_on_facts(facts_, result_.gaps, result_.notes);
    if (!spool_.damage().empty()) result_.gaps.push_back({spool_.damage()});
    remark_on_untimed_work(result_.gaps, kernels_without_times_, copies_without_times_);
    remark_on(
        result_.notes,
        "while counting, CUPTI does not time replayed kernels and gives a graph's whole time to its "
        "first; kernels shown with no length",
        kernels_untimed_by_counting_ - std::min(kernels_untimed_by_counting_, kernels_timed_by_replay_));
  }

  void convert_threads() {
    std::vector<spool::Thread> threads;
    for (const auto& [index, thread] : facts_.threads) {
      result_.layout.add_location({});
      threads.push_back(thread);
    }
    waits_.finish(streams_);
    // First, as events know it by ProcessLayout::kThreadCommunicator.
    if (threads.size() > 1)
      result_.tables.communicators.id_of({.is_of_threads = true, .key = result_.layout.rank});
    communicators_ = define_communicators(facts_, result_.tables);
    std::vector<ThreadConverter::Tally> tallies(threads.size());
    for_each_in_parallel(threads.size(), kMaxThreads, [&](size_t i) {
      tallies[i] = convert_thread(threads[i], result_.layout.locations[i]);
    });

    ThreadConverter::Tally all;
    for (const ThreadConverter::Tally& tally : tallies) {
      all.repairs += tally.repairs;
      all.splits += tally.splits;
      all.launches_without_work += tally.launches_without_work;
      all.unanswered_launches += tally.unanswered_launches;
    }
    remark_on_nesting(result_.notes, facts_, all.repairs, all.splits);
    remark_on_throttling(result_.notes, result_.tables);
    remark_on_missing_work(result_.gaps, all.launches_without_work);
    if (!facts_.exit)
      remark_on(result_.gaps,
                "last launches whose work was unfinished, or held back by CUPTI behind an unfinished kernel",
                all.unanswered_launches);
    for (const std::string& problem : symboliser_.problems()) result_.notes.push_back({problem});
  }

  ThreadConverter::Tally convert_thread(const spool::Thread& thread, LocationLayout& location) {
    ClockMap clock = clock_;
    EventWriter writer = archive_.open_location(location.id);
    if (thread.index == 0) write_program_begin(writer, clock.nanoseconds(facts_.first_ticks()));
    ThreadConverter converter({facts_, clock_, symboliser_, result_.tables, matcher_, waits_, communicators_},
                              thread, location.id, writer);
    spool_.read_records(thread.index, [&](std::span<const spool::Record> records) {
      converter.convert(records);
      Progress::advance(records.size());
    });
    const ThreadConverter::Tally tally = converter.finish();
    if (thread.index == 0) {
      writer.write(
          OTF2_EvtWriter_ProgramEnd, clock.nanoseconds(facts_.last_ticks()),
          facts_.exit && !facts_.exit->has_no_status ? int64_t{facts_.exit->status} : OTF2_UNDEFINED_INT64);
    }
    writer.close(location);
    location.name = converter.name();
    return tally;
  }

  void write_program_begin(EventWriter& writer, uint64_t time) {
    // An event must fit in a chunk.
    constexpr size_t kMaxArguments = 100'000;
    std::vector<OTF2_StringRef> arguments;
    for (const std::string& argument : facts_.process.arguments) {
      if (arguments.size() < kMaxArguments) arguments.push_back(result_.tables.strings.id_of(argument));
    }
    writer.attach(kProcessId, facts_.process.pid);
    writer.write(OTF2_EvtWriter_ProgramBegin, time, result_.tables.strings.id_of(facts_.process.executable),
                 arguments.size(), arguments.data());
  }

  void convert_streams() {
    StreamConverter converter(facts_, clock_, archive_, result_.tables, result_.layout, streams_);
    matcher_.for_each_in_stream_order([&](const LaunchedWork& work) {
      converter.convert(work,
                        work.counts.values > 0 ? matcher_.values_of(work.counts) : events::MetricValues());
    });
    const StreamConverter::Tally tally = converter.finish();
    // A loss that took every call has said so already.
    if (!facts_.calls.empty() || facts_.losses.empty())
      remark_on(result_.gaps, "kernels and copies whose launch was not recorded", tally.without_launch);
    remark_on(result_.notes,
              fmt::format("kernels and copies moved by up to {} ns, so as not to start before their launch",
                          tally.furthest_move),
              tally.moved);
  }

  spool::Reader& spool_;
  Archive& archive_;
  LaunchMatcher matcher_;
  WaitTargets waits_;
  CommunicatorIds communicators_;
  Tracks tracks_;
  FreeRanges ranges_;
  uint64_t kernels_without_times_ = 0;
  uint64_t copies_without_times_ = 0;
  uint64_t kernels_untimed_by_counting_ = 0;
  uint64_t kernels_timed_by_replay_ = 0;
  // Reading them fills the members above.
  const ProcessFacts facts_;
  ClockMap clock_;
  Symboliser symboliser_;
  ConvertedProcess result_;
  StreamLocations streams_;
};

}  // namespace

ConvertedProcess convert_process(spool::Reader& spool, uint32_t rank, Archive& archive,
                                 const std::filesystem::path& scratch) {
  return ProcessConverter(spool, archive, scratch).convert(rank);
}

ConvertedProcess absent_process(uint32_t rank, const std::string& host, Remark reason, Archive& archive) {
  ConvertedProcess process;
  process.layout.rank = rank;
  process.layout.host = host;
  LocationLayout& thread = process.layout.locations[process.layout.add_location({.name = "Master thread"})];
  archive.open_location(thread.id).close(thread);
  process.gaps.push_back(std::move(reason));
  return process;
}

}  // namespace gpuprof::trace
