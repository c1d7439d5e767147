#include "decode/sampled_thread.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "common/hash.hpp"

namespace gpuprof::decode {
namespace {

uint64_t mixed(uint64_t hash, uint64_t value) { return std::rotl((hash ^ value) * 0x9e3779b97f4a7c15, 31); }

// Past those that were there at a construct's entry, and those of its body.
size_t first_inside(const SampledFrames& entry, const SampledFrames& frames) {
  auto first = std::ranges::mismatch(entry, frames, {}, &SampledFrame::region, &SampledFrame::region).in2;
  while (first != frames.end() && first->is_body) ++first;
  return first - frames.begin();
}

}  // namespace

void SampledThread::RecordedStack::change(const spool::Record& record) {
  constexpr size_t kMaxFrames = 1U << 16U;
  if (record.kind() == spool::RecordKind::stack_base)
    frames.resize(std::min<uint64_t>(frames.size(), record.subject()));
  if (record.kind() == spool::RecordKind::stack_frame && frames.size() < kMaxFrames)
    frames.push_back(record.subject());
}

SampledThread::SampledThread(Process& process, events::LocationSink& output)
    : process_(process),
      output_(output),
      regions_(process),
      estimator_(process.info, regions_,
                 [this](const SampledFrames& frames, uint64_t time) { show(unhooked(frames), time); }) {}

// Start-up is recorded at its end, and takes the samples since its beginning. So they wait a while.
void SampledThread::add_sample_record(const spool::Record& record, uint64_t time) {
  constexpr size_t kMaxWaiting = 200'000;
  waiting_.emplace_back(record, time);
  if (waiting_.size() > kMaxWaiting) take_samples_until(waiting_.front().second);
}

void SampledThread::take_samples_until(uint64_t time) {
  using spool::Sample;
  for (; !waiting_.empty() && waiting_.front().second <= time; waiting_.pop_front()) {
    const auto& [record, its_time] = waiting_.front();
    sampled_stack_.change(record);
    if (record.kind() != spool::RecordKind::sample) continue;
    const uint64_t flags = record.subject();
    // It has run since the last look.
    if ((flags & Sample::kAsleep) != 0 && record.detail != sample_.cpu_time) ++sleeps_;
    sample_.time = its_time;
    sample_.cpu_time = record.detail;
    sample_.flags = flags;
    sample_.frames.clear();
    if (estimator_.is_in_gap(its_time)) {
      regions_.resolve(sampled_stack_.frames, (flags & Sample::kIncomplete) == 0, record.time,
                       sample_.frames);
      sample_.is_blocked() ? sample_.frames.push_back(regions_.blocked(flags))
                           : regions_.mark_spinning(sample_.frames);
    }
    estimator_.add(sample_);
    if ((flags & (Sample::kBlocked | Sample::kBegins | Sample::kEnds)) != 0) continue;
    ++samples_;
    incomplete_samples_ += (flags & Sample::kIncomplete) != 0 ? 1 : 0;
  }
}

void SampledThread::add_call_record(const spool::Record& record) {
  call_stack_.change(record);
  if (record.kind() == spool::RecordKind::stack_base) is_call_whole_ = record.detail == 0;
  is_call_resolved_ = false;
}

SampledThread::CallSite SampledThread::prepare_call(uint64_t ticks) {
  if (!std::exchange(is_call_resolved_, true)) {
    regions_.resolve(call_stack_.frames, is_call_whole_, ticks, call_frames_);
    call_site_ = {};
    const SampledFrame* line = nullptr;
    for (const SampledFrame& frame : call_frames_) {
      call_site_.hash = mixed(call_site_.hash, frame.hash + frame.region);
      if (frame.is_users_line || (frame.line != 0 && (line == nullptr || !line->is_users_line)))
        line = &frame;
    }
    if (line != nullptr) call_site_ = {mixed(call_site_.hash, line->source_line), line->source_line};
  }
  return {in_call_ > 0 ? mixed(open_call_hash_, call_site_.hash) : call_site_.hash, call_site_.source_line};
}

void SampledThread::keep_stack_of_part(uint32_t part) {
  parts_of_run_[part % parts_of_run_.size()] = {call_frames_, call_site_};
}

SampledThread::CallSite SampledThread::prepare_part(uint32_t part) {
  const PartOfRun& kept = parts_of_run_[part % parts_of_run_.size()];
  call_frames_ = kept.frames;
  is_call_resolved_ = false;
  return call_site_ = kept.site;
}

void SampledThread::prepare_call_without_stack() {
  call_frames_.clear();
  call_site_ = {};
  is_call_resolved_ = false;
}

const SampledThread::Region& SampledThread::region_of(events::RegionId id) {
  known_regions_.resize(std::max<size_t>(known_regions_.size(), size_t{id} + 1));
  Region& known = known_regions_[id];
  if (known.kind != Kind::unknown) return known;
  using events::RegionKind;
  const events::Region region = process_.tables.regions.copy_of(id);
  if (is_team_barrier(region) || is_team_lock(region))
    return known = {Kind::call, hash_of(region.mangled_name)};
  if (region.kind == RegionKind::construct ||
      (region.paradigm == events::Paradigm::kokkos && region.role != events::RegionRole::function))
    return known = {Kind::construct, hash_of(region.mangled_name)};
  return known = {region.kind == RegionKind::function     ? Kind::function
                  : region.kind == RegionKind::annotation ? Kind::marked
                  : region.kind == RegionKind::api_call   ? Kind::call
                                                          : Kind::artificial,
                  hash_of(region.mangled_name)};
}

void SampledThread::write(const events::Event& event) {
  using namespace events;
  take_samples_until(event.time);
  if (const auto* entered = std::get_if<Enter>(&event.what)) return enter(event, region_of(entered->region));
  if (std::holds_alternative<Leave>(event.what)) return leave(event);
  const auto* life = std::get_if<ThreadLife>(&event.what);
  const bool ends = (life != nullptr && !life->begins) || std::holds_alternative<ProgramEnd>(event.what);
  const bool is_among_frames = event.is_of_threads() && life == nullptr;
  if (in_call_ > 0 || (is_among_frames && event.time == estimator_.start_of_gap())) return output_.add(event);
  // No frame can be put before an event that is passed on, so each ends the gap.
  if (std::holds_alternative<Fork>(event.what))
    end_gap(call_frames_, event.time);
  else if (is_among_frames)
    estimator_.end_gap(event.time);
  else
    // What a CPU counter has counted since its last reading is no one frame's.
    end_gap({}, event.time);
  output_.add(event);
  if (!ends) begin_gap(event.what.index(), event.time);
}

void SampledThread::enter(const events::Event& event, const Region& region) {
  if (in_call_ == 0) {
    static const SampledFrames kNone;
    end_gap(region.kind == Kind::call || region.kind == Kind::construct ? call_frames_ : kNone, event.time);
    open_call_hash_ = region.kind == Kind::call ? call_site_.hash : 0;
  }
  output_.add(event);
  const bool is_construct = region.kind == Kind::construct;
  const events::RegionId id = std::get<events::Enter>(event.what).region;
  open_.push_back(
      {region,
       mixed(open_.empty() ? 0 : open_.back().path_hash, region.hash + (is_construct ? call_site_.hash : 0)),
       id, std::exchange(shown_, {}), in_call_, is_construct ? call_frames_ : SampledFrames()});
  // A task runs inside a barrier.
  in_call_ = is_construct ? 0 : in_call_ + (in_call_ > 0 || region.kind >= Kind::call ? 1 : 0);
  if (is_construct) shown_ = {{.region = id}};
  if (in_call_ == 0) begin_gap(0, event.time);
}

void SampledThread::leave(const events::Event& event) {
  if (open_.empty()) return output_.add(event);
  const bool ends_call = in_call_ == 1;
  if (in_call_ == 0) end_gap({}, event.time);
  in_call_ = open_.back().in_call;
  shown_ = std::move(open_.back().shown_outside);
  output_.add(event);
  const uint64_t left = open_.back().region.hash;
  open_.pop_back();
  if (in_call_ == 0) begin_gap(ends_call ? mixed(open_call_hash_, left) : left, event.time);
}

void SampledThread::begin_gap(uint64_t after, uint64_t time) {
  estimator_.begin_gap(mixed(open_.empty() ? 0 : open_.back().path_hash, after), time);
}

// If nothing else is known, the thread has stayed in the frames that it comes from and goes to.
void SampledThread::end_gap(const SampledFrames& next, uint64_t time) {
  // First, as it shows frames of its own, which may take the place of these.
  const bool is_estimated = estimator_.end_gap(time);
  const std::span<const SampledFrame> frames = unhooked(next);
  if (!is_estimated) {
    const auto [stays, goes_to] = std::ranges::mismatch(shown_, frames);
    SampledFrames kept(shown_.begin(), stays);
    if (stays != shown_.end() && goes_to != frames.end() && stays->region == goes_to->region)
      kept.push_back(*stays);
    show(kept, estimator_.start_of_gap());
  }
  show(frames, time);
}

// A function that has made a tail call is open, and no longer on the stack.
std::span<const SampledFrame> SampledThread::unhooked(const SampledFrames& frames) {
  constexpr int kMaxTries = 8;
  if (open_.empty() && is_worker_) return {};
  if (!open_.empty() && open_.back().region.kind == Kind::construct) return inside_construct(frames);
  int tries = 0;
  for (auto open = open_.rbegin(); open != open_.rend() && tries < kMaxTries && !frames.empty(); ++open) {
    if (open->region.kind == Kind::construct && tries == 0)
      return std::span(frames).subspan(first_inside(open->entry, frames));
    if (open->region.kind != Kind::function) continue;
    ++tries;
    const auto found = std::find_if(frames.rbegin(), frames.rend(), [&](const SampledFrame& frame) {
      return frame.hash == open->region.hash;
    });
    if (found != frames.rend()) return {found.base(), frames.end()};
  }
  return tries == 0 ? frames : std::span<const SampledFrame>();
}

// The first stands for the construct itself, which is entered already.
std::span<const SampledFrame> SampledThread::inside_construct(const SampledFrames& frames) {
  const OpenRegion& construct = open_.back();
  const size_t first = first_inside(construct.entry, frames);
  inside_ = {{.region = construct.id}};
  if (first > 0 && frames[first - 1].line != 0)
    inside_.front() = {construct.id, frames[first - 1].line, frames[first - 1].source_line, true};
  inside_.insert(inside_.end(), frames.begin() + static_cast<ptrdiff_t>(first), frames.end());
  return inside_;
}

// A frame's callees end when it comes to another line.
void SampledThread::show(std::span<const SampledFrame> frames, uint64_t time) {
  const size_t same = std::ranges::mismatch(shown_, frames).in1 - shown_.begin();
  const bool has_moved = same < std::min(shown_.size(), frames.size()) &&
                         shown_[same].region == frames[same].region &&
                         shown_[same].holder == frames[same].holder;
  for (; shown_.size() > same + (has_moved ? 1 : 0); shown_.pop_back()) {
    const events::RegionId region = shown_.back().region;
    if (sleeps_ == 0 || !regions_.is_asleep(region)) {
      output_.leave(time, region);
    } else {
      output_.add(
          {time, events::Leave{region}, std::array{events::kTimesBlocked(std::exchange(sleeps_, 0))}});
    }
  }
  shown_.resize(same);
  for (const SampledFrame& frame : frames.subspan(same)) {
    const bool is_entered = has_moved && shown_.size() == same;
    if (!is_entered && frame.holder != 0) {
      const std::array holder = {events::kHolder(frame.holder)};
      output_.add({time, events::Enter{frame.region}, holder});
    } else if (!is_entered) {
      output_.enter(time, frame.region);
    }
    shown_.push_back(frame);
    if (frame.is_at_first_line && !is_entered) continue;
    const std::array file = {events::kSourceLine(frame.source_line)};
    output_.add({time, events::SampledLine{frame.line},
                 frame.is_in_other_file ? events::Attributes(file) : events::Attributes()});
  }
}

void SampledThread::finish(uint64_t time, Tally& tally) {
  take_samples_until(time);
  show({}, time);
  tally.samples += samples_;
  tally.incomplete_samples += incomplete_samples_;
}

}  // namespace gpuprof::decode
