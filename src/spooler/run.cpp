#include "spooler/run.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <utility>

#include "channel/clock.hpp"
#include "common/message.hpp"
#include "common/rank_set.hpp"
#include "common/text.hpp"
#include "run/merge.hpp"
#include "spool/members.hpp"
#include "spool/run_folder.hpp"
#include "spooler/conclusion.hpp"

namespace gpuprof::spooler {
namespace {

namespace fs = std::filesystem;

constexpr auto kMpiTimeout = std::chrono::seconds(5);
// What the time of day may differ by between hosts that NTP keeps.
constexpr uint64_t kRealtimeErrorNanoseconds = 1'000'000;

uint64_t realtime_lead() { return channel::realtime_nanoseconds() - channel::sample_clock().nanoseconds; }

// So that the trace has its host, and the reason why it has nothing else.
void note_left_out(const fs::path& folder, const channel::JobRank& rank) {
  spool::Writer spool(
      spool::create_rank_spool(spool::rank_spool_path(folder, {rank.rank, spool::host_name()}), ""),
      UINT64_MAX, nullptr);
  spool.add(spool::describe_process(getpid(), "", {}));
  spool.add(spool::Rank{rank.rank, rank.size});
  spool.add(spool::RankProgress{spool::RankStage::left_out});
  spool.flush();
}

}  // namespace

void Run::choose_folder() {
  chooses_folder_at_.reset();
  if (!folder_.empty() || is_discarded_) return;
  // It stays so if there is no folder to be had.
  is_discarded_ = true;
  if (!settings_.run_folder.empty() && spool::join_members(settings_.run_folder)) {
    folder_ = settings_.run_folder;
  } else {
    folder_ = open_run_folder(settings_, settings_.spool_dir);
    spool::join_members(folder_);
  }
  is_discarded_ = false;
  for (Recording& recording : recordings_) {
    recording.place(folder_);
    if (recording.has_ended) close(recording);
  }
}

void Run::choose_folder_if_given() {
  lacks_given_folder_ = !spool::join_members(settings_.run_folder);
  if (!lacks_given_folder_) folder_ = settings_.run_folder;
}

void Run::prepare_folder() {
  if (std::exchange(lacks_given_folder_, false)) choose_folder();
}

bool Run::is_empty() const {
  if (is_discarded_ || lacks_given_folder_ || !recordings_.empty()) return false;
  return folder_.empty() ||
         (is_traced() ? spool::spools_of(folder_).empty() : spool::describe_profiles(folder_).empty());
}

void Run::choose_folder_later() { chooses_folder_at_ = std::chrono::steady_clock::now() + kMpiTimeout; }

void Run::keep_up() {
  if (chooses_folder_at_ && std::chrono::steady_clock::now() >= *chooses_folder_at_) choose_folder();
  if (!folder_.empty() && !is_discarded_) modules_.start_copying(folder_);
}

Recording& Run::add_recording(pid_t pid) { return recordings_.emplace_back(settings_, pid, folder_); }

void Run::end_recording(Recording& recording) {
  recording.has_ended = true;
  if (!folder_.empty() || is_discarded_) close(recording);
}

void Run::close(Recording& recording) {
  if (!recording.is_open()) return;
  if (&recording != rank_) {
    for (const spool::ClockOffset& offset : clock_offsets_) recording.spool()->add(offset);
  }
  recording.close();
}

void Run::take_from(Run& other, Recording& recording) {
  for (auto each = other.recordings_.begin(); each != other.recordings_.end();) {
    const auto taken = each++;
    if (&*taken != &recording && (other.is_job() || !taken->is_open())) continue;
    if (!other.folder_.empty()) taken->withdraw();
    recordings_.splice(recordings_.end(), other.recordings_, taken);
  }
  if (other.recordings_.empty()) other.give_up_folder();
}

void Run::give_up_folder() {
  chooses_folder_at_.reset();
  is_discarded_ = true;
  if (folder_.empty()) return;
  modules_.wait();
  if (spool::leave_members(folder_) && !is_guest()) spool::release_run_folder(folder_);
  folder_.clear();
}

channel::Terms Run::draw_up_terms(const spool::Job& job) {
  channel::Terms terms{!job.is_mixed,           "",
                       settings_.ranks,         is_traced(),
                       settings_.merge_at_exit, channel::monotonic_clock_identity(),
                       realtime_lead()};
  if (RankSet::parse(terms.ranks).lowest() >= job.size) {
    tell_user("ignoring GPUPROF_RANKS=" + std::exchange(terms.ranks, "") + ": the job has " +
              counted(job.size, "rank"));
  }
  try {
    // The folder of `gpuprof run` goes to the first job of its command.
    const fs::path given = settings_.run_folder;
    const bool takes_given =
        !given.empty() && spool::has_members(given) && (!is_traced() || spool::declare_job(given, job));
    const fs::path folder = takes_given ? given : open_run_folder(settings_, "");
    if (!takes_given && is_traced()) spool::declare_job(folder, job);
    terms.folder = folder;
  } catch (const std::runtime_error& error) {
    tell_user(std::string("not recording: ") + error.what());
  }
  return terms;
}

channel::JobMembership Run::join_job(const channel::Rendezvous& rendezvous, const channel::JobRank& rank,
                                     Recording& own) {
  std::string claimed;
  const channel::Terms terms = rendezvous.agree(rank.size, [&](bool has_all_ranks) {
    channel::Terms drawn_up =
        draw_up_terms({rank.size, rank.is_open_mpi ? "openmpi" : "mpich", !has_all_ranks});
    claimed = drawn_up.folder;
    return drawn_up;
  });
  is_discarded_ = true;
  rank_ = &own;
  try {
    if (!claimed.empty() && claimed != terms.folder && spool::leave_members(claimed))
      spool::release_run_folder(claimed);
    if (!terms.folder.empty()) enter_job(terms, rank, own);
  } catch (const std::runtime_error& error) {
    tell_user("not recording rank " + std::to_string(rank.rank) + ": " + error.what());
  }
  return {!terms.folder.empty(), !is_discarded_, terms.has_all_ranks && !terms.folder.empty()};
}

void Run::enter_job(const channel::Terms& terms, const channel::JobRank& rank, Recording& own) {
  // If this host does not share the folder with the leader's, the recording is still kept.
  spool::open_for_members(terms.folder);
  spool::join_members(terms.folder);
  folder_ = terms.folder;
  merges_at_exit_ = terms.merges_at_exit;
  job_has_all_ranks_ = terms.has_all_ranks;
  if (terms.is_traced != is_traced() || !RankSet::parse(terms.ranks).contains(rank.rank)) {
    if (terms.is_traced) note_left_out(folder_, rank);
    if (terms.is_traced == is_traced()) return;
    throw std::runtime_error("its GPUPROF_MODE is not rank 0's; have the launcher pass the variable on");
  }
  own.spool()->add(spool::Rank{rank.rank, rank.size});
  if (!terms.has_all_ranks && terms.clock_identity != channel::monotonic_clock_identity()) {
    const spool::ClockSample now = channel::sample_clock();
    clock_offsets_.push_back({now.ticks, now.nanoseconds,
                              static_cast<int64_t>(realtime_lead() - terms.realtime_lead),
                              kRealtimeErrorNanoseconds});
    own.spool()->add(clock_offsets_.back());
    own.spool()->add(spool::Note{"the clock is set by the time of day, as not all ranks have gpuprof"});
  }
  for (Recording& recording : recordings_)
    recording.place(folder_, &recording == &own ? std::optional(rank.rank) : std::nullopt);
  is_discarded_ = false;
}

void Run::hear(const spool::Packet& packet) {
  if (const auto* offset = std::get_if<spool::ClockOffset>(&packet)) clock_offsets_.push_back(*offset);
  const auto* progress = std::get_if<spool::RankProgress>(&packet);
  if (progress == nullptr || stage_) return;
  stage_ = progress->stage;
  // The launcher may be about to kill this spooler too.
  if (stage_ == spool::RankStage::aborted) tell_once("MPI_Abort was called; " + how_to_merge());
}

void Run::tell_once(const std::string& text) const {
  if (folder_.empty() || !is_traced() || is_guest()) return;
  const fs::path mark = folder_ / spool::kFolderName / spool::kToldName;
  if (!is_job() || mknod(mark.c_str(), S_IFREG | 0666, 0) == 0 || errno != EEXIST) tell_user(text);
}

void Run::finish(bool was_killed) {
  if (!recordings_.empty()) choose_folder();
  if (folder_.empty()) return;
  for (Recording& recording : recordings_) close(recording);
  // Such a rank stays a member, so that the others do not finish the job without it.
  const bool is_cut_short =
      !is_guest() && is_traced() && (was_killed || (is_job() && stage_ != spool::RankStage::finalised));
  modules_.copy(folder_, is_cut_short || is_job() || is_guest() || !merges_at_exit_);
  if (is_cut_short) {
    if (!is_job()) spool::leave_members(folder_);
    return tell_once(
        (is_job() && !stage_ ? "a rank ended without MPI_Finalize; " : "the program was cut short; ") +
        how_to_merge());
  }
  if (is_job() && !is_discarded_ && is_traced() && merges_at_exit_ && stage_ == spool::RankStage::finalised) {
    // The last rank on the leader's side tells the user of a folder that is not shared.
    if (!spool::job_of(folder_)) return;
    run::convert_rank(folder_, rank_->path());
  }
  if (spool::leave_members(folder_))
    conclude(folder_, {merges_at_exit_, settings_.is_quiet, job_has_all_ranks_});
}

}  // namespace gpuprof::spooler
