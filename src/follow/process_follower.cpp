#include "follow/process_follower.hpp"

#include <utility>

#include "common/overloaded.hpp"
#include "config.h"
#include "trace/merge/remarks.hpp"

namespace gpuprof::follow {
namespace {

// Together about 35 MB.
constexpr size_t kMaxHeldRecords = 500'000;
constexpr size_t kMaxHeldHappenings = 150'000;
// A program that starts a thread for each step must not make its profile grow.
constexpr size_t kMaxOwnLocations = 256;
// Threads are drained four times a second, and ticks pass one to five times a nanosecond.
constexpr uint64_t kPatienceTicks = 4'000'000'000;

uint64_t with_patience(uint64_t ticks) { return ticks - std::min(ticks, kPatienceTicks); }

}  // namespace

void ProcessFollower::add(spool::Fact& fact) {
  trace::ProcessFacts& facts = process_.facts;
  if (const auto* pause = std::get_if<spool::Pause>(&fact)) {
    facts.forgotten_pauses += pause->begins ? 1 : 0;
    held_.emplace(pause->ticks, *pause);
  } else if (const auto* change = std::get_if<spool::Serialisation>(&fact)) {
    facts.serialisations = {*change};
    held_.emplace(change->ticks, *change);
  } else if (auto* module = std::get_if<spool::Module>(&fact)) {
    if (!module->copy.empty())
      module->copy =
          std::filesystem::path(facts.run_folder) / spool::kFolderName / spool::kModulesName / module->copy;
    process_.symboliser.add(*module);
    for (auto& [index, each] : threads_) each.forget_addresses();
  } else if (const auto* communicator = std::get_if<spool::Communicator>(&fact)) {
    process_.definitions.communicators[communicator->index] = {
        spool::ranks_in(communicator->group), spool::ranks_in(communicator->other_group),
        communicator->key == spool::Communicator::kSelfKey};
  } else if (const auto* rank = std::get_if<spool::Rank>(&fact)) {
    facts.rank = *rank;
    process_.definitions.groups.begin()->second.rank = rank->rank;
  } else if (const auto* stub = std::get_if<spool::KernelStub>(&fact)) {
    process_.symboliser.add(*stub);
  } else {
    trace::keep_fact(fact, facts, *this);
    if (std::holds_alternative<spool::ClockSample>(fact)) reset_clock();
  }
}

void ProcessFollower::reset_clock() {
  std::vector<spool::ClockSample>& samples = process_.facts.clock_samples;
  if (samples.size() > 2) samples.erase(samples.begin() + 1, samples.end() - 1);
  process_.clock = trace::ClockMap(samples);
  if (samples.size() == 1)
    process_.add(0, {samples.front().nanoseconds, events::ProgramBegin{process_.facts.process.pid}});
}

void ProcessFollower::add(const events::GpuWork& work) {
  if (!work.has_valid_times() && !work.was_serialised) {
    ++(work.kind == events::WorkKind::kernel ? kernels_without_times_ : copies_without_times_);
    return gpu_.note_untimed(work);
  }
  latest_work_ticks_ = std::max(latest_work_ticks_, work.start);
  gpu_.expect(work);
  held_.emplace_hint(held_.end(), work.has_valid_times() ? work.start : latest_work_ticks_, work);
}

void ProcessFollower::add(uint32_t thread_index, std::span<const spool::Record> records) {
  if (records.empty()) return;
  std::deque<spool::Record>& held = records_[thread_index];
  if (held.empty()) waiting_.emplace(records.front().time, thread_index);
  held.insert(held.end(), records.begin(), records.end());
  held_records_ += records.size();
}

ThreadFollower& ProcessFollower::thread(uint32_t index) {
  if (const auto known = threads_.find(index); known != threads_.end()) return known->second;
  if (spare_locations_.empty()) {
    spare_locations_.push_back(process_.add_location({.name = "", .kind = events::LocationKind::thread}));
    ++thread_locations_;
  }
  const profile::LocationIndex location = spare_locations_.back();
  spare_locations_.pop_back();
  return threads_.try_emplace(index, process_, gpu_, index, location).first->second;
}

void ProcessFollower::end_thread(uint32_t index, uint64_t time) {
  const auto ended = threads_.extract(index);
  ThreadFollower& follower = ended.mapped();
  follower.finish(time);
  repairs_ += follower.stack().repairs();
  splits_ += follower.stack().splits();
  process_.facts.threads.erase(index);
  if (thread_locations_ <= kMaxOwnLocations || !follower.has_ended()) return;
  process_.folder.rename_location(follower.location(), "Short-lived threads");
  spare_locations_.push_back(follower.location());
}

void ProcessFollower::catch_up() {
  const bool uses_gpu = !process_.facts.gpus.empty();
  fold_until(with_patience(uses_gpu ? latest_work_ticks_ : process_.facts.last_ticks()));
}

void ProcessFollower::fold_until(uint64_t ticks) {
  const auto first_of = [](const auto& queue) { return queue.empty() ? UINT64_MAX : queue.begin()->first; };
  const auto is_due = [&](uint64_t time) {
    return time < ticks || held_records_ > kMaxHeldRecords || held_.size() > kMaxHeldHappenings;
  };
  uint64_t reached = 0;
  while ((!waiting_.empty() || !held_.empty()) && is_due(std::min(first_of(waiting_), first_of(held_)))) {
    if (waiting_.empty() || first_of(held_) < first_of(waiting_)) {
      const auto next = held_.extract(held_.begin());
      fold(next.mapped(), reached = next.key());
      continue;
    }
    auto entry = waiting_.extract(waiting_.begin());
    std::deque<spool::Record>& records = records_.at(entry.mapped());
    ThreadFollower& follower = thread(entry.mapped());
    for (const uint64_t turn_ends = std::min(first_of(waiting_), first_of(held_));
         !records.empty() && records.front().time <= turn_ends && is_due(records.front().time);
         records.pop_front(), --held_records_) {
      const uint64_t time = process_.clock.nanoseconds(reached = records.front().time);
      gpu_.advance_to(time);
      follower.fold(records.front(), paused_since_.value_or(time));
    }
    if (records.empty()) {
      records_.erase(entry.mapped());
      if (follower.has_ended()) end_thread(entry.mapped(), process_.clock.nanoseconds(reached));
      continue;
    }
    entry.key() = records.front().time;
    waiting_.insert(std::move(entry));
  }
  gpu_.give_up_launches_before(with_patience(reached));
}

void ProcessFollower::fold(const Happening& happening, uint64_t ticks) {
  const uint64_t time = process_.clock.nanoseconds(ticks);
  gpu_.advance_to(time);
  std::visit(Overloaded{[&](const events::GpuWork& work) { gpu_.start(work); },
                        [&](const spool::Pause& pause) {
                          const auto since = std::exchange(paused_since_, std::nullopt);
                          if (pause.begins) paused_since_ = since.value_or(time);
                          if (pause.begins || !since) return;
                          for (auto& [index, each] : threads_) each.pass_pause(*since, time);
                        },
                        [&](const auto& other) { tracks_.fold(other, time); }},
             happening);
}

ProcessFollower::Result ProcessFollower::finish() && {
  fold_until(UINT64_MAX);
  gpu_.give_up_launches_before(UINT64_MAX);
  const uint64_t last_ticks = process_.facts.last_ticks();
  fold(spool::Pause{last_ticks, false}, last_ticks);
  gpu_.advance_to(UINT64_MAX);
  gpu_.name_streams();
  const uint64_t end = process_.clock.nanoseconds(last_ticks);
  tracks_.finish(end);
  while (!threads_.empty()) end_thread(threads_.begin()->first, end);
  Result result{std::move(process_.folder).take()};
  describe(result.profile);
  remark(result);
  return result;
}

void ProcessFollower::describe(profile::Profile& profile) {
  trace::ProcessFacts& facts = process_.facts;
  profile.creator = PACKAGE_STRING;
  profile::Process& process = profile.processes.at(0);
  process.host = facts.process.host;
  process.pid = facts.process.pid;
  process.metadata = facts.metadata;
  process.is_cut_short = !facts.exit;
  if (facts.rank) {
    process.rank = facts.rank->rank;
    process.ranks_in_job = facts.rank->size;
    process.name = "MPI Rank " + std::to_string(facts.rank->rank);
  }

  // A function is throttled after its region was defined.
  for (const auto& [address, ticks] : facts.throttled) {
    trace::HostRegions host(facts, process_.symboliser, process_.tables);
    host.move_to(ticks);
    const uint32_t id = host.function_at(address).region.id;
    if (id == trace::RegionStack::kHidden) continue;
    const trace::RegionDefinition& throttled = process_.tables.regions[id];
    for (events::Region& region : profile.regions)
      region.is_throttled |= region.name == throttled.name && region.source == throttled.source;
  }
}

void ProcessFollower::remark(Result& result) {
  trace::ProcessFacts& facts = process_.facts;
  trace::Remarks gaps;
  trace::Remarks notes;
  std::erase_if(facts.losses, [](const auto& loss) { return loss.first.starts_with(spool::kEarlyEnd); });
  // The report says by itself that a process was cut short.
  facts.exit.emplace();
  trace::remark_on_facts(facts, gaps, notes);
  trace::remark_on_untimed_work(gaps, kernels_without_times_, copies_without_times_);
  trace::remark_on_missing_work(gaps, gpu_.launches_without_work());
  trace::remark_on(gaps, "kernels and copies whose launch was not recorded", gpu_.without_launch());
  trace::remark_on(gaps, "counts that could not be tied to their kernel", gpu_.stray_counts());
  trace::remark_on(gaps, "NVTX ranges left out because 10000 were open", tracks_.ranges_left_out());
  trace::remark_on_nesting(notes, facts, repairs_, splits_);
  trace::remark_on_throttling(notes, process_.tables);
  for (const std::string& problem : process_.symboliser.problems()) notes.push_back({problem});
  const std::string rank = facts.rank ? result.profile.processes.front().name + ": " : "";
  for (const trace::Remark& gap : gaps) {
    result.profile.gaps.push_back(rank + gap.text);
    if (!gap.is_known_to_user) result.new_gaps.push_back(rank + gap.text);
  }
  for (const trace::Remark& note : notes) {
    result.profile.notes.push_back(note.text);
    // Every rank has much the same.
    if (!note.is_known_to_user && (!facts.rank || facts.rank->rank == 0))
      result.new_notes.push_back(note.text);
  }
}

}  // namespace gpuprof::follow
