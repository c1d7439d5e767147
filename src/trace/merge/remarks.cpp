#include "trace/merge/remarks.hpp"

#include "trace/merge/host_regions.hpp"

namespace gpuprof::trace {
namespace {

void pass_on(Remarks& remarks, const std::map<std::string, ProcessFacts::Count>& counts) {
  for (const auto& [what, count] : counts)
    remarks.push_back({count.count == 0 ? what : what + ": " + std::to_string(count.count), count.was_told});
}

}  // namespace

void remark_on(Remarks& remarks, const std::string& what, uint64_t count) {
  if (count > 0) remarks.push_back({what + ": " + std::to_string(count)});
}

void remark_on_facts(const ProcessFacts& facts, Remarks& gaps, Remarks& notes) {
  if (facts.rank_stage == spool::RankStage::aborted) {
    gaps.push_back({"cut short: it called MPI_Abort"});
  } else if (!facts.exit) {
    gaps.push_back({facts.has_died ? "cut short: it was killed or crashed"
                                   : "cut short: the recording ended before the program did"});
  } else if (facts.rank && !facts.rank_stage) {
    gaps.push_back({"cut short: it ended without MPI_Finalize"});
  } else if (facts.exit->has_no_status && !facts.exit->is_exec) {
    notes.push_back({"the recording ends in MPI_Finalize; GPUPROF_MERGE=later keeps what follows", true});
  }
  pass_on(gaps, facts.losses);
  // The user asked for these, and needs no warning.
  if (facts.pause_count() > 0)
    gaps.push_back(
        {"pauses, by gpuprof_pause or outside GPUPROF_WINDOW: " + std::to_string(facts.pause_count()), true});
  pass_on(notes, facts.notes);
  if (!facts.serialisations.empty())
    notes.push_back(
        {"kernels ran one at a time while the program counted, so overlap there is not the program's own"});
}

void remark_on_untimed_work(Remarks& gaps, uint64_t kernels, uint64_t copies) {
  remark_on(gaps, "kernels left out because CUPTI gave them no valid times", kernels);
  remark_on(gaps, "copies and memsets left out because CUPTI gave them no valid times", copies);
}

void remark_on_missing_work(Remarks& gaps, uint64_t launches) {
  remark_on(gaps, "launches whose kernels or copies were not recorded", launches);
}

void remark_on_nesting(Remarks& notes, const ProcessFacts& facts, uint64_t repairs, uint64_t splits) {
  // It returns from calls that only its parent entered.
  if (facts.process.is_forked) repairs = 0;
  remark_on(notes,
            "repairs for functions left by an exception, longjmp or pthread_exit, or entered during a pause",
            repairs);
  remark_on(notes, "regions split in two where a user's region crosses another", splits);
}

void remark_on_throttling(Remarks& notes, const Tables& tables) {
  uint64_t throttled = 0;
  for (uint32_t id = 0; id < tables.regions.size(); ++id)
    throttled += tables.regions[id].group == kThrottledRegions ? 1 : 0;
  remark_on(notes,
            "functions that were throttled, so that only their first calls count (see GPUPROF_THROTTLE)",
            throttled);
}

}  // namespace gpuprof::trace
