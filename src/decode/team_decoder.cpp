#include "decode/team_decoder.hpp"

namespace gpuprof::decode {

void TeamDecoder::decode(const spool::Record& record, uint64_t time) {
  using spool::RecordKind;
  const uint64_t subject = record.subject();
  stack_.flush();
  switch (record.kind()) {
    case RecordKind::team_begin:
      return begin(record, time);
    case RecordKind::last_barrier:
      if (open_.empty()) return;
      if (sampled_ != nullptr) sampled_->prepare_call_without_stack();
      return stack_.enter_call(regions_.call(subject).region, time);
    case RecordKind::team_end:
      if (subject == spool::TeamRecord::kOfMaster) {
        if (!open_.empty() && open_.back().is_master) end(time);
      } else {
        while (!open_.empty() && !open_.front().is_master && record.time >= open_.front().begun) end(time);
      }
      return;
    case RecordKind::lock:
      return output_.add({time, events::Lock{(subject & 1U) != 0, static_cast<uint32_t>(subject >> 1U),
                                             static_cast<uint32_t>(record.detail)}});
    case RecordKind::task:
      if (const auto step = static_cast<events::Task::Step>(subject);
          !open_.empty() && step <= events::Task::Step::completed)
        output_.add({time, events::Task{step, open_.back().communicator, static_cast<uint32_t>(subject >> 8U),
                                        static_cast<uint32_t>(record.detail)}});
      return;
    case RecordKind::thread_tie:
      // Without another thread there is no communicator to name.
      if (process_.info.threads.size() > 1)
        output_.add({time, events::ThreadTie{subject != 0, record.detail}});
      return;
    default:
      return;
  }
}

void TeamDecoder::begin(const spool::Record& record, uint64_t time) {
  const spool::TeamRecord team{record.subject(), record.detail};
  const bool is_master = team.number() == 0;
  // Another master may take a worker before the last has heard of its own join.
  while (!is_master && !open_.empty()) end(time);
  is_worker_ |= !is_master;
  if (sampled_ != nullptr) is_master ? void(sampled_->prepare_call(record.time)) : sampled_->prepare_worker();
  open_.push_back({communicator_of(team), regions_.call(record.call()).region, record.time, is_master});
  if (is_master) output_.add({time, events::Fork{team.requested()}});
  output_.add({time, events::Team{true, open_.back().communicator}});
  stack_.enter_call(open_.back().region, time);
}

void TeamDecoder::end(uint64_t time) {
  const OpenTeam team = open_.back();
  open_.pop_back();
  stack_.leave_construct(team.region, time);
  output_.add({time, events::Team{false, team.communicator}});
  if (team.is_master) output_.add({time, events::Join{}});
}

void TeamDecoder::finish(uint64_t time) {
  while (!open_.empty()) end(time);
}

uint32_t TeamDecoder::communicator_of(const spool::TeamRecord& team) {
  const auto [entry, is_new] = communicators_.try_emplace({team.team(), team.number()});
  if (!is_new) return entry->second;
  const std::lock_guard lock(process_.mutex);
  process_.layout.teams[team.team()].push_back({team.number(), location_});
  return entry->second = process_.tables.communicators.id_of(
             {.is_of_threads = true, .key = process_.layout.rank, .team = team.team()});
}

}  // namespace gpuprof::decode
