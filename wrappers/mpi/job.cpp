#include "mpi/job.hpp"

#include <utility>

#include "common/message.hpp"
#include "common/with_peers.hpp"
#include "mpi/clock_offsets.hpp"
#include "mpi/communicators.hpp"
#include "mpi/mpi_peers.hpp"

namespace gpuprof::mpi {
namespace {

#ifdef OPEN_MPI
constexpr const char* kLibrary = "openmpi";
#else
constexpr const char* kLibrary = "mpich";
#endif

// These last from MPI_Init to MPI_Finalize, which an exit handler may call.
MpiPeers* peers = nullptr;
ClockOffsets* clocks = nullptr;

// Our own calls go straight to MPI.
class OwnCalls {
 public:
  OwnCalls() : was_inside_(std::exchange(is_inside_call, true)) {}
  OwnCalls(const OwnCalls&) = delete;
  OwnCalls& operator=(const OwnCalls&) = delete;
  ~OwnCalls() { is_inside_call = was_inside_; }

 private:
  bool was_inside_;
};

void measure_for_last_time() noexcept {
  try {
    peers->barrier();
    rank::describe(clocks->measure());
    clocks->release();
  } catch (const std::exception& error) {
    tell_user(std::string("cannot measure the drift of the clocks: ") + error.what());
  }
}

}  // namespace

void join_job() noexcept {
  // An MPI's MPI_Init may call its MPI_Init_thread.
  if (peers != nullptr) return;
  try {
    int level = MPI_THREAD_SINGLE;
    GPUPROF_MPI(Query_thread, &level);
    calls_may_overlap = level == MPI_THREAD_MULTIPLE;
    peers = new MpiPeers;
    const rank::Membership membership = rank::join_job(*peers, kLibrary);
    if (membership == rank::Membership::job_is_not_recorded) return peers->leave("");
    clocks = new ClockOffsets(peers->communicator());
    rank::describe(clocks->measure());
    note_first_communicators();
    follows_messages = membership == rank::Membership::recorded;
    // So that the order of the measurements does not show as an imbalance in the program.
    peers->barrier();
  } catch (const std::exception& error) {
    tell_user(std::string("MPI messages are not recorded: ") + error.what());
  }
}

int finalise(Function& function, int (*real)()) {
  const bool is_in_job = clocks != nullptr;
  // The merge needs MPI, so the trace has the wait for the other ranks and not MPI's own shutting down.
  if (const Call call(function); is_in_job) {
    follows_messages = false;
    measure_for_last_time();
    delete std::exchange(clocks, nullptr);
  }
  const OwnCalls own;
  if (is_in_job) rank::leave_job(*peers);
  return real();
}

int abort_job(Function& function, int (*real)(MPI_Comm, int), MPI_Comm comm, int code) {
  const Call call(function);
  rank::prepare_for_abort();
  return real(comm, code);
}

}  // namespace gpuprof::mpi

extern "C" GPUPROF_EXPORT void gpuprof_with_mpi_peers(const std::function<void(gpuprof::Peers&)>& work) {
  using namespace gpuprof::mpi;
  const OwnCalls own;
  GPUPROF_MPI(Init, nullptr, nullptr);
  MpiPeers all;
  work(all);
  check(PMPI_Finalize(), "MPI_Finalize");
}
