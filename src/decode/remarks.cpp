#include "decode/remarks.hpp"

namespace gpuprof::decode {
namespace {

void pass_on(std::vector<Remark>& remarks, const std::map<std::string, ProcessInfo::Count>& counts) {
  for (const auto& [what, count] : counts)
    remarks.push_back({count.count == 0 ? what : what + ": " + std::to_string(count.count), count.was_told});
}

void remark_on(std::vector<Remark>& remarks, const std::string& what, uint64_t count, bool is_known = false) {
  if (count > 0) remarks.push_back({what + ": " + std::to_string(count), is_known});
}

void remark_on_ending(const ProcessInfo& info, Remarks& remarks) {
  auto& [gaps, notes] = remarks;
  if (info.rank_stage == spool::RankStage::aborted) {
    gaps.push_back({"cut short: it called MPI_Abort"});
  } else if (!info.exit && !info.is_cut_short()) {
    notes.push_back({"the program ended this worker with a signal", true});
  } else if (!info.exit) {
    gaps.push_back({info.has_died ? "cut short: it was killed or crashed"
                                  : "cut short: the recording ended before the program did"});
  } else if (info.rank && !info.rank_stage) {
    gaps.push_back({"cut short: it ended without MPI_Finalize"});
  } else if (info.rank && info.exit->has_no_status && !info.exit->is_exec) {
    notes.push_back({"the recording ends in MPI_Finalize; GPUPROF_MERGE=later keeps what follows", true});
  }
}

}  // namespace

bool Tally::admits(const events::GpuWork& work) {
  if (work.has_valid_times()) return true;
  ++(work.was_serialised                     ? kernels_untimed_by_counting
     : work.kind == events::WorkKind::kernel ? kernels_without_times
                                             : copies_without_times);
  return work.was_serialised;
}

Remarks remarks_on(const ProcessInfo& info, const Tally& tally, uint64_t throttled_functions) {
  Remarks remarks;
  auto& [gaps, notes] = remarks;
  remark_on_ending(info, remarks);
  pass_on(gaps, info.losses);
  if (!info.damage.empty()) gaps.push_back({info.damage});
  remark_on(gaps, "kernels left out because CUPTI gave them no valid times", tally.kernels_without_times);
  remark_on(gaps, "copies and memsets left out because CUPTI gave them no valid times",
            tally.copies_without_times);
  remark_on(gaps, "launches whose kernels or copies were not recorded", tally.launches_without_work);
  if (!info.exit)
    remark_on(gaps,
              "last launches whose work was unfinished, or held back by CUPTI behind an unfinished kernel",
              tally.unanswered_launches);
  // A loss that took every call has said so already.
  const auto is_cuda = [](const auto& call) { return call.second.paradigm == events::Paradigm::cuda; };
  if (std::ranges::any_of(info.calls, is_cuda) || info.losses.empty())
    remark_on(gaps, "kernels and copies whose launch was not recorded", tally.work_without_launch);
  remark_on(gaps, "counts that could not be tied to their kernel", tally.stray_counts);
  remark_on(gaps, "ranges left out because 10000 were open", tally.ranges_left_out);

  pass_on(notes, info.notes);
  remark_on(notes, "pauses, by gpuprof_pause or outside GPUPROF_WINDOW", info.pause_count, true);
  if (info.was_serialised)
    notes.push_back(
        {"kernels ran one at a time while the program counted, so overlap there is not the program's own"});
  remark_on(notes,
            "while counting, CUPTI does not time replayed kernels and gives a graph's whole time to its "
            "first; kernels shown with no length",
            tally.kernels_untimed_by_counting -
                std::min(tally.kernels_untimed_by_counting, tally.kernels_timed_by_replay));
  remark_on(notes, "repairs for functions whose end was not seen, as after pthread_exit", tally.repairs);
  remark_on(notes, "regions split in two where a user's region crosses another", tally.splits);
  remark_on(
      notes,
      "functions that were throttled, so that their calls and times are lower bounds (see GPUPROF_THROTTLE)",
      throttled_functions);
  remark_on(notes,
            "kernels and copies moved by up to " + std::to_string(tally.furthest_move) +
                " ns, so as not to start before their launch",
            tally.moved_work);
  return remarks;
}

}  // namespace gpuprof::decode
