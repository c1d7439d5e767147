// Cases of an MPI job of four ranks. bench/what_if.py says which change each is to have.
#include <mpi.h>

#include <vector>

#include "work.cuh"

namespace {

int rank;
int ranks;

void sum_over_ranks() {
  double value = rank;
  MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
}

void exchange(std::vector<char>& out, std::vector<char>& in, int bytes) {
  MPI_Request requests[2];
  MPI_Irecv(in.data(), bytes, MPI_BYTE, (rank + ranks - 1) % ranks, 0, MPI_COMM_WORLD, &requests[0]);
  MPI_Isend(out.data(), bytes, MPI_BYTE, (rank + 1) % ranks, 0, MPI_COMM_WORLD, &requests[1]);
  MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
}

template <class Case>
void run_on_ranks(const char* name, int steps, Case step) {
  step();
  MPI_Barrier(MPI_COMM_WORLD);
  const gpuprof::Region region(name);
  for (int i = 0; i < steps; ++i) step();
  MPI_Barrier(MPI_COMM_WORLD);
}

}  // namespace

int main(int count, char** arguments) {
  MPI_Init(&count, &arguments);
  is_changed = count > 1;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  constexpr int kBytes = 8 << 20;
  std::vector<char> out(kBytes);
  std::vector<char> in(kBytes);

  run_on_ranks("moves_to_rank", 40, [] {
    if (rank == 2) analyse(changed(4000, 4));
    prepare(rank == 1 ? 3000 : 1000);
    sum_over_ranks();
  });
  run_on_ranks("chain_of_ranks", 40, [&] {
    if (rank > 0) MPI_Recv(in.data(), 8, MPI_BYTE, rank - 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    rank == 1 ? analyse(changed(4000, 3)) : prepare(2000);
    if (rank + 1 < ranks) MPI_Send(out.data(), 8, MPI_BYTE, rank + 1, 0, MPI_COMM_WORLD);
  });
  run_on_ranks("smaller_messages", 40, [&] {
    prepare(1000);
    exchange(out, in, changed(kBytes, 2));
  });
  run_on_ranks("gpu_on_one_rank", 40, [&] {
    if (rank == 0) solve<<<1, 32>>>(changed(4000, 4));
    prepare(rank == 0 ? 500 : 2000);
    if (rank == 0) check(cudaDeviceSynchronize());
    exchange(out, in, 64 << 10);
    sum_over_ranks();
  });
  run_on_ranks("gpu_on_every_rank", 40, [&] {
    solve<<<1, 32>>>(200);
    check(cudaDeviceSynchronize());
    exchange(out, in, 64 << 10);
    analyse(changed(rank == 3 ? 4000 : 2000, 2));
    sum_over_ranks();
  });
  MPI_Finalize();
}
