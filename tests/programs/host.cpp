// Host programs with known calls: host SCENARIO [NUMBER]. It needs no CUDA.

#include <pthread.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <csetjmp>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#define OUTLINED [[gnu::noinline]]

thread_local volatile long sink;
long number;

OUTLINED void leaf() { sink = sink + 1; }
inline void inlined_away() { sink = sink + 2; }
OUTLINED static void file_local() { leaf(); }

template <class T>
OUTLINED T twice(T value) {
  sink = sink + 1;
  return value + value;
}

OUTLINED void nested() {
  for (int i = 0; i < 3; ++i) file_local();
  inlined_away();
  sink = twice(sink) + static_cast<long>(twice(static_cast<double>(sink)));
  std::vector<long> values(100 + number, 1);
  std::sort(values.begin(), values.end());
}

OUTLINED void many() {
  for (long i = 0; i < number; ++i) leaf();
}

OUTLINED void threads() {
  std::vector<std::thread> all(4);
  for (std::thread& thread : all) thread = std::thread(many);
  for (std::thread& thread : all) thread.join();
}

OUTLINED void one_thread_after_another() {
  for (long i = 0; i < number; ++i) std::thread(leaf).join();
}

OUTLINED void thrower() { throw std::runtime_error("thrown"); }

OUTLINED void passes_exception_on() {
  thrower();
  leaf();
}

OUTLINED void catcher() {
  try {
    passes_exception_on();
  } catch (const std::runtime_error&) {
    leaf();
  }
}

std::jmp_buf landing;

OUTLINED void jumper() { std::longjmp(landing, 1); }

OUTLINED void lander() {
  if (setjmp(landing) == 0) jumper();
  leaf();
}

OUTLINED void quitter() { pthread_exit(nullptr); }

OUTLINED void quits_thread() { std::thread(quitter).join(); }

volatile std::sig_atomic_t signals_handled;

OUTLINED void handler(int /*signal*/) { signals_handled = signals_handled + 1; }

OUTLINED void interrupted() {
  std::signal(SIGALRM, handler);
  itimerval timer{{0, 50}, {0, 50}};
  setitimer(ITIMER_REAL, &timer, nullptr);
  many();
  timer = {};
  setitimer(ITIMER_REAL, &timer, nullptr);
  std::printf("%d\n", signals_handled);
}

OUTLINED double weigh(long a, long b, long c, long d, long e, long f, double p, double q, double r,
                      long double s) {
  return static_cast<double>(a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f) + 7 * p + 8 * q + 9 * r +
         static_cast<double>(10 * s);
}

// Enough calls to take the hooks' slow path several times, with every argument register and errno live.
OUTLINED void arguments() {
  double sum = 0;
  errno = 1234;
  for (long i = 0; i < 100'000; ++i) {
    const long one = sink + 1;
    const auto real = static_cast<double>(one);
    sum += weigh(one, one, one, one, one, one, real, real, real, real);
  }
  std::printf("%.0f %d\n", sum, errno);
}

OUTLINED void napper() { usleep(number); }

OUTLINED void recurses(long depth) {
  if (depth > 0) recurses(depth - 1);
  leaf();
}

OUTLINED void recursion() { recurses(number); }

OUTLINED void catches_often() {
  for (long i = 0; i < number; ++i) catcher();
  nested();
}

// It has no child of its own, and must not hear of one.
OUTLINED void childless() {
  std::signal(SIGCHLD, handler);
  many();
  usleep(100'000);
  const bool has_child = wait(nullptr) != -1;
  std::printf("%d %d\n", static_cast<int>(has_child), signals_handled);
}

// Prints how many bytes of leaf()'s code change while it is called.
OUTLINED void watches_code() {
  const auto* code = reinterpret_cast<const volatile char*>(leaf);
  const std::vector<char> before(code, code + 32);
  many();
  usleep(600'000);
  many();
  const long calls = sink;
  int changed = 0;
  // The hooks may be back for a review at any one moment, which more calls end.
  for (int look = 0; look < 5 && changed == 0; ++look) {
    for (size_t i = 0; i < before.size(); ++i) changed += before[i] != code[i] ? 1 : 0;
    for (long i = 0; i < number && changed == 0; ++i) leaf();
  }
  std::printf("%d %ld\n", changed, calls);
}

OUTLINED void waits_once(bool waits) {
  if (waits) usleep(500'000);
}

OUTLINED void throttles_a_waiting_call() {
  std::thread waiting(waits_once, true);
  usleep(100'000);
  for (long i = 0; i < number; ++i) waits_once(sink < 0);
  waiting.join();
}

template <int Kind>
OUTLINED void leaf_of_kind() {
  sink = sink + Kind;
}

volatile sig_atomic_t is_stalled = 0;
volatile sig_atomic_t may_go_on = 0;

[[gnu::no_instrument_function]] void stall(int /*signal*/) {
  is_stalled = 1;
  while (may_go_on == 0) usleep(1000);
}

[[gnu::no_instrument_function]] void mask_alarm(int how) {
  sigset_t alarm;
  sigemptyset(&alarm);
  sigaddset(&alarm, SIGALRM);
  pthread_sigmask(how, &alarm, nullptr);
}

// Each thread is held up at some instruction of its function or of a hook, while another throttles it.
template <int... Kinds>
OUTLINED void throttles_stalled_threads() {
  signal(SIGALRM, stall);
  mask_alarm(SIG_BLOCK);
  std::vector<std::thread> all;
  for (void (*function)() : {leaf_of_kind<Kinds>...}) {
    is_stalled = 0;
    all.emplace_back([function] {
      mask_alarm(SIG_UNBLOCK);
      ualarm(20, 0);
      while (may_go_on == 0) function();
    });
    while (is_stalled == 0) usleep(100);
    for (long i = 0; i < number; ++i) function();
  }
  usleep(100'000);
  may_go_on = 1;
  for (std::thread& thread : all) thread.join();
}

OUTLINED void stalled_threads() { throttles_stalled_threads<1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12>(); }

OUTLINED void endless() {
  for (;;) many();
}

OUTLINED void killed() {
  nested();
  usleep(1'000'000);
  raise(static_cast<int>(number));
}

OUTLINED void moves_away() { std::printf("%d\n", chdir("/")); }

// A thread that is still running at exit dies with the process, and must not outlive the program's statics.
OUTLINED void outlived() {
  static struct Witness {
    std::atomic<bool> is_gone{false};
    ~Witness() { is_gone = true; }
  } witness;
  std::thread([] {
    leaf();
    while (!witness.is_gone) usleep(1000);
    usleep(300'000);
    std::abort();
  }).detach();
  many();
}

int main(int argc, char** argv) {
  number = argc > 2 ? std::atol(argv[2]) : 0;
  const std::map<std::string, void (*)()> scenarios = {{"recursion", recursion},
                                                       {"watches_code", watches_code},
                                                       {"waiting_call", throttles_a_waiting_call},
                                                       {"stalled_threads", stalled_threads},
                                                       {"brief_threads", one_thread_after_another},
                                                       {"catches_often", catches_often},
                                                       {"childless", childless},
                                                       {"endless", endless},
                                                       {"nested", nested},
                                                       {"many", many},
                                                       {"threads", threads},
                                                       {"exception", catcher},
                                                       {"longjmp", lander},
                                                       {"pthread_exit", quits_thread},
                                                       {"signals", interrupted},
                                                       {"arguments", arguments},
                                                       {"nap", napper},
                                                       {"killed", killed},
                                                       {"chdir", moves_away},
                                                       {"outlived", outlived}};
  scenarios.at(argv[1])();
  return 5;
}
