// Writes the spools of a made-up job: mpi_ranks FOLDER RANKS STEPS. In each step a rank launches a kernel,
// exchanges a message with its neighbours, and joins a sum over the 8 ranks of its host.

#include <cstdlib>

#include "spool/job_folder.hpp"
#include "spool/run_folder.hpp"
#include "spool/writer.hpp"

namespace {

using namespace gpuprof;
using namespace gpuprof::spool;

constexpr uint32_t kRanksOnHost = 8;
constexpr uint32_t kRegions = 50;
constexpr uint64_t kStart = 1'000'000'000;
enum Call : uint32_t { kLaunch = 1, kSendrecv = kFirstMpiCall, kAllreduce };

class RankWriter {
 public:
  RankWriter(const std::filesystem::path& folder, uint32_t rank, uint32_t size)
      : rank_(rank),
        size_(size),
        host_("node" + std::to_string(rank / kRanksOnHost)),
        spool_(rank_spool_path(folder, {rank, host_}), UINT64_MAX) {}

  void write(uint32_t steps) {
    describe();
    for (uint32_t step = 0; step < steps; ++step) write_step(step);
    write_records();
    spool_.add(ClockSample{now_, now_});
    spool_.add(ClockOffset{now_, now_});
    spool_.add(RankProgress{RankStage::finalised});
    spool_.add(Exit{now_});
    spool_.flush();
  }

 private:
  void describe() {
    const uint32_t host = rank_ / kRanksOnHost;
    const uint32_t gpu = rank_ % kRanksOnHost;
    spool_.add(Process{1000 + rank_, host_, "generated", {}, kStart});
    spool_.add(ClockSample{now_, now_});
    spool_.add(ClockOffset{now_, now_});
    spool_.add(Rank{rank_, size_});
    spool_.add(Communicator{0, Communicator::kWorldKey, 0, "MPI_COMM_WORLD", {0, 1, size_}});
    spool_.add(Communicator{1, 100 + host, Communicator::kWorldKey, "", {rank_ - gpu, 1, kRanksOnHost}});
    spool_.add(CallName{kLaunch, "cudaLaunchKernel", false, true});
    spool_.add(CallName{kSendrecv, "MPI_Sendrecv", false, false, events::Paradigm::mpi,
                        events::RegionRole::point_to_point});
    spool_.add(CallName{kAllreduce, "MPI_Allreduce", false, false, events::Paradigm::mpi,
                        events::RegionRole::all_to_all});
    spool_.add(KernelName{0, "relax"});
    spool_.add(events::Gpu{0, gpu, "generated", "GPU-" + std::to_string(rank_)});
    spool_.add(events::GpuContext{1, 0, 7});
    for (uint32_t id = 0; id < kRegions; ++id)
      spool_.add(Label{id, LabelKind::region, "", "region " + std::to_string((id + rank_) % kRegions)});
  }

  void add(RecordKind kind, uint64_t subject = 0, uint64_t detail = 0) {
    records_.push_back({now_ += 1000, Record::pack(kind, subject), detail});
  }
  void add(MpiAction action, uint32_t tag = 0) {
    add(RecordKind::mpi_event, static_cast<uint64_t>(action) << 32U | tag);
  }

  void write_step(uint32_t step) {
    add(RecordKind::region_enter, step % kRegions);
    add(RecordKind::call_enter, kLaunch, step + 1);
    add(RecordKind::call_leave);
    spool_.add(events::GpuWork{.kind = events::WorkKind::kernel,
                               .context = 1,
                               .stream = 7,
                               .correlation = step + 1,
                               .start = now_,
                               .end = now_ + 5000});
    add(RecordKind::call_enter, kSendrecv);
    add(RecordKind::mpi_operand, (rank_ + 1) % size_, 4096);
    add(MpiAction::send);
    add(RecordKind::mpi_operand, (rank_ + size_ - 1) % size_, 4096);
    add(MpiAction::receive);
    add(RecordKind::call_leave);
    add(RecordKind::call_enter, kAllreduce);
    add(MpiAction::begin_blocking_collective);
    for (int way = 0; way < 2; ++way)
      add(RecordKind::mpi_operand, uint64_t{1} << 32U | MpiEvent::kNoRoot, 64);
    add(MpiAction::end_blocking_collective, static_cast<uint32_t>(events::CollectiveOperation::allreduce));
    add(RecordKind::call_leave);
    add(RecordKind::region_leave, step % kRegions);
    if (records_.size() > 10'000) write_records();
  }

  void write_records() {
    spool_.write_records(0, records_);
    records_.clear();
  }

  const uint32_t rank_;
  const uint32_t size_;
  const std::string host_;
  Writer spool_;
  std::vector<Record> records_;
  uint64_t now_ = kStart;
};

}  // namespace

int main(int argc, char** argv) {
  if (argc != 4 || std::atoi(argv[2]) % kRanksOnHost != 0) return 2;
  const uint32_t size = std::atoi(argv[2]);
  const std::filesystem::path folder = claim_run_folder(argv[1], "", "");
  declare_job(folder, {size, "openmpi"});
  for (uint32_t rank = 0; rank < size; ++rank) RankWriter(folder, rank, size).write(std::atoi(argv[3]));
}
