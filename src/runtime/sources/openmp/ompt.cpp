// LLVM's libomp reports through OMPT, to one tool. If the user has another, that gets each event from here,
// and keeps the words that the runtime holds for a tool.

#include "runtime/sources/openmp/ompt.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <mutex>
#include <string>
#include <unordered_map>

#include "common/imports.h"
#include "common/text.hpp"
#include "runtime/core/guest.hpp"
#include "runtime/core/per_thread.hpp"
#include "runtime/sources/constructs/interposer.hpp"
#include "runtime/sources/openmp/locks.hpp"
#include "runtime/sources/openmp/ompt_abi.hpp"
#include "runtime/sources/openmp/tasks.hpp"
#include "runtime/sources/plug_ins/plug_ins.hpp"

namespace gpuprof::runtime::openmp {
namespace {

using ompt::Data;

struct Ompt {
  dl_phdr_info module;
  ompt::Lookup lookup;
  ompt::SetCallback set_callback;
  ompt::GetTaskInfo task_info;
  ompt::Tool* users_tool;
  std::array<ompt::Function, ompt::kEvents> own_callbacks;
  std::array<std::atomic<ompt::Function>, ompt::kEvents> users_callbacks;
} the_ompt;

// Our words, if the runtime's are the user's tool's.
class SideWords {
 public:
  static SideWords& instance() {
    static SideWords& words = *new SideWords;
    return words;
  }
  // 0 removes it.
  void set(const Data* place, uint64_t word) {
    const std::lock_guard lock(mutex_);
    word != 0 ? void(words_[place] = word) : void(words_.erase(place));
  }
  uint64_t get(const Data* place) {
    const std::lock_guard lock(mutex_);
    const auto found = words_.find(place);
    return found != words_.end() ? found->second : 0;
  }

 private:
  std::mutex mutex_;
  std::unordered_map<const Data*, uint64_t> words_;
};

void set_word(Data* place, uint64_t word) {
  the_ompt.users_tool == nullptr ? void(*place = word) : SideWords::instance().set(place, word);
}

uint64_t word_at(const Data* place) {
  return place == nullptr ? 0 : the_ompt.users_tool == nullptr ? *place : SideWords::instance().get(place);
}

// A region's own word moves as the region begins. That of the task which met it stays, and has room beside
// it.
Data* place_of_team(Data* parallel, Data* encountering) {
  return the_ompt.users_tool == nullptr ? parallel : encountering + 1;
}

CodeSite site_of(const void* return_address) {
  if (passed_on_from != 0 && is_own_code(return_address)) return site_of_call(passed_on_from);
  return site_of_call(reinterpret_cast<uintptr_t>(return_address),
                      return_address == nullptr || elf_holds(&the_ompt.module, return_address));
}

void parallel_begin(Data* encountering, const void* /*frame*/, Data* parallel, unsigned requested, int flags,
                    const void* from) {
  if ((flags & ompt::kLeague) != 0) return;
  set_word(place_of_team(parallel, encountering),
           reinterpret_cast<uintptr_t>(&fork_team(site_of(from), std::max(requested, 1U))));
}

void parallel_end(Data* /*parallel*/, Data* encountering, int flags, const void* /*from*/) {
  if ((flags & ompt::kLeague) != 0) return;
  if (the_ompt.users_tool != nullptr) set_word(encountering + 1, 0);
  join_team();
}

void implicit_task(int endpoint, Data* parallel, Data* /*task*/, unsigned size, unsigned number, int flags) {
  if (endpoint != ompt::kBegin || (flags & ompt::kInitialTask) != 0) return;
  ThreadState& thread = this_thread();
  if (number == 0) {
    if (thread.forks > 0) begin_member(thread.teams[thread.forks - 1], 0, size);
    return;
  }
  Data* encountering = nullptr;
  if (the_ompt.users_tool != nullptr &&
      the_ompt.task_info(1, nullptr, &encountering, nullptr, nullptr, nullptr) != 2)
    return;
  // NOLINTNEXTLINE(performance-no-int-to-ptr): it was one.
  if (const auto* team = reinterpret_cast<const Team*>(word_at(place_of_team(parallel, encountering))))
    begin_member(*team, number, size);
}

// Before OpenMP 5.1 a region's last barrier had no kind of its own, but the region's address or none.
bool is_last_barrier(int kind, const void* from) {
  const std::vector<Member>& members = this_thread().members;
  return kind == ompt::kLastBarrier ||
         (kind == ompt::kAnyImplicitBarrier &&
          (from == nullptr ||
           (!members.empty() && members.back().address == reinterpret_cast<uintptr_t>(from))));
}

void sync_region(int kind, int endpoint, Data* parallel, Data* /*task*/, const void* from) {
  if (kind == ompt::kReduction || kind == ompt::kTeamsBarrier || kind == ompt::kTaskGroup) return;
  if (endpoint != ompt::kBegin) {
    // A worker hears of the end of the last barrier only when it is needed again.
    if (parallel != nullptr && kind != ompt::kLastBarrier) end_wait();
  } else if (is_last_barrier(kind, from)) {
    reach_last_barrier();
  } else {
    const bool is_implicit = kind == ompt::kAnyImplicitBarrier || kind == ompt::kWorkshareBarrier;
    begin_wait(kind == ompt::kTaskWait ? kTaskWait
               : is_implicit           ? kImplicitBarrier
                                       : kBarrier,
               site_of(from));
  }
}

// A task group's region is its whole body, and its waiting is reported apart.
void sync_region_wait(int kind, int endpoint, Data* /*parallel*/, Data* /*task*/, const void* from) {
  if (kind == ompt::kTaskGroup) endpoint == ompt::kBegin ? begin_wait(kTaskGroup, site_of(from)) : end_wait();
}

void work(int kind, int endpoint, Data* /*parallel*/, Data* /*task*/, uint64_t /*count*/, const void* from) {
  const bool is_loop =
      kind == ompt::kLoop || (kind >= ompt::kFirstScheduledLoop && kind <= ompt::kLastScheduledLoop);
  if (!is_loop && kind != ompt::kSections && kind != ompt::kSingle) return;
  if (endpoint != ompt::kBegin) return end_workshare();
  begin_workshare(is_loop ? kLoop : kind == ompt::kSections ? kSections : kSingle, site_of(from));
}

// A test that fails may be reported like any other attempt, with nothing after it.
void mutex_acquire(int kind, unsigned /*hint*/, unsigned /*implementation*/, uint64_t /*lock*/,
                   const void* from) {
  if (kind == ompt::kAtomic) return;
  per_thread<LockWait>() = LockWait(kind == ompt::kCritical  ? kCritical
                                    : kind == ompt::kOrdered ? kOrdered
                                                             : kLock,
                                    site_of(from), kind == ompt::kCritical || kind == ompt::kOrdered);
}

void mutex_acquired(int kind, uint64_t lock, const void* /*from*/) {
  if (kind != ompt::kAtomic) per_thread<LockWait>().acquired(lock);
}

void mutex_released(int kind, uint64_t lock, const void* /*from*/) {
  if (kind != ompt::kAtomic) release_lock(lock);
}

void nest_lock(int endpoint, uint64_t lock, const void* /*from*/) {
  endpoint == ompt::kBegin ? per_thread<LockWait>().acquired(lock) : release_lock(lock);
}

void task_create(Data* /*encountering*/, const void* /*frame*/, Data* task, int flags,
                 int /*has_dependences*/, const void* from) {
  if ((flags & ompt::kExplicitTask) != 0) set_word(task, std::bit_cast<uint64_t>(create_task(site_of(from))));
}

void task_schedule(Data* prior, int status, Data* next) {
  std::vector<RunningTask>& tasks = this_thread().tasks;
  const bool is_innermost = !tasks.empty() && tasks.back().handle == prior;
  if (status == ompt::kComplete || status == ompt::kCancel || status == ompt::kDetach) {
    if (is_innermost) end_task(true);
    if (the_ompt.users_tool != nullptr) set_word(prior, 0);
  } else if (status == ompt::kSwitch || status == ompt::kYield) {
    // An untied task goes back into the queue, and the thread to what it did before.
    const uint64_t word = word_at(next);
    if (is_innermost && (tasks.size() > 1 ? tasks[tasks.size() - 2].handle == next : word == 0))
      return end_task(false);
    if (word != 0 || !tasks.empty()) begin_task(std::bit_cast<TaskTicket>(word), next);
  }
}

template <int kEvent, auto kOwn, class... Arguments>
void listen(void (* /*like*/)(Arguments...)) {
  void (*const both)(Arguments...) = [](Arguments... arguments) {
    if (const ompt::Function users = the_ompt.users_callbacks[kEvent].load(std::memory_order_relaxed))
      reinterpret_cast<void (*)(Arguments...)>(users)(arguments...);
    kOwn(arguments...);
  };
  the_ompt.own_callbacks[kEvent] = reinterpret_cast<ompt::Function>(both);
  constexpr int kNever = 1;
  if (the_ompt.set_callback(kEvent, the_ompt.own_callbacks[kEvent]) <= kNever)
    current_session()->spool().count_loss("kinds of OpenMP's events that its runtime does not report");
}

bool is_shared_event(int event) {
  return event >= 0 && event < ompt::kEvents && the_ompt.own_callbacks[event] != nullptr;
}

int set_users_callback(int event, ompt::Function callback) {
  if (!is_shared_event(event)) return the_ompt.set_callback(event, callback);
  the_ompt.users_callbacks[event] = callback;
  return the_ompt.set_callback(event, the_ompt.own_callbacks[event]);
}

int get_users_callback(int event, ompt::Function* callback) {
  if (!is_shared_event(event))
    return reinterpret_cast<ompt::GetCallback>(the_ompt.lookup("ompt_get_callback"))(event, callback);
  *callback = the_ompt.users_callbacks[event];
  return *callback != nullptr ? 1 : 0;
}

ompt::Function look_up_for_user(const char* name) {
  const std::string_view wanted = name;
  if (wanted == "ompt_set_callback") return reinterpret_cast<ompt::Function>(set_users_callback);
  return wanted == "ompt_get_callback" ? reinterpret_cast<ompt::Function>(get_users_callback)
                                       : the_ompt.lookup(name);
}

int initialize(ompt::Lookup lookup, int initial_device, Data* /*data*/) {
  the_ompt.lookup = lookup;
  the_ompt.set_callback = reinterpret_cast<ompt::SetCallback>(lookup("ompt_set_callback"));
  the_ompt.task_info = reinterpret_cast<ompt::GetTaskInfo>(lookup("ompt_get_task_info"));
  if (the_ompt.set_callback == nullptr || the_ompt.task_info == nullptr) return 0;
#define GPUPROF_LISTEN(event, function) listen<ompt::event, function>(function)
  GPUPROF_LISTEN(kParallelBegin, parallel_begin);
  GPUPROF_LISTEN(kParallelEnd, parallel_end);
  GPUPROF_LISTEN(kImplicitTask, implicit_task);
  GPUPROF_LISTEN(kSyncRegion, sync_region);
  GPUPROF_LISTEN(kSyncRegionWait, sync_region_wait);
  GPUPROF_LISTEN(kWork, work);
  GPUPROF_LISTEN(kMutexAcquire, mutex_acquire);
  GPUPROF_LISTEN(kMutexAcquired, mutex_acquired);
  GPUPROF_LISTEN(kMutexReleased, mutex_released);
  GPUPROF_LISTEN(kNestLock, nest_lock);
  GPUPROF_LISTEN(kTaskCreate, task_create);
  GPUPROF_LISTEN(kTaskSchedule, task_schedule);
#undef GPUPROF_LISTEN
  ompt::Tool* const users = the_ompt.users_tool;
  if (users == nullptr || users->initialize(look_up_for_user, initial_device, &users->data) != 0) return 1;
  // It has declined after all.
  the_ompt.users_tool = nullptr;
  for (int event = 1; event < ompt::kEvents; ++event) set_users_callback(event, nullptr);
  return 1;
}

void finalize(Data* /*data*/) {
  if (ompt::Tool* const users = the_ompt.users_tool; users != nullptr && users->finalize != nullptr)
    users->finalize(&users->data);
}

// Where libomp looks, in its order.
ompt::Tool* find_users_tool(unsigned version, const char* runtime) {
  const auto start_in = [&](void* library) {
    const auto start = reinterpret_cast<ompt::StartTool>(dlsym(library, "ompt_start_tool"));
    return start != nullptr ? start(version, runtime) : nullptr;
  };
  if (ompt::Tool* const linked = start_in(RTLD_DEFAULT)) return linked;
  const char* const named = std::getenv("OMP_TOOL_LIBRARIES");
  std::vector<std::string> files;
  for (const std::string_view file : split(named != nullptr ? named : "", ':')) files.emplace_back(file);
  // It does nothing without ThreadSanitizer.
  if (dlsym(RTLD_DEFAULT, "__tsan_init") != nullptr) {
    const std::string path = the_ompt.module.dlpi_name;
    files.insert(files.end(), {"libarcher.so", path.substr(0, path.rfind('/') + 1) + "libarcher.so"});
  }
  for (const std::string& file : files) {
    void* const library = file.empty() ? nullptr : dlopen(file.c_str(), RTLD_LAZY);
    if (library == nullptr) continue;
    if (ompt::Tool* const loaded = start_in(library)) return loaded;
    dlclose(library);
  }
  return nullptr;
}

ompt::Tool* start_tool(unsigned version, const char* runtime) {
  static ompt::Tool own{initialize, finalize, 0};
  as_guest("another tool for OpenMP was not loaded",
           [&] { the_ompt.users_tool = find_users_tool(version, runtime); });
  // The program must not find an error of ours there.
  dlerror();
  return &own;
}

// It reads this variable just before it looks for a tool. A second copy of it would share our one table.
const char* runtime_starts(const dl_phdr_info& module, const char* value) {
  if (the_ompt.module.dlpi_phdr != nullptr && the_ompt.module.dlpi_phdr != module.dlpi_phdr) {
    current_session()->spool().count_loss("further copies of LLVM's OpenMP runtime, which are not recorded");
  } else if (redirect_calls(module, "ompt_start_tool", reinterpret_cast<void*>(start_tool))) {
    the_ompt.module = module;
  }
  return value;
}

}  // namespace

void offer_ompt_tool() { watch_variable("OMP_TOOL", runtime_starts); }

}  // namespace gpuprof::runtime::openmp
