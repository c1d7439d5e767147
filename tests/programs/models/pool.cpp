// A pool of two threads gets three rounds of work, and main tidies up while they wait: pool MEANS.
// Each function sleeps, so its time does not depend on the number of cores.

#include <pthread.h>
#include <semaphore.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <latch>
#include <mutex>
#include <string>
#include <thread>

constexpr int kRounds = 3;

extern "C" {
[[gnu::noinline]] void long_share() { usleep(100'000); }
[[gnu::noinline]] void short_share() { usleep(60'000); }
[[gnu::noinline]] void tidy() { usleep(50'000); }
}

// Each is opened once, for any number of threads.
struct Condition {
  std::mutex mutex;
  std::condition_variable changed;
  bool is_open = false;

  void open() {
    const std::lock_guard lock(mutex);
    is_open = true;
    changed.notify_all();
  }
  void pass() {
    std::unique_lock lock(mutex);
    changed.wait(lock, [this] { return is_open; });
  }
};

struct TimedCondition : Condition {
  void pass() {
    std::unique_lock lock(mutex);
    while (!changed.wait_for(lock, std::chrono::seconds(10), [this] { return is_open; })) continue;
  }
};

struct Semaphore {
  sem_t count{};

  Semaphore() { sem_init(&count, 0, 0); }
  void open() { sem_post(&count), sem_post(&count); }
  void pass() { sem_wait(&count); }
};

struct Latch {
  std::latch latch{1};

  void open() { latch.count_down(); }
  void pass() const { latch.wait(); }
};

template <class Gate>
void run_pool() {
  std::array<Gate, kRounds + 1> starts;
  std::array<Gate, kRounds> ends;
  std::atomic<int> done = 0;
  const auto serve = [&](void (*share)()) {
    for (int round = 0; starts.at(round).pass(), round < kRounds; ++round) {
      share();
      if (++done % 2 == 0) ends.at(round).open();
    }
  };
  const std::jthread first(serve, long_share);
  const std::jthread second(serve, short_share);
  for (int round = 0; round < kRounds; ++round) starts.at(round).open(), ends.at(round).pass(), tidy();
  starts.back().open();
}

void meet_at_barriers() {
  pthread_barrier_t barrier;
  pthread_barrier_init(&barrier, nullptr, 2);
  const auto take_turns = [&](int own) {
    for (int round = 0; round < kRounds; ++round)
      round % 2 == own ? long_share() : short_share(), pthread_barrier_wait(&barrier);
  };
  const std::jthread other(take_turns, 1);
  take_turns(0);
}

void share_a_mutex() {
  std::mutex mutex;
  std::unique_lock held(mutex);
  const std::jthread other([&] {
    short_share();
    const std::lock_guard lock(mutex);
    tidy();
  });
  long_share(), long_share();
  held.unlock();
}

int main(int /*count*/, char** words) {
  const std::string means = words[1];
  if (means == "condition") run_pool<Condition>();
  if (means == "timed_condition") run_pool<TimedCondition>();
  if (means == "semaphore") run_pool<Semaphore>();
  if (means == "latch") run_pool<Latch>();
  if (means == "barrier") meet_at_barriers();
  if (means == "mutex") share_a_mutex();
}
