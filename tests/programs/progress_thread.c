// A runtime of tasks: the main thread only waits, a worker spins between its tasks, and a progress thread
// polls MPI until it has the worker's result to send.
#include <mpi.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdatomic.h>

enum { kTasks = 5 };
static atomic_int computed;
static atomic_int sent;
static sem_t all_done;

__attribute__((noinline)) static void work(void) {
  for (volatile long i = 0; i < 100000000; ++i) continue;
}

static void* computes(void* unused) {
  while (computed < kTasks) {
    work();
    ++computed;
    while (sent < computed) sched_yield();
  }
  return unused;
}

static void* communicates(void* unused) {
  for (int found = 0, result = 0; sent < kTasks; ++sent) {
    while (computed == sent) MPI_Iprobe(0, 1, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
    MPI_Sendrecv_replace(&result, 1, MPI_INT, 0, 0, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }
  sem_post(&all_done);
  return unused;
}

int main(void) {
  int level = 0;
  pthread_t worker = 0;
  pthread_t progress = 0;
  MPI_Init_thread(0, 0, MPI_THREAD_SERIALIZED, &level);
  sem_init(&all_done, 0, 0);
  pthread_create(&worker, 0, computes, 0);
  pthread_create(&progress, 0, communicates, 0);
  sem_wait(&all_done);
  pthread_join(worker, 0);
  pthread_join(progress, 0);
  return MPI_Finalize();
}
