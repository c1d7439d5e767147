// Rank 1 polls for a message that comes after 0.3 s. The argument says what else its loop does. It prints how
// often that turned.
#include <mpi.h>
#include <stdio.h>
#include <string.h>
#include <ucontext.h>
#include <unistd.h>

enum { kLate, kEarly, kUnwanted, kNever };

__attribute__((noinline)) static int look_for_mail(void) {
  int found = 0;
  MPI_Iprobe(0, kNever, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
  return found;
}

// These two differ only in their addresses.
__attribute__((noipa)) static int ask_left(void) { return look_for_mail() + 1; }
__attribute__((noipa)) static int ask_right(void) { return look_for_mail() + 2; }

static ucontext_t scheduler;
static ucontext_t fiber;

static void look_and_yield(void) {
  do look_for_mail();
  while (swapcontext(&fiber, &scheduler) == 0);
}

static void make_fiber(void) {
  static char stack[1 << 18];
  getcontext(&fiber);
  fiber.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
  makecontext(&fiber, look_and_yield, 0);
}

int main(int count, char** arguments) {
  int rank = 0;
  int values[4] = {0};
  MPI_Init(&count, &arguments);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 0) {
    MPI_Send(values, 1, MPI_INT, 1, kEarly, MPI_COMM_WORLD);
    MPI_Send(values, 1, MPI_INT, 1, kUnwanted, MPI_COMM_WORLD);
    usleep(300000);
    MPI_Send(values, 1, MPI_INT, 1, kLate, MPI_COMM_WORLD);
    return MPI_Finalize();
  }
  MPI_Request late;
  MPI_Request early;
  MPI_Request inactive;
  MPI_Request none = MPI_REQUEST_NULL;
  MPI_Irecv(&values[kLate], 1, MPI_INT, 0, kLate, MPI_COMM_WORLD, &late);
  MPI_Irecv(&values[kEarly], 1, MPI_INT, 0, kEarly, MPI_COMM_WORLD, &early);
  MPI_Recv_init(&values[kNever], 1, MPI_INT, 0, kNever, MPI_COMM_WORLD, &inactive);
  const char* const loop = arguments[1];
  make_fiber();
  long turns = 0;
  for (int done = 0, found = 0, index = 0; !done; ++turns) {
    if (strcmp(loop, "no_message") == 0) MPI_Iprobe(0, kNever, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
    if (strcmp(loop, "unwanted_message") == 0)
      MPI_Iprobe(0, kUnwanted, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
    if (strcmp(loop, "null_request") == 0) MPI_Testany(1, &none, &index, &found, MPI_STATUS_IGNORE);
    if (strcmp(loop, "inactive_request") == 0) MPI_Testall(1, &inactive, &found, MPI_STATUSES_IGNORE);
    if (strcmp(loop, "done_request") == 0) MPI_Request_get_status(early, &found, MPI_STATUS_IGNORE);
    if (strcmp(loop, "rank") == 0) MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (strcmp(loop, "wrapped") == 0) found = look_for_mail();
    if (strcmp(loop, "two_places") == 0) found = turns % 3 == 0 ? ask_left() : ask_right();
    if (strcmp(loop, "fiber") == 0) swapcontext(&scheduler, &fiber);
    if (strcmp(loop, "null_wait") == 0) MPI_Wait(&none, MPI_STATUS_IGNORE);
    if (strcmp(loop, "inactive_wait") == 0) MPI_Waitall(1, &inactive, MPI_STATUSES_IGNORE);
    if (strcmp(loop, "sleep") == 0) usleep(300);
    if (strcmp(loop, "work") == 0) {
      for (const double end = MPI_Wtime() + 3e-4; MPI_Wtime() < end;) ++index;
    }
    MPI_Test(&late, &done, MPI_STATUS_IGNORE);
  }
  printf("%ld\n", turns);
  MPI_Wait(&early, MPI_STATUS_IGNORE);
  MPI_Recv(&values[kUnwanted], 1, MPI_INT, 0, kUnwanted, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Request_free(&inactive);
  return MPI_Finalize();
}
