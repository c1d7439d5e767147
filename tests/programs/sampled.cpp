// Spends known CPU time on known stacks. Its argument names a scene of test_samples.py.
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <map>
#include <string>

#define APART extern "C" __attribute__((noinline))
// It keeps the call before it from becoming a jump.
#define STAY() __asm__ volatile("")

__attribute__((always_inline)) static inline void turn(long times) {
  for (; times > 0; --times) __asm__ volatile("imul %%eax, %%eax; imul %%eax, %%eax" ::: "eax");
}

__attribute__((always_inline)) static inline double cpu_seconds() {
  timespec now{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return static_cast<double>(now.tv_sec) + 1e-9 * static_cast<double>(now.tv_nsec);
}

#define SPEND(seconds) \
  for (const double end = cpu_seconds() + (seconds); cpu_seconds() < end;) turn(100000)

APART void heavy() { SPEND(0.3); }
APART void light() { SPEND(0.1); }

__attribute__((always_inline)) static inline void folded_in() {
  SPEND(0.1);  // line of folded_in
}
APART void with_inlined() {
  folded_in();  // call of folded_in
  STAY();
}

APART void nap() {
  usleep(300000);  // line of nap
  STAY();
}

APART void large_frame() {
  volatile char room[3 << 20];
  room[0] = 0;
  light();
  room[1] = room[0];
}

// Its frame is known only by the frame pointer, which the kernel does not tell of a blocked thread.
APART void variable_frame(size_t bytes, void (*inner)()) {
  auto* const room = static_cast<volatile char*>(__builtin_alloca(bytes));
  room[0] = 0;
  inner();
  room[1] = room[0];
}

// As a kernel of a numerical library, it has no unwind table, and uses every register.
__asm__(R"(
  .text
  .type without_tables, @function
without_tables:
  push %rbx
  push %rbp
  mov %rsp, %rbx
  sub $20000, %rsp
  and $-4096, %rsp
  mov %rdi, %rbp
1:
  imul %eax, %eax
  dec %rbp
  jnz 1b
  mov %rbx, %rsp
  pop %rbp
  pop %rbx
  ret
  .size without_tables, . - without_tables
)");
extern "C" void without_tables(long turns);
APART void calls_assembly() {
  for (const double end = cpu_seconds() + 0.1; cpu_seconds() < end;) without_tables(300000);
}

APART void called_back() {
  light();
  STAY();
}
APART void through_library() {
  void* const library = dlopen(std::getenv("PLUGIN"), RTLD_NOW);
  reinterpret_cast<void (*)(void (*)())>(dlsym(library, "plugin_entry"))(called_back);
  dlclose(library);
}

APART void in_handler(int /*signal*/) {
  light();
  STAY();
}
APART void interrupted() {
  std::signal(SIGUSR1, in_handler);
  raise(SIGUSR1);
  STAY();
}

APART void in_kernel() {
  constexpr size_t kBytes = 64 << 20;
  for (const double end = cpu_seconds() + 0.3; cpu_seconds() < end;)
    munmap(mmap(nullptr, kBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0),
           kBytes);
}

APART void* worker(void* /*unused*/) {
  heavy();
  return nullptr;
}
APART void* idler(void* /*unused*/) {
  pause();
  return nullptr;
}
APART void waits_for_worker() {
  pthread_t thread{};
  pthread_create(&thread, nullptr, idler, nullptr);
  pthread_create(&thread, nullptr, worker, nullptr);
  pthread_join(thread, nullptr);
  STAY();
}

APART void forks() {
  if (fork() == 0) heavy(), _exit(0);
  wait(nullptr);
  STAY();
}

// Each is far shorter than the time between two samples.
static int file = -1;
APART void three_parts() { turn(30000); }
APART void one_part() { turn(10000); }
APART void saves_first() {
  if (pwrite(file, "1", 1, 0) != 1) std::abort();  // line of saves_first
}
APART void saves_second() {
  if (pwrite(file, "22", 2, 0) != 2) std::abort();
}
APART void between_calls() {
  file = open("saved", O_WRONLY | O_CREAT, 0600);
  for (int i = 0; i < 4000; ++i)
    three_parts(), saves_first(), three_parts(), one_part(), saves_second(), one_part();
}

APART void dozes() {
  usleep(600);
  STAY();
}
APART void in_turns() {
  for (int i = 0; i < 1000; ++i) {
    dozes();
    SPEND(0.0002);
  }
}

APART void tiny() { turn(300); }
APART void calls_tiny() {
  for (const double end = cpu_seconds() + 0.4; cpu_seconds() < end;) {
    for (int i = 0; i < 1000; ++i) tiny();
  }
}

int main(int count, char** arguments) {
  const std::map<std::string, void (*)()> scenes = {{"heavy", heavy},
                                                    {"light", light},
                                                    {"inlined", with_inlined},
                                                    {"nap", nap},
                                                    {"large", large_frame},
                                                    {"assembly", calls_assembly},
                                                    {"library", through_library},
                                                    {"handler", interrupted},
                                                    {"kernel", in_kernel},
                                                    {"threads", waits_for_worker},
                                                    {"fork", forks},
                                                    {"calls", between_calls},
                                                    {"turns", in_turns},
                                                    {"tiny", calls_tiny}};
  for (int i = 1; i < count; ++i) variable_frame(100 * count, scenes.at(arguments[i]));
}
