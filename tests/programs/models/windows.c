// Scenes of one-sided communication, I/O and requests for several messages, for three ranks.

#include <mpi.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { kRanks = 3, kLength = 100 };
static int rank;
static int next;
static int last;
static double own[kLength];
static double other[2 * kLength];

__attribute__((noinline)) void dawdle(int who) {
  if (rank == who) usleep(200000);
  __asm__ volatile("");
}

static MPI_Win open_window(void) {
  MPI_Win window;
  void* base = NULL;
  MPI_Win_allocate(sizeof own, sizeof *own, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &window);
  MPI_Win_set_name(window, "halo");
  return window;
}

static void fences(void) {
  MPI_Win window = open_window();
  MPI_Win_fence(0, window);
  MPI_Put(own, 10, MPI_DOUBLE, next, 0, 10, MPI_DOUBLE, window);
  MPI_Put(own, 10, MPI_DOUBLE, MPI_PROC_NULL, 0, 10, MPI_DOUBLE, window);
  MPI_Get(other, 5, MPI_DOUBLE, last, 20, 5, MPI_DOUBLE, window);
  MPI_Accumulate(own, 2, MPI_DOUBLE, 0, 40, 2, MPI_DOUBLE, MPI_SUM, window);
  dawdle(1);
  MPI_Win_fence(0, window);
  MPI_Win_free(&window);
}

// Rank 0 posts late for rank 1, which then completes late.
static void epochs(void) {
  MPI_Win window = open_window();
  MPI_Group world;
  MPI_Group peer;
  MPI_Comm_group(MPI_COMM_WORLD, &world);
  MPI_Group_incl(world, 1, (int[]){rank == 0 ? 1 : 0}, &peer);
  MPI_Barrier(MPI_COMM_WORLD);
  dawdle(0);
  if (rank == 0) {
    MPI_Win_post(peer, 0, window);
    MPI_Win_wait(window);
  }
  for (int round = 0; round < 2 && rank == 1; ++round) {
    MPI_Win_start(peer, 0, window);
    MPI_Put(own, 1, MPI_DOUBLE, 0, 0, 1, MPI_DOUBLE, window);
    if (round == 1) dawdle(1);
    MPI_Win_complete(window);
  }
  if (rank == 0) {
    MPI_Win_post(peer, 0, window);
    MPI_Win_wait(window);
  }
  MPI_Win_free(&window);
}

// Rank 1 holds the lock that rank 2 wants.
static void locks(void) {
  MPI_Win window = open_window();
  long value = 1;
  long old = 0;
  if (rank == 1) {
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
    MPI_Fetch_and_op(&value, &old, MPI_LONG, 0, 0, MPI_REPLACE, window);
    MPI_Win_flush(0, window);
  }
  MPI_Barrier(MPI_COMM_WORLD);
  dawdle(1);
  if (rank == 2) {
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
    MPI_Get(other, 1, MPI_DOUBLE, 0, 0, 1, MPI_DOUBLE, window);
  }
  if (rank != 0) MPI_Win_unlock(0, window);
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Request request;
  MPI_Win_lock_all(0, window);
  MPI_Rget(other, 3, MPI_DOUBLE, next, 0, 3, MPI_DOUBLE, window, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  MPI_Win_unlock_all(window);
  MPI_Win_free(&window);
}

static void files(void) {
  MPI_File file;
  MPI_Request request;
  if (MPI_File_open(MPI_COMM_SELF, "missing.bin", MPI_MODE_RDONLY, MPI_INFO_NULL, &file) == MPI_SUCCESS)
    MPI_Abort(MPI_COMM_WORLD, 1);
  MPI_File_open(MPI_COMM_WORLD, "field.bin", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
  MPI_File_write_at_all(file, rank * sizeof own, own, kLength, MPI_DOUBLE, MPI_STATUS_IGNORE);
  MPI_File_sync(file);
  MPI_Barrier(MPI_COMM_WORLD);
  // Only 10 are left.
  MPI_File_read_at(file, (kRanks * kLength - 10) * sizeof *own, other, kLength, MPI_DOUBLE,
                   MPI_STATUS_IGNORE);
  MPI_File_iread_at(file, 0, other, 4, MPI_DOUBLE, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  MPI_File_close(&file);
}

static void neighbours(void) {
  MPI_Comm line;
  MPI_Comm ring;
  MPI_Request request;
  MPI_Cart_create(MPI_COMM_WORLD, 1, (int[]){kRanks}, (int[]){0}, 0, &line);
  MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, 1, &last, MPI_UNWEIGHTED, 1, &next, MPI_UNWEIGHTED,
                                 MPI_INFO_NULL, 0, &ring);
  dawdle(0);
  MPI_Neighbor_alltoallv(own, (int[]){1, 2}, (int[]){0, 1}, MPI_DOUBLE, other, (int[]){2, 1}, (int[]){0, 2},
                         MPI_DOUBLE, line);
  MPI_Ineighbor_allgather(own, 5, MPI_DOUBLE, other, 5, MPI_DOUBLE, ring, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void version_4(void) {
#if MPI_VERSION >= 4
  MPI_Request request;
  MPI_Isendrecv(own, 3, MPI_DOUBLE, next, 1, other, kLength, MPI_DOUBLE, last, 1, MPI_COMM_WORLD, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  if (rank == 2) return;
  if (rank == 0) MPI_Psend_init(own, 4, 10, MPI_DOUBLE, 1, 2, MPI_COMM_WORLD, MPI_INFO_NULL, &request);
  if (rank == 1) MPI_Precv_init(other, 2, 20, MPI_DOUBLE, 0, 2, MPI_COMM_WORLD, MPI_INFO_NULL, &request);
  for (int round = 0; round < 2; ++round) {
    MPI_Start(&request);
    if (rank == 0) MPI_Pready_range(0, 2, request);
    if (round == 1) dawdle(0);
    if (rank == 0) MPI_Pready(3, request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
  }
  MPI_Request_free(&request);
#endif
}

int main(int count, char** words) {
  MPI_Init(&count, &words);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  next = (rank + 1) % kRanks;
  last = (rank + kRanks - 1) % kRanks;
#define PLAY(scene) \
  if (strcmp(words[1], #scene) == 0) scene()
  PLAY(fences);
  PLAY(epochs);
  PLAY(locks);
  PLAY(files);
  PLAY(neighbours);
  PLAY(version_4);
  return MPI_Finalize();
}
