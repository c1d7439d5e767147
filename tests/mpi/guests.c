// MPI programs and libraries that a careless tool would disturb. One macro chooses the part.
#include <dlfcn.h>
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

#if defined(TOOL)
// Another tool. Built with optimisation, its MPI_Barrier ends in a jump.
static int barriers;
int MPI_Barrier(MPI_Comm comm) {
  ++barriers;
  return PMPI_Barrier(comm);
}
int MPI_Finalize(void) {
  printf("the tool saw %d\n", barriers);
  return PMPI_Finalize();
}

#elif defined(WORLD_IN_LIBRARY)
__attribute__((constructor)) static void start(void) { MPI_Init(NULL, NULL); }
__attribute__((destructor)) static void end(void) { MPI_Finalize(); }
MPI_Comm everyone(void) { return MPI_COMM_WORLD; }

#elif defined(USES_LIBRARY)
MPI_Comm everyone(void);
int main(void) { return MPI_Barrier(everyone()); }

#else
static int receive_last(MPI_Comm self, int key, void* rank, void* extra) {
  (void)self, (void)key, (void)extra;
  int word = 0;
  return *(int*)rank == 1 ? MPI_Recv(&word, 1, MPI_INT, 0, 5, MPI_COMM_WORLD, MPI_STATUS_IGNORE)
                          : MPI_SUCCESS;
}

__attribute__((noinline)) void read_input(const char* scene) {
  if (strcmp(scene, "crash") == 0) raise(SIGSEGV);
}

int main(int argc, char** argv) {
  const char* const scene = argc > 1 ? argv[1] : "";
  int rank = 0;
  int sum = 0;
  read_input(scene);
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  printf("sum %d\n", sum);
  if (strcmp(scene, "look_up") == 0) {
    ((int (*)(MPI_Comm))dlsym(RTLD_DEFAULT, "MPI_Barrier"))(MPI_COMM_WORLD);
  } else {
    MPI_Barrier(MPI_COMM_WORLD);
  }
  if (strcmp(scene, "callback") == 0) {
    int key = 0;
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, receive_last, &key, NULL);
    MPI_Comm_set_attr(MPI_COMM_SELF, key, &rank);
    if (rank == 0) MPI_Ssend(&sum, 1, MPI_INT, 1, 5, MPI_COMM_WORLD);
  }
  return MPI_Finalize();
}
#endif
