// A rank's way into and out of its MPI job. The spooler does the work.

#include "channel/rendezvous.hpp"
#include "common/file.hpp"
#include "common/message.hpp"
#include "runtime/core/session.hpp"
#include "runtime/hooks/hooks.hpp"
#include "runtime/sources/mpi/rank.hpp"

namespace gpuprof::runtime::rank {
namespace {

// The other ranks may expect this one in their comparison of clocks. If it leads, the job is not recorded.
channel::JobMembership join_without_spooler(const channel::JobMarks& marks, uint32_t size) {
  const channel::Terms terms = channel::Rendezvous(marks).agree(size, [](bool) { return channel::Terms(); });
  const bool takes_part = terms.has_all_ranks && !terms.folder.empty();
  return {.is_in_recorded_job = takes_part, .is_recorded = false, .has_all_ranks = takes_part};
}

}  // namespace

void leave_init() noexcept { is_in_mpi_init = false; }

void enter_init() noexcept {
  is_in_mpi_init = true;
  Session* const session = session_of_this_process();
  if (session == nullptr) return;
  session->take_part();
  session->spool().ask(channel::MessageKind::expect_job);
}

channel::JobMembership join_job(const channel::JobRank& rank) {
  Session* const session = session_of_this_process();
  if (session == nullptr) return {};
  const bool is_answered = session->spool().ask(channel::MessageKind::join_job, object_bytes(rank));
  const channel::ProcessBlock& block = session->spool().block();
  if (!is_answered && !block.has_membership) return join_without_spooler(block.job_marks, rank.size);
  const channel::JobMembership membership = block.membership;
  if (!membership.is_recorded) session->discard();
  return membership;
}

// It is saved at once, as the launcher may be about to kill the spooler too.
void note_stage(spool::RankStage stage) noexcept {
  try {
    Session* const session = session_of_this_process();
    if (session == nullptr) return;
    session->spool().add(spool::RankProgress{stage});
    if (stage == spool::RankStage::aborted) session->save_now();
  } catch (const std::exception& error) {
    tell_user(std::string("cannot save the recording: ") + error.what());
  }
}

}  // namespace gpuprof::runtime::rank
