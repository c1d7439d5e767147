// Plays the scenes that its arguments name, MPI_Init and MPI_Finalize among them. SCENE@R is for rank R only.

#include "scenes.h"

#include <dlfcn.h>
#include <gpuprof.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

int rank;
int size;
int next;
int previous;

static void find_neighbours(void) {
  MPI_Comm_rank(WORLD, &rank);
  MPI_Comm_size(WORLD, &size);
  next = (rank + 1) % size;
  previous = (rank + size - 1) % size;
}

static void init(void) {
  MPI_Init(NULL, NULL);
  find_neighbours();
}

static void init_for_threads(void) {
  int level = 0;
  MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &level);
  EXPECT(level == MPI_THREAD_MULTIPLE);
  find_neighbours();
}

static void finalize(void) { MPI_Finalize(); }

// Rank r sends the next 3 messages of r + 1 doubles, and all add up one.
static void ring(void) {
  static double out[256];
  static double in[256];
  for (int round = 0; round < 3; ++round)
    MPI_Sendrecv(out, rank + 1, MPI_DOUBLE, next, 0, in, 256, MPI_DOUBLE, previous, 0, WORLD,
                 MPI_STATUS_IGNORE);
  int sum = 0;
  MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, WORLD);
  EXPECT(sum == size * (size - 1) / 2);
}

// Every pair exchanges an empty message each way, with the receiver waiting, so that it arrives at once.
static void ping_pong(void) {
  for (int first = 0; first < size; ++first) {
    for (int second = first + 1; second < size; ++second) {
      if (rank == second) MPI_Recv(NULL, 0, MPI_INT, first, 1, WORLD, MPI_STATUS_IGNORE);
      if (rank == first || rank == second) MPI_Send(NULL, 0, MPI_INT, first + second - rank, 1, WORLD);
      if (rank == first) MPI_Recv(NULL, 0, MPI_INT, second, 1, WORLD, MPI_STATUS_IGNORE);
    }
  }
}

static void pause_and_copy(void) {
  MPI_Comm copy;
  gpuprof_pause();
  MPI_Comm_dup(WORLD, &copy);
  ring();
  gpuprof_resume();
  if (rank == 0) MPI_Send(&rank, 1, MPI_INT, 1, 9, copy);
  if (rank == 1) MPI_Recv(&(int){0}, 1, MPI_INT, 0, 9, copy, MPI_STATUS_IGNORE);
}

static void bad_send(void) {
  MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
  int kind = 0;
  MPI_Error_class(MPI_Send(&rank, 1, MPI_INT, size, 0, WORLD), &kind);
  EXPECT(kind == MPI_ERR_RANK);
}

// From the library that stands in for the driver.
static void* gpu_step(const char* name) {
  void* const step = dlsym(dlopen("libcuda.so.1", RTLD_NOW), name);
  EXPECT(step != NULL);
  return step;
}

static void launch(void) {
  ((void (*)(void))gpu_step("work_launch"))();
  ((void (*)(void))gpu_step("work_copy_out"))();
}

static void second_gpu(void) { ((void (*)(int))gpu_step("work_use_device"))(1); }

// As an MPI that knows of GPUs does.
static void launch_in_mpi(void) {
  MPI_Op operation;
  MPI_Op_create((MPI_User_function*)gpu_step("work_launch"), 1, &operation);
  MPI_Reduce_local(&next, &previous, 1, MPI_INT, operation);
}

__attribute__((noinline)) static void work(void) { __asm__ volatile(""); }
__attribute__((noinline)) static void other_work(void) { __asm__ volatile("nop"); }
static void greet(void) { printf("rank %d of %d\n", rank, size); }
static void nap(void) { usleep(400000); }
static void long_nap(void) { usleep(5600000); }
static void list_folder(void) { EXPECT(system("ls") == 0); }
static void change_folder(void) { EXPECT(chdir("/") == 0); }
static void barrier(void) { MPI_Barrier(WORLD); }
static void abort_job(void) { MPI_Abort(WORLD, 7); }
static void be_killed(void) { raise(SIGKILL); }
static void wait_for_ever(void) { pause(); }

static void leave_with_3(void) { exit(3); }

static void work_in_child(void) {
  if (fork() == 0) {
    work();
    _exit(0);
  }
  EXPECT(wait(NULL) > 0);
}

#define SCENE(name) \
  { #name, name }
static const struct {
  const char* name;
  void (*play)(void);
} scenes[] = {SCENE(init),          SCENE(init_for_threads),
              SCENE(finalize),      SCENE(point_to_point),
              SCENE(threads),       SCENE(collectives),
              SCENE(communicators), SCENE(between_groups),
              SCENE(ring),          SCENE(pause_and_copy),
              SCENE(ping_pong),     SCENE(bad_send),
              SCENE(launch),        SCENE(second_gpu),
              SCENE(launch_in_mpi), SCENE(work),
              SCENE(other_work),    SCENE(greet),
              SCENE(nap),           SCENE(long_nap),
              SCENE(list_folder),   SCENE(change_folder),
              SCENE(barrier),       SCENE(abort_job),
              SCENE(be_killed),     SCENE(wait_for_ever),
              SCENE(leave_with_3),  SCENE(work_in_child)};

int main(int argc, char** argv) {
  for (int i = 1; i < argc; ++i) {
    const size_t length = strcspn(argv[i], "@");
    size_t found = 0;
    while (strlen(scenes[found].name) != length || strncmp(scenes[found].name, argv[i], length) != 0)
      EXPECT(++found < sizeof scenes / sizeof *scenes);
    if (argv[i][length] == '\0' || atoi(argv[i] + length + 1) == rank) scenes[found].play();
  }
  return 0;
}
