// A rank's way into and out of its MPI job. The spooler does the work.

#include "common/file.hpp"
#include "common/message.hpp"
#include "runtime/hooks.hpp"
#include "runtime/rank.hpp"
#include "runtime/session.hpp"

namespace gpuprof::runtime::rank {

void expect_job() noexcept {
  if (Session* const session = session_of_this_process())
    session->spool().ask(channel::MessageKind::expect_job);
}

channel::JobMembership join_job(const channel::JobRank& rank) {
  Session* const session = session_of_this_process();
  if (session == nullptr || !session->spool().ask(channel::MessageKind::join_job, object_bytes(rank)))
    return {};
  const channel::JobMembership membership = session->spool().block().membership;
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
