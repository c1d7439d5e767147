#include "report/formats/track_events.hpp"

#include <cmath>
#include <protozero/pbf_writer.hpp>

#include "common/overloaded.hpp"
#include "common/text.hpp"

namespace gpuprof::report {
namespace {

using protozero::pbf_writer;

// The numbers of the fields, by their messages in Perfetto's perfetto_trace.proto.
constexpr uint32_t kTracePacket = 1;
constexpr struct {
  uint32_t timestamp = 8, sequence = 10, event = 11, interned = 12, flags = 13, track = 60;
} kPacketField;
constexpr struct { uint32_t uuid = 1, name = 2, process = 3, parent = 5, counter = 8; } kTrackField;
constexpr struct { uint32_t pid = 1, name = 6; } kProcessField;
constexpr struct {
  uint32_t category = 3, annotation = 4, type = 9, name = 10, track = 11, value = 44, flow = 47;
} kEventField;
constexpr struct { uint32_t name = 1, whole = 3, real = 5, text = 6; } kAnnotationField;
constexpr struct { uint32_t category = 1, name = 2, annotation_name = 3; } kInternedField;
constexpr struct { uint32_t id = 1, text = 2; } kEntryField;

constexpr uint32_t kInternedCleared = 1, kNeedsInterned = 2;

void add_annotation_value(pbf_writer& annotation, const Cell& value) {
  std::visit(Overloaded{[&](uint64_t whole) { annotation.add_uint64(kAnnotationField.whole, whole); },
                        [&](double real) { annotation.add_double(kAnnotationField.real, real); },
                        [&](const std::string& text) {
                          annotation.add_string(kAnnotationField.text, printable(text));
                        },
                        [](const auto& /*other*/) {}},
             value);
}

}  // namespace

void TrackEventWriter::write_packet(const auto& fill) {
  packet_.clear();
  {
    pbf_writer trace(packet_);
    pbf_writer packet(trace, kTracePacket);
    packet.add_uint32(kPacketField.sequence, 1);
    fill(packet);
  }
  out_ << packet_;
}

TrackEventWriter::TrackEventWriter(const events::Definitions& definitions, std::ostream& out)
    : definitions_(definitions), out_(out) {
  write_packet([](pbf_writer& packet) { packet.add_uint32(kPacketField.flags, kInternedCleared); });
  if (definitions.gaps.empty() && definitions.notes.empty()) return;
  const uint64_t track = add_track("Gaps and notes", 0);
  for (const std::string& gap : definitions.gaps) write({EventType::instant, track, 0, gap, "gap"});
  for (const std::string& note : definitions.notes) write({EventType::instant, track, 0, note, "note"});
}

uint64_t TrackEventWriter::add_process(const std::string& name) {
  write_packet([&](pbf_writer& packet) {
    pbf_writer track(packet, kPacketField.track);
    track.add_uint64(kTrackField.uuid, ++tracks_);
    pbf_writer process(track, kTrackField.process);
    // Those of the system may repeat on other hosts.
    process.add_uint64(kProcessField.pid, process_tracks_.size() + 1);
    process.add_string(kProcessField.name, printable(name));
  });
  return tracks_;
}

uint64_t TrackEventWriter::add_track(const std::string& name, uint64_t parent, bool is_counter) {
  write_packet([&](pbf_writer& packet) {
    pbf_writer track(packet, kPacketField.track);
    track.add_uint64(kTrackField.uuid, ++tracks_);
    track.add_string(kTrackField.name, printable(name));
    if (parent != 0) track.add_uint64(kTrackField.parent, parent);
    if (is_counter) track.add_message(kTrackField.counter, "", 0);
  });
  return tracks_;
}

void TrackEventWriter::begin_location(const events::Location& location) {
  location_ = location;
  copy_tracks_.clear();
  counter_tracks_.clear();
  const events::GroupId group = definitions_.process_of(location);
  if (!process_tracks_.contains(group)) {
    const auto found = definitions_.groups.find(group);
    process_tracks_.emplace(group, add_process(found != definitions_.groups.end() ? found->second.name : ""));
  }
  process_track_ = process_tracks_.at(group);
  location_track_ = location_tracks_[location.id] = add_track(location.name, process_track_);
}

// Perfetto keeps the file's order among events of one time, which puts a caller before what it calls at once.
void TrackEventWriter::open(const analysis::Slice& slice) { begin(slice, location_track_); }

void TrackEventWriter::begin(const analysis::Slice& slice, uint64_t track) {
  write({EventType::begin, track, slice.start, slice.region->name,
         events::kRegionKindNames.at(static_cast<size_t>(slice.region->kind)), slice.flow});
}

void TrackEventWriter::add(const analysis::Slice& slice) {
  uint64_t track = location_track_;
  if (!slice.is_nested) begin(slice, track = track_of_copy(slice));
  write({.type = EventType::end,
         .track = track,
         .time = slice.end,
         .arguments = arguments_of(slice, definitions_)});
}

// Perfetto shows tracks with one name and parent as one.
uint64_t TrackEventWriter::track_of_copy(const analysis::Slice& copy) {
  auto track =
      std::ranges::find_if(copy_tracks_, [&](const CopyTrack& each) { return each.free_from <= copy.start; });
  if (track == copy_tracks_.end())
    track = copy_tracks_.insert(track, {add_track(location_.name, process_track_), 0});
  track->free_from = copy.end;
  return track->id;
}

void TrackEventWriter::add(const analysis::MessageFlow& message) {
  // From the top, as those of launches are low.
  const std::optional<uint64_t> flow =
      message.send && message.receive ? std::optional(~++messages_) : std::nullopt;
  for (const auto& [end, name] : {std::pair(message.send, "send"), std::pair(message.receive, "receive")}) {
    if (!end) continue;
    write({EventType::instant, location_tracks_.at(end->location), end->time, name, "message", flow,
           SliceArguments{{"bytes", end->bytes}, {"tag", uint64_t{end->tag}}}});
  }
}

void TrackEventWriter::add_reading(const std::string& track, analysis::Nanoseconds time, double value) {
  if (!std::isfinite(value)) return;
  uint64_t& id = counter_tracks_[track];
  if (id == 0) id = add_track(track + " on " + location_.name, process_track_, true);
  write({.type = EventType::counter, .track = id, .time = time, .value = value});
}

void TrackEventWriter::write(const TrackEvent& event) {
  // A text is written once, in the first packet that has it, and is a number after that.
  std::string new_texts;
  pbf_writer interned(new_texts);
  const auto id_of = [&](Interned& known, uint32_t field, std::string_view text) {
    if (const auto found = known.find(text); found != known.end()) return found->second;
    pbf_writer entry(interned, field);
    entry.add_uint64(kEntryField.id, known.size() + 1);
    entry.add_string(kEntryField.text, printable(text));
    return known.emplace(text, known.size() + 1).first->second;
  };
  write_packet([&](pbf_writer& packet) {
    packet.add_uint64(kPacketField.timestamp, event.time);
    packet.add_uint32(kPacketField.flags, kNeedsInterned);
    pbf_writer fields(packet, kPacketField.event);
    fields.add_enum(kEventField.type, static_cast<int32_t>(event.type));
    fields.add_uint64(kEventField.track, event.track);
    if (!event.category.empty()) {
      fields.add_uint64(kEventField.category, id_of(categories_, kInternedField.category, event.category));
      fields.add_uint64(kEventField.name, id_of(names_, kInternedField.name, event.name));
    }
    if (event.flow) fields.add_fixed64(kEventField.flow, *event.flow);
    if (event.type == EventType::counter) fields.add_double(kEventField.value, event.value);
    for (const auto& [name, value] : event.arguments) {
      pbf_writer annotation(fields, kEventField.annotation);
      annotation.add_uint64(kAnnotationField.name,
                            id_of(argument_names_, kInternedField.annotation_name, name));
      add_annotation_value(annotation, value);
    }
    fields.commit();
    if (!new_texts.empty()) packet.add_message(kPacketField.interned, new_texts);
  });
}

}  // namespace gpuprof::report
