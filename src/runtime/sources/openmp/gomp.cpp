// GCC's libgomp has no interface for tools, so its functions are wrapped. The compiler makes a function of
// each body, and the runtime is given one of ours that calls it. A static loop and `single` have no call at
// their ends, and are not recorded.

#include "runtime/sources/openmp/gomp.hpp"

#include <alloca.h>

#include <algorithm>
#include <cstring>

#include "runtime/sources/constructs/offloading.hpp"
#include "runtime/sources/openmp/locks.hpp"
#include "runtime/sources/openmp/targets.hpp"
#include "runtime/sources/openmp/tasks.hpp"

namespace gpuprof::runtime::openmp {
namespace {

using Body = void (*)(void*);
using Copier = void (*)(void* to, void* from);

void run_member(void* given) {
  const Team& team = *static_cast<const Team*>(given);
  const auto& library = *static_cast<const RuntimeLibrary*>(team.library);
  begin_member(team, library.thread_number(), library.team_size());
  team.body(team.data);
  reach_last_barrier();
}

// Each takes a body, its data and the number of threads first.
template <bool kHasReductions = false>
Word parallel(RuntimeCall& call) {
  if (!is_recording()) return call.make();
  const auto wanted = static_cast<uint32_t>(call.words[2]);
  Team& team = fork_team({call.words[0], true}, wanted != 0 ? wanted : call.library.max_threads());
  if (kHasReductions) team.first_word = *call.get<uintptr_t*>(1);
  team.body = call.get<Body>(0);
  team.data = call.get<void*>(1);
  team.library = &call.library;
  call.set(0, run_member);
  call.set(1, &team);
  const Word result = call.make();
  join_team();
  return result;
}

template <const Construct& kConstruct>
Word wait_in(RuntimeCall& call) {
  begin_wait(kConstruct, site_of_call(call.return_address));
  const Word result = call.make();
  end_wait();
  return result;
}

template <const Construct& kConstruct>
Word share(RuntimeCall& call) {
  begin_workshare(kConstruct, {call.return_address});
  return call.make();
}

// With no place for the bounds, it only allocates for a loop that the compiler shares out itself.
template <size_t kFirstBound>
Word share_if_scheduled(RuntimeCall& call) {
  return call.words[kFirstBound] != 0 ? share<kLoop>(call) : call.make();
}

Word stop_sharing(RuntimeCall& call) {
  end_workshare();
  return call.make();
}

enum class Locked { by_argument, globally, in_team };

template <Locked kLocked>
uintptr_t lock_of(const RuntimeCall& call) {
  if (kLocked == Locked::by_argument) return call.words[0];
  if (kLocked == Locked::globally) return reinterpret_cast<uintptr_t>(&call.library);
  const std::vector<Member>& members = this_thread().members;
  // No address is odd.
  return (members.empty() ? 0 : members.back().key) << 1U | 1U;
}

template <const Construct& kConstruct, Locked kLocked = Locked::by_argument>
Word acquire(RuntimeCall& call) {
  LockWait wait(kConstruct, site_of_call(call.return_address), true);
  const Word result = call.make();
  wait.acquired(lock_of<kLocked>(call));
  return result;
}

Word try_to_acquire(RuntimeCall& call) {
  const Word result = call.make();
  if (static_cast<int>(result) != 0)
    LockWait(kLock, site_of_call(call.return_address), true).acquired(call.words[0]);
  return result;
}

template <Locked kLocked = Locked::by_argument>
Word release(RuntimeCall& call) {
  release_lock(lock_of<kLocked>(call));
  return call.make();
}

// It lies before a task's own data. libgomp takes the first words of the data for a loop's bounds and
// reductions, or for an event.
struct TaskHeader {
  std::array<uintptr_t, 3> first_words;
  Body body;
  TaskTicket ticket;
  uint32_t offset;
  // Of those words, what libgomp writes.
  uint32_t written_bytes;

  void* data() { return reinterpret_cast<std::byte*>(this) + offset; }
};

// For data that is not copied byte for byte.
struct TaskSource {
  TaskHeader header;
  Copier copy;
  void* data;
  size_t bytes;
};

void run_task(void* given) {
  auto& header = *static_cast<TaskHeader*>(given);
  std::memcpy(header.data(), header.first_words.data(), header.written_bytes);
  begin_task(header.ticket, nullptr);
  header.body(header.data());
  end_task(true);
}

void copy_task(void* to, void* from) {
  const auto& source = *static_cast<TaskSource*>(from);
  auto& header = *static_cast<TaskHeader*>(to) = source.header;
  if (source.copy == nullptr) return void(std::memcpy(header.data(), source.data, source.bytes));
  // An event reaches the copy through the original.
  if (header.written_bytes == sizeof(void*))
    std::memcpy(source.data, header.first_words.data(), std::exchange(header.written_bytes, 0));
  source.copy(header.data(), source.data);
}

// Each takes a body, its data, a function that copies that, and its size and alignment first.
Word make_with_header(RuntimeCall& call, TaskTicket ticket, uint32_t written_bytes) {
  constexpr size_t kMaxBytesOnStack = 4096;
  const size_t bytes = call.words[3];
  const size_t alignment = std::max<size_t>(call.words[4], alignof(TaskHeader));
  const auto offset = static_cast<uint32_t>((sizeof(TaskHeader) + alignment - 1) / alignment * alignment);
  TaskSource source{{{}, call.get<Body>(0), ticket, offset, bytes >= written_bytes ? written_bytes : 0},
                    call.get<Copier>(2),
                    call.get<void*>(1),
                    bytes};
  if (source.copy == nullptr || written_bytes > sizeof(void*)) {
    // Data that has a copier may be shorter than its copy, and has the third word only with reductions.
    constexpr Word kHasReductions = 1U << 12U;
    const bool is_whole = source.copy == nullptr || (call.words[5] & kHasReductions) != 0;
    if (bytes > 0 && is_whole)
      std::memcpy(source.header.first_words.data(), source.data,
                  std::min(bytes, sizeof source.header.first_words));
  }
  call.set(0, run_task);
  call.words[3] = offset + bytes;
  call.words[4] = alignment;
  if (source.copy != nullptr || bytes > kMaxBytesOnStack) {
    call.set(1, &source);
    call.set(2, copy_task);
    return call.make();
  }
  // A copier of ours would keep libgomp from dropping a task that is cancelled.
  const auto room = reinterpret_cast<uintptr_t>(alloca(offset + bytes + alignment));
  call.words[1] = (room + alignment - 1) / alignment * alignment;
  auto& header = *call.get<TaskHeader*>(1) = source.header;
  if (bytes > 0) std::memcpy(header.data(), source.data, bytes);
  return call.make();
}

Word task(RuntimeCall& call) {
  constexpr Word kHasEvent = 1U << 13U;
  const TaskTicket ticket = create_task({call.words[0], true});
  if (ticket.call == 0) return call.make();
  return make_with_header(call, ticket, (call.words[6] & kHasEvent) != 0 ? sizeof(void*) : 0);
}

Word task_loop(RuntimeCall& call) {
  constexpr Word kHasGrainSize = 1U << 9U;
  constexpr Word kMaxCopies = 1024;
  const CodeSite site{call.words[0], true};
  const TaskTicket ticket = describe_tasks(site);
  // With a copier, libgomp may put the data of all tasks on the stack at once, where ours would add to it.
  const bool copies = call.words[2] != 0 || call.words[3] > 4096;
  const Word span = std::min(call.words[9] - call.words[8], call.words[8] - call.words[9]);
  const Word tasks =
      (call.words[5] & kHasGrainSize) != 0 ? span / std::max<Word>(call.words[6], 1) : call.words[6];
  if (ticket.call == 0 || (copies && tasks > kMaxCopies)) return call.make();
  begin_wait(kTaskLoop, site);
  const Word result = make_with_header(call, ticket, 2 * sizeof(long));
  end_wait();
  return result;
}

Word enter_or_exit_data(RuntimeCall& call) {
  constexpr Word kExits = 2;
  return (call.words[5] & kExits) != 0 ? record_call<kTargetExitData>(call)
                                       : record_call<kTargetEnterData>(call);
}

#define GPUPROF_SCHEDULES(prefix, suffix, words, record)                             \
  {prefix "static" suffix, words, record}, {prefix "dynamic" suffix, words, record}, \
      {prefix "guided" suffix, words, record}, {                                     \
    prefix "runtime" suffix, words, record                                           \
  }
#define GPUPROF_NONMONOTONIC(prefix, suffix, words, record)    \
  {prefix "nonmonotonic_dynamic" suffix, words, record},       \
      {prefix "nonmonotonic_guided" suffix, words, record},    \
      {prefix "nonmonotonic_runtime" suffix, words, record}, { \
    prefix "maybe_nonmonotonic_runtime" suffix, words, record  \
  }
// Fortran's have an underscore.
#define GPUPROF_LOCKS(name, record)                                    \
  {"omp_" name "_lock", 1, record}, {"omp_" name "_lock_", 1, record}, \
      {"omp_" name "_nest_lock", 1, record}, {                         \
    "omp_" name "_nest_lock_", 1, record                               \
  }

constexpr EntryPoint kGompEntryPoints[] = {
    {"GOMP_parallel", 4, parallel},
    {"GOMP_parallel_reductions", 4, parallel<true>},
    {"GOMP_parallel_sections", 5, parallel},
    GPUPROF_SCHEDULES("GOMP_parallel_loop_", "", 8, parallel),
    GPUPROF_NONMONOTONIC("GOMP_parallel_loop_", "", 8, parallel),
    GPUPROF_SCHEDULES("GOMP_loop_", "_start", 6, share<kLoop>),
    GPUPROF_NONMONOTONIC("GOMP_loop_", "_start", 6, share<kLoop>),
    GPUPROF_SCHEDULES("GOMP_loop_ordered_", "_start", 6, share<kLoop>),
    GPUPROF_SCHEDULES("GOMP_loop_ull_", "_start", 7, share<kLoop>),
    GPUPROF_NONMONOTONIC("GOMP_loop_ull_", "_start", 7, share<kLoop>),
    GPUPROF_SCHEDULES("GOMP_loop_ull_ordered_", "_start", 7, share<kLoop>),
    {"GOMP_loop_start", 9, share_if_scheduled<5>},
    {"GOMP_loop_ull_start", 10, share_if_scheduled<6>},
    {"GOMP_loop_end", 0, wait_in<kImplicitBarrier>},
    {"GOMP_loop_end_cancel", 0, wait_in<kImplicitBarrier>},
    {"GOMP_loop_end_nowait", 0, stop_sharing},
    {"GOMP_sections_start", 1, share<kSections>},
    {"GOMP_sections2_start", 3, share<kSections>},
    {"GOMP_sections_end", 0, wait_in<kImplicitBarrier>},
    {"GOMP_sections_end_cancel", 0, wait_in<kImplicitBarrier>},
    {"GOMP_sections_end_nowait", 0, stop_sharing},
    {"GOMP_single_copy_start", 0, wait_in<kImplicitBarrier>},
    {"GOMP_single_copy_end", 1, wait_in<kImplicitBarrier>},
    {"GOMP_barrier", 0, wait_in<kBarrier>},
    {"GOMP_barrier_cancel", 0, wait_in<kBarrier>},
    {"GOMP_critical_start", 0, acquire<kCritical, Locked::globally>},
    {"GOMP_critical_end", 0, release<Locked::globally>},
    {"GOMP_critical_name_start", 1, acquire<kCritical>},
    {"GOMP_critical_name_end", 1, release},
    {"GOMP_ordered_start", 0, acquire<kOrdered, Locked::in_team>},
    {"GOMP_ordered_end", 0, release<Locked::in_team>},
    GPUPROF_LOCKS("set", acquire<kLock>),
    GPUPROF_LOCKS("test", try_to_acquire),
    GPUPROF_LOCKS("unset", release),
    {"GOMP_task", 10, task},
    {"GOMP_taskloop", 11, task_loop},
    {"GOMP_taskloop_ull", 11, task_loop},
    {"GOMP_taskwait", 0, wait_in<kTaskWait>},
    {"GOMP_taskwait_depend", 1, wait_in<kTaskWait>},
    {"GOMP_taskgroup_end", 0, wait_in<kTaskGroup>},
    {"GOMP_target_ext", 9, record_body<kTarget>, true},
    {"GOMP_target_data_ext", 5, record_call<kTargetData>, true},
    {"GOMP_target_end_data", 0, record_call<kTargetEndData>, true},
    {"GOMP_target_update_ext", 7, record_call<kTargetUpdate>, true},
    {"GOMP_target_enter_exit_data", 7, enter_or_exit_data, true},
};

#undef GPUPROF_LOCKS
#undef GPUPROF_NONMONOTONIC
#undef GPUPROF_SCHEDULES

}  // namespace

void* replacement_for_gomp(const Import& import) noexcept {
  if (!import.name.starts_with("GOMP_") && !import.name.starts_with("omp_")) return nullptr;
  return Interposer::replacement_for<kGompEntryPoints>(import, "libgomp");
}

}  // namespace gpuprof::runtime::openmp
