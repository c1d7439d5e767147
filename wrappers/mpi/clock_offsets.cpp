#include "mpi/clock_offsets.hpp"

#include <algorithm>
#include <chrono>
#include <climits>
#include <thread>

#include "common/hash.hpp"

namespace gpuprof::mpi {
namespace {

using spool::ClockOffset;

// Each level of the tree adds its error, and a speaker answers its children one by one.
constexpr int kChildren = 16;
constexpr int kRoundTrips = 400;
constexpr int kTripsInBatch = 8;
// A trip that takes longer than this was most likely held up by the scheduler.
constexpr int64_t kUndisturbedNanoseconds = 100'000;
constexpr int64_t kTimeoutNanoseconds = 100'000'000;
constexpr int64_t kTimeoutIfDisturbedNanoseconds = 1'000'000'000;

// How both ends wait during a trip. Spinning is quickest, unless the other end needs this very core.
enum Manner : int64_t { kFinished, kSpinning, kYielding };

int64_t now() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

// MPI's own waits spin, and would take the cores from the ranks that are still working. This sleeps for a
// tenth of the time waited so far, so a short wait stays short.
void wait_gently(MPI_Request& request) {
  constexpr int64_t kSpinNanoseconds = 50'000;
  constexpr int64_t kLongestSleepNanoseconds = 2'000'000;
  const int64_t start = now();
  for (int is_done = 0; is_done == 0;) {
    if (const int64_t waited = now() - start; waited > kSpinNanoseconds)
      std::this_thread::sleep_for(std::chrono::nanoseconds(std::min(waited / 10, kLongestSleepNanoseconds)));
    GPUPROF_MPI(Test, &request, &is_done, MPI_STATUS_IGNORE);
  }
}

// Both ways alike, so that they take equally long.
class Line {
 public:
  Line(MPI_Comm comm, int peer) : comm_(comm), peer_(peer) {}

  void send(int64_t word) const { GPUPROF_MPI(Send, &word, 1, MPI_INT64_T, peer_, 0, comm_); }

  int64_t receive_gently() const {
    int64_t word = 0;
    MPI_Request request = start_receiving(word);
    wait_gently(request);
    return word;
  }

  int64_t receive(Manner manner) const {
    int64_t word = 0;
    MPI_Request request = start_receiving(word);
    const int64_t end_of_spin = now() + (manner == kSpinning ? kUndisturbedNanoseconds : 0);
    for (int is_done = 0; is_done == 0;) {
      GPUPROF_MPI(Test, &request, &is_done, MPI_STATUS_IGNORE);
      if (is_done == 0 && now() >= end_of_spin) std::this_thread::yield();
    }
    return word;
  }

 private:
  MPI_Request start_receiving(int64_t& word) const {
    MPI_Request request = MPI_REQUEST_NULL;
    GPUPROF_MPI(Irecv, &word, 1, MPI_INT64_T, peer_, 0, comm_, &request);
    return request;
  }

  MPI_Comm comm_;
  int peer_;
};

// The parent read its clock at some time during a round trip, so the shortest trip says most. The manners
// take turns until one has given an undisturbed trip.
ClockOffset ask(const Line& parent) {
  const auto inherited_error = static_cast<uint64_t>(parent.receive_gently());
  ClockOffset best;
  int64_t shortest = INT64_MAX;
  int64_t timeout = kTimeoutIfDisturbedNanoseconds;
  Manner manner = kSpinning;
  const int64_t start = now();
  for (int trip = 1; trip <= kRoundTrips && (trip <= kTripsInBatch || now() - start < timeout); ++trip) {
    const int64_t before = now();
    parent.send(manner);
    const int64_t answer = parent.receive(manner);
    if (const int64_t length = now() - before; length < shortest) {
      shortest = length;
      best = rank::read_clock();
      best.offset = answer - (before + length / 2);
      best.error = inherited_error + length / 2;
    }
    if (shortest < kUndisturbedNanoseconds) {
      timeout = std::min(timeout, now() - start + kTimeoutNanoseconds);
    } else if (trip % kTripsInBatch == 0) {
      manner = manner == kSpinning ? kYielding : kSpinning;
    }
  }
  parent.send(kFinished);
  return best;
}

void answer(const Line& child, const ClockOffset& own) {
  child.send(static_cast<int64_t>(own.error));
  for (Manner manner = kSpinning; (manner = static_cast<Manner>(child.receive(manner))) != kFinished;)
    child.send(now() + own.offset);
}

ClockOffset measure_among(MPI_Comm speakers) {
  int rank = 0;
  int size = 0;
  GPUPROF_MPI(Comm_rank, speakers, &rank);
  GPUPROF_MPI(Comm_size, speakers, &size);
  const ClockOffset own = rank == 0 ? rank::read_clock() : ask({speakers, (rank - 1) / kChildren});
  for (int child = rank * kChildren + 1; child <= (rank + 1) * kChildren && child < size; ++child)
    answer({speakers, child}, own);
  return own;
}

}  // namespace

ClockOffsets::ClockOffsets() {
  GPUPROF_MPI(Comm_dup, MPI_COMM_WORLD, &job_);
  GPUPROF_MPI(Comm_set_errhandler, job_, MPI_ERRORS_RETURN);
  MPI_Comm host = MPI_COMM_NULL;
  GPUPROF_MPI(Comm_split_type, job_, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
  GPUPROF_MPI(Comm_split, host, static_cast<int>(hash_of(rank::clock_identity()) % INT_MAX), 0, &sharers_);
  GPUPROF_MPI(Comm_free, &host);
  int place = 0;
  GPUPROF_MPI(Comm_rank, sharers_, &place);
  GPUPROF_MPI(Comm_split, job_, place == 0 ? 0 : MPI_UNDEFINED, 0, &speakers_);
}

void ClockOffsets::wait_for_all() const {
  MPI_Request request = MPI_REQUEST_NULL;
  GPUPROF_MPI(Ibarrier, job_, &request);
  wait_gently(request);
}

ClockOffset ClockOffsets::measure() const {
  wait_for_all();
  ClockOffset offset = speakers_ != MPI_COMM_NULL ? measure_among(speakers_) : ClockOffset();
  MPI_Request request = MPI_REQUEST_NULL;
  GPUPROF_MPI(Ibcast, &offset, sizeof offset, MPI_BYTE, 0, sharers_, &request);
  wait_gently(request);
  return offset;
}

void ClockOffsets::release() {
#ifdef MPICH_VERSION
  // MPICH over UCX's TCP can hang if one rank is in MPI_Finalize while another still polls in an earlier
  // call, and we would have made that the rule.
  wait_for_all();
  std::this_thread::sleep_for(std::chrono::milliseconds(100));
#endif
  GPUPROF_MPI(Comm_free, &job_);
  GPUPROF_MPI(Comm_free, &sharers_);
  if (speakers_ != MPI_COMM_NULL) GPUPROF_MPI(Comm_free, &speakers_);
}

}  // namespace gpuprof::mpi
