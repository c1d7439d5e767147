// Ranks as forked processes on one GPU, each of which tells NCCL that it has a host of its own. The last is
// late.

#include <cuda_runtime_api.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

// The toolkit may have NCCL's library without its header.
typedef struct {
  char bytes[128];
} Id;
enum { kFloat = 7, kSum = 0 };
// NOLINTBEGIN(readability-identifier-naming)
int ncclGetUniqueId(Id*);
int ncclCommInitRank(void**, int, Id, int);
int ncclCommAbort(void*);
int ncclCommDestroy(void*);
int ncclGroupStart(void);
int ncclGroupEnd(void);
int ncclAllReduce(const void*, void*, size_t, int, int, void*, cudaStream_t);
int ncclAllGather(const void*, void*, size_t, int, void*, cudaStream_t);
int ncclBroadcast(const void*, void*, size_t, int, int, void*, cudaStream_t);
int ncclSend(const void*, size_t, int, int, void*, cudaStream_t);
int ncclRecv(void*, size_t, int, int, void*, cudaStream_t);
// NOLINTEND(readability-identifier-naming)

#define CHECK(call) ((call) == 0 ? (void)0 : (fprintf(stderr, "%s failed\n", #call), exit(1)))

enum { kCount = 1 << 16 };
static void* communicator;
static struct {
  pthread_barrier_t all;
  Id id;
} * shared;

// NCCL's kernels wait for the other ranks until they are told to give up.
static void* watch(void* unused) {
  sleep(20);
  if (communicator != NULL) ncclCommAbort(communicator);
  _exit(2);
  return unused;
}

__attribute__((noinline)) void dawdle(void) {
  usleep(100000);
  __asm__ volatile("");
}

static void run(int rank, int ranks) {
  char host[16];
  snprintf(host, sizeof host, "host%d", rank);
  CHECK(setenv("NCCL_HOSTID", host, 1) | setenv("NCCL_SOCKET_IFNAME", "lo", 1) |
        setenv("NCCL_IB_DISABLE", "1", 1));
  pthread_t watcher;
  CHECK(pthread_create(&watcher, NULL, watch, NULL));
  void* data = NULL;
  cudaStream_t stream = NULL;
  CHECK(cudaMalloc(&data, 4 * kCount * sizeof(float)) | cudaStreamCreate(&stream));
  float* const out = data;
  float* const in = out + kCount;
  if (rank == 0) CHECK(ncclGetUniqueId(&shared->id));
  pthread_barrier_wait(&shared->all);
  CHECK(ncclCommInitRank(&communicator, ranks, shared->id, rank));
  for (int step = 0; step < 4; ++step) {
    if (rank == ranks - 1 && step > 0) dawdle();
    CHECK(ncclAllReduce(out, in, kCount, kFloat, kSum, communicator, stream) | cudaStreamSynchronize(stream));
  }
  CHECK(ncclAllGather(out, in, kCount, kFloat, communicator, stream));
  CHECK(ncclBroadcast(out, in, kCount, kFloat, 0, communicator, stream));
  CHECK(ncclGroupStart());
  CHECK(ncclSend(out, kCount, kFloat, (rank + 1) % ranks, communicator, stream));
  CHECK(ncclRecv(in, kCount, kFloat, (rank + ranks - 1) % ranks, communicator, stream));
  CHECK(ncclGroupEnd());
  CHECK(cudaStreamSynchronize(stream));
  void* const ended = communicator;
  communicator = NULL;
  CHECK(ncclCommDestroy(ended));
}

int main(int count, char** words) {
  const int ranks = count > 1 ? (int)strtol(words[1], NULL, 10) : 1;
  shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  pthread_barrierattr_t across;
  CHECK(shared == MAP_FAILED || pthread_barrierattr_init(&across) ||
        pthread_barrierattr_setpshared(&across, PTHREAD_PROCESS_SHARED) ||
        pthread_barrier_init(&shared->all, &across, ranks));
  for (int rank = 0; rank < ranks; ++rank) {
    if (fork() == 0) return run(rank, ranks), 0;
  }
  int failures = 0;
  for (int status = 0; wait(&status) > 0;) failures += status != 0;
  return failures;
}
