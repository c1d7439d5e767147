#include "mpi/job.hpp"

#include <utility>

#include "common/message.hpp"
#include "mpi/clock_offsets.hpp"
#include "mpi/communicators.hpp"

namespace gpuprof::mpi {
namespace {

#ifdef OPEN_MPI
constexpr bool kIsOpenMpi = true;
#else
constexpr bool kIsOpenMpi = false;
#endif

bool has_joined = false;
bool will_leave = false;
bool is_finalising = false;
// Only if every rank has gpuprof. It lasts until MPI_Finalize, which an exit handler may call.
ClockOffsets* clocks = nullptr;

// Our own calls go straight to MPI.
template <class Body>
void as_own_calls(const char* failure, Body body) noexcept {
  const FloatingPointHeld held;
  const bool was_inside = std::exchange(is_inside_call, true);
  try {
    body();
  } catch (const std::exception& error) {
    tell_user(failure + std::string(error.what()));
  }
  is_inside_call = was_inside;
}

// MPI_Finalize first deletes the attributes of MPI_COMM_SELF, the oldest last. So this comes after the
// program's own callbacks, which may still communicate, and while MPI still works.
int leave_job(MPI_Comm /*self*/, int /*key*/, void* /*value*/, void* /*extra*/) {
  follows_messages = false;
  if (is_finalising) is_inside_call = true;
  if (clocks != nullptr) {
    as_own_calls("cannot measure the drift of the clocks: ", [] {
      rank::describe(clocks->measure());
      clocks->release();
    });
  }
  rank::note_stage(spool::RankStage::finalised);
  return MPI_SUCCESS;
}

void leave_job_in_finalise() {
  int key = MPI_KEYVAL_INVALID;
  GPUPROF_MPI(Comm_create_keyval, MPI_COMM_NULL_COPY_FN, leave_job, &key, nullptr);
  GPUPROF_MPI(Comm_set_attr, MPI_COMM_SELF, key, nullptr);
  GPUPROF_MPI(Comm_free_keyval, &key);
  will_leave = true;
}

}  // namespace

void join_job() noexcept {
  if (std::exchange(has_joined, true)) return;
  as_own_calls("MPI messages are not recorded: ", [] {
    int level = MPI_THREAD_SINGLE;
    int own_rank = 0;
    int size = 0;
    GPUPROF_MPI(Query_thread, &level);
    GPUPROF_MPI(Comm_rank, MPI_COMM_WORLD, &own_rank);
    GPUPROF_MPI(Comm_size, MPI_COMM_WORLD, &size);
    calls_may_overlap = level == MPI_THREAD_MULTIPLE;
    const channel::JobMembership membership =
        rank::join_job({static_cast<uint32_t>(own_rank), static_cast<uint32_t>(size), kIsOpenMpi});
    if (!membership.is_in_recorded_job) return;
    leave_job_in_finalise();
    if (membership.has_all_ranks) {
      clocks = new ClockOffsets;
      rank::describe(clocks->measure());
    }
    note_first_communicators();
    follows_messages = membership.is_recorded;
    // So that the order of the measurements does not show as an imbalance in the program.
    if (clocks != nullptr) clocks->wait_for_all();
  });
}

int finalise(Function& function, int (*real)()) {
  if (std::exchange(is_finalising, true)) return real();
  const Call call(function);
  // Until leave_job(), the calls inside are the program's.
  if (will_leave) is_inside_call = false;
  const int error = real();
  rank::read_end_of_call_again();
  return error;
}

int abort_job(Function& function, int (*real)(MPI_Comm, int), MPI_Comm comm, int code) {
  const Call call(function);
  rank::note_stage(spool::RankStage::aborted);
  return real(comm, code);
}

}  // namespace gpuprof::mpi
