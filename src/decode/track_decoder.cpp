#include "decode/track_decoder.hpp"

#include <utility>

#include "decode/work_regions.hpp"

namespace gpuprof::decode {

events::LocationSink& TrackDecoder::track(std::string_view what, std::optional<events::GpuContext> context) {
  std::unique_ptr<events::LocationSink>& output = tracks_[{what, context ? context->id : 0}];
  if (output != nullptr) return *output;
  events::LocationLayout location{.name = std::string(what), .kind = events::LocationKind::metrics};
  if (context) {
    location.name = "CUDA[" + std::to_string(process_.streams.add_context(*context)) + "] " + location.name;
    location.context = context->id;
  }
  return *(output = process_.open(location));
}

void TrackDecoder::decode(const events::MemoryChange& change) {
  uint64_t& bytes = memory_of_context_[change.context];
  bytes = change.applied_to(bytes);
  track("memory", process_.streams.context(change.context, change.device))
      .add_sample(process_.clock.nanoseconds(change.ticks), metrics_.memory_in_use(), bytes);
}

void TrackDecoder::decode(const Reading& reading) {
  track("samples", process_.streams.first_context(reading.device))
      .add_sample(process_.clock.nanoseconds(reading.ticks), metrics_.track(reading.metric), reading.value);
}

void TrackDecoder::decode(const events::ThreadBlocks::Block& block) {
  const MetricRow row = metrics_.row_of_block(block);
  const std::array attributes = {events::kKernel(metrics_.kernel_of(block))};
  track("thread blocks", process_.streams.first_context(block.device))
      .add({process_.clock.nanoseconds(block.start), row.sample(), attributes});
}

void TrackDecoder::decode(const spool::Serialisation& change) {
  track("Per process metrics")
      .add_sample(process_.clock.nanoseconds(change.ticks), metrics_.serialisation(),
                  uint64_t{change.active ? 1U : 0U});
}

void TrackDecoder::decode_source_lines() {
  for (const auto& [place, counts] : process_.info.line_counts) {
    const auto& [kernel, instruction, source, routine] = place;
    events::LocationSink& output = track("Source lines of kernels");
    const MetricRow row = metrics_.row_of_line(counts);
    std::vector attributes = {events::kKernel(process_.region_of_kernel(kernel))};
    if (source.line != 0)
      attributes.push_back(events::kSourceLine(process_.tables.source_lines.id_of(source)));
    if (instruction.architecture != 0)
      attributes.insert(
          attributes.end(),
          {events::kArchitecture(instruction.architecture), events::kInstructionOffset(instruction.offset),
           events::kInstructionLow(instruction.low), events::kInstructionHigh(instruction.high)});
    if (!routine.empty()) attributes.push_back(events::kRoutine(process_.tables.strings.id_of(routine)));
    if (!row.values.empty())
      output.add({process_.clock.nanoseconds(process_.info.last_ticks()), row.sample(), attributes});
  }
}

void TrackDecoder::close_tracks() {
  for (const auto& [key, output] : std::exchange(tracks_, {})) output->close();
}

}  // namespace gpuprof::decode
