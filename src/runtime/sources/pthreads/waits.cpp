#include "runtime/sources/pthreads/waits.hpp"

#include <linux/futex.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/syscall.h>

#include <array>
#include <atomic>
#include <cerrno>

#include "common/imports.h"
#include "runtime/core/endings.hpp"
#include "runtime/core/session.hpp"
#include "runtime/hooks/hooks.hpp"
#include "runtime/output/calls.hpp"
#include "runtime/sources/cuda/start_up.hpp"

// glibc has these since 2.30.
// NOLINTBEGIN(readability-redundant-declaration,readability-inconsistent-declaration-parameter-name)
extern "C" {
[[gnu::weak]] int pthread_cond_clockwait(pthread_cond_t*, pthread_mutex_t*, clockid_t, const timespec*);
[[gnu::weak]] int sem_clockwait(sem_t*, clockid_t, const timespec*);
}
// NOLINTEND(readability-redundant-declaration,readability-inconsistent-declaration-parameter-name)

namespace gpuprof::runtime::pthreads {
namespace {

// In the order of events::kThreadWaitRegions.
enum class Wait {
  condition,
  timed_condition,
  clocked_condition,
  semaphore,
  timed_semaphore,
  clocked_semaphore,
  futex,
  barrier,
  mutex
};
std::array<uint32_t, events::kThreadWaitRegions.size()> ids_of_waits;

// In nanoseconds. Shorter ones may come a million times a second.
constexpr uint64_t kLeastMutexWait = 20'000;

// The last signal to any of the objects that share it. If two meet here, a wait is left unexplained.
struct alignas(64) Signal {
  std::atomic<uint32_t> waiters;
  std::atomic<uint32_t> thread;
  std::atomic<const void*> object;
  std::atomic<uint64_t> nanoseconds;
};
std::array<Signal, 1024> last_signals;

Signal& last_signal_to(const void* object) {
  return last_signals[(reinterpret_cast<uintptr_t>(object) * 0x9e3779b97f4a7c15 >> 32U) %
                      last_signals.size()];
}

// A signal that nobody waits for writes nothing, and so stays cheap.
void note_signal(const void* object) {
  Signal& signal = last_signal_to(object);
  if (signal.waiters.load(std::memory_order_relaxed) == 0) return;
  const auto* const buffer = static_cast<const ThreadBuffer*>(gpuprof_hook_state);
  signal.object.store(buffer != nullptr ? object : nullptr, std::memory_order_relaxed);
  if (buffer == nullptr) return;
  signal.thread.store(buffer->ring.thread.tid, std::memory_order_relaxed);
  signal.nanoseconds.store(channel::monotonic_nanoseconds(), std::memory_order_release);
}

// `block` returns a pthread function's error, or -1 with errno.
auto record_wait(Wait kind, const void* object, auto block) {
  // An allocator may wait too, and must not be the first to record anything on its thread.
  if (gpuprof_hook_state == nullptr || !hooks_are_on() || !current_session()->modules().has_hooks())
    return block();
  Signal& signal = last_signal_to(object);
  OpenCall call = OpenCall::enter_later(ids_of_waits[static_cast<size_t>(kind)]);
  if (kind != Wait::mutex) call.write_enter();
  const uint64_t start = channel::monotonic_nanoseconds();
  const uint32_t start_ups = cuda_start_ups;
  ++signal.waiters;
  // The last to come wakes the others.
  if (kind == Wait::barrier) note_signal(object);
  const auto result = block();
  const int saved_errno = errno;
  --signal.waiters;
  const uint64_t signalled = signal.nanoseconds.load(std::memory_order_acquire);
  const uint64_t end = channel::monotonic_nanoseconds();
  // A static CUDA runtime holds a mutex while it starts, and the next call tells of that time.
  if (kind == Wait::mutex && (end - start < kLeastMutexWait || start_ups != cuda_start_ups)) return result;
  if ((result == -1 && kind != Wait::barrier ? saved_errno : result) == ETIMEDOUT) {
    call.leave(std::array{events::kWaker(0)});
  } else if (signalled >= start && signal.object == object) {
    call.leave(std::array{events::kWaker(signal.thread), events::kWakingTime(end - signalled)});
  } else {
    call.leave();
  }
  errno = saved_errno;
  return result;
}

template <auto kFunction, Wait kKind, class Object, class... Rest>
int waiting(Object* object, Rest... rest) {
  if constexpr (std::is_same_v<Object, sem_t>) {
    if (int value = 0; sem_getvalue(object, &value) == 0 && value > 0) return kFunction(object, rest...);
  }
  return record_wait(kKind, object, [&] { return kFunction(object, rest...); });
}

template <auto kFunction, class Object>
int waking(Object* object) {
  note_signal(object);
  return kFunction(object);
}

// glibc's is 0 while the mutex is free, and above 1 if a thread may be waiting for it.
int lock_word_of(pthread_mutex_t* mutex) { return __atomic_load_n(&mutex->__data.__lock, __ATOMIC_RELAXED); }

int lock_mutex(pthread_mutex_t* mutex) {
  if (lock_word_of(mutex) == 0) return pthread_mutex_lock(mutex);
  return record_wait(Wait::mutex, mutex, [&] { return pthread_mutex_lock(mutex); });
}

int unlock_mutex(pthread_mutex_t* mutex) {
  if (lock_word_of(mutex) > 1) note_signal(mutex);
  return pthread_mutex_unlock(mutex);
}

long system_call_or_futex(long number, long address, long operation, long third, long fourth, long fifth,
                          long sixth) {
  const auto call = [&] { return system_call(number, address, operation, third, fourth, fifth, sixth); };
  if (number != SYS_futex) return call();
  const auto* const word = reinterpret_cast<const void*>(address);  // NOLINT(performance-no-int-to-ptr)
  const int command = static_cast<int>(operation) & FUTEX_CMD_MASK;
  if (command == FUTEX_WAKE || command == FUTEX_WAKE_BITSET) note_signal(word);
  return command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET ? record_wait(Wait::futex, word, call)
                                                               : call();
}

// glibc has an older kind of condition variable under the same names.
bool is_of_older_kind([[maybe_unused]] const Import& import) {
#if defined(__x86_64__)
  const std::string_view version = elf_version_of_import(import.module, import.slot);
  return version.empty() || version == "GLIBC_2.2.5";
#else
  return false;
#endif
}

void* replacement_for_condition(std::string_view verb) {
  using Condition = pthread_cond_t;
  using Mutex = pthread_mutex_t*;
  using Time = const timespec*;
  if (verb == "signal") return reinterpret_cast<void*>(waking<pthread_cond_signal, Condition>);
  if (verb == "broadcast") return reinterpret_cast<void*>(waking<pthread_cond_broadcast, Condition>);
  if (verb == "wait")
    return reinterpret_cast<void*>(waiting<pthread_cond_wait, Wait::condition, Condition, Mutex>);
  if (verb == "timedwait")
    return reinterpret_cast<void*>(
        waiting<pthread_cond_timedwait, Wait::timed_condition, Condition, Mutex, Time>);
  if (verb != "clockwait" || pthread_cond_clockwait == nullptr) return nullptr;
  return reinterpret_cast<void*>(
      waiting<pthread_cond_clockwait, Wait::clocked_condition, Condition, Mutex, clockid_t, Time>);
}

}  // namespace

void declare_waits(channel::Sender& spool) {
  for (size_t i = 0; i < ids_of_waits.size(); ++i)
    ids_of_waits[i] = declare_call(spool, std::string(events::kThreadWaitRegions[i]),
                                   events::Paradigm::pthread, events::RegionRole::wrapper);
}

void* replacement_for_waits(const Import& import) noexcept {
  constexpr std::string_view kCondition = "pthread_cond_";
  const std::string_view name = import.name;
  if (name.starts_with(kCondition)) {
    void* const function = replacement_for_condition(name.substr(kCondition.size()));
    return function != nullptr && !is_of_older_kind(import) ? function : nullptr;
  }
  if (name == "pthread_mutex_lock") return reinterpret_cast<void*>(lock_mutex);
  if (name == "pthread_mutex_unlock") return reinterpret_cast<void*>(unlock_mutex);
  if (name == "syscall") return reinterpret_cast<void*>(system_call_or_futex);
  if (name == "pthread_barrier_wait")
    return reinterpret_cast<void*>(waiting<pthread_barrier_wait, Wait::barrier, pthread_barrier_t>);
  if (name == "sem_post") return reinterpret_cast<void*>(waking<sem_post, sem_t>);
  if (name == "sem_wait") return reinterpret_cast<void*>(waiting<sem_wait, Wait::semaphore, sem_t>);
  if (name == "sem_timedwait")
    return reinterpret_cast<void*>(waiting<sem_timedwait, Wait::timed_semaphore, sem_t, const timespec*>);
  if (name != "sem_clockwait" || sem_clockwait == nullptr) return nullptr;
  return reinterpret_cast<void*>(
      waiting<sem_clockwait, Wait::clocked_semaphore, sem_t, clockid_t, const timespec*>);
}

}  // namespace gpuprof::runtime::pthreads
