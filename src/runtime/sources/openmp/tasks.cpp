#include "runtime/sources/openmp/tasks.hpp"

#include <utility>

#include "runtime/core/guest.hpp"

namespace gpuprof::runtime::openmp {
namespace {

using Step = events::Task::Step;

constexpr Construct kTask{"task", events::RegionRole::task};
constexpr uint32_t kGenerations = (1U << 29U) - 1;
constexpr uint32_t kCreators = 1U << 12U;

void record_task(Step step, TaskId id) {
  append_even_if_paused(spool::RecordKind::task, uint64_t{id.creator} << 8U | static_cast<uint8_t>(step),
                        id.generation);
}

TaskId record_creation(ThreadState& thread, const Member& member) {
  const TaskId id{member.number % kCreators, thread.tasks_created++ % kGenerations + 1};
  record_task(Step::created, id);
  return id;
}

[[gnu::cold]] void note_flood_of_tasks() {
  static std::atomic<bool> is_noted = false;
  if (is_noted.load(std::memory_order_relaxed) || is_noted.exchange(true)) return;
  as_guest("a note was not recorded", [] {
    current_session()->spool().add(
        spool::Note{"short OpenMP tasks that ran inside other tasks count as a part of those; "
                    "GPUPROF_THROTTLE=0 keeps all"});
  });
}

}  // namespace

TaskTicket describe_tasks(CodeSite site) {
  return {this_thread().member() != nullptr && hooks_are_on() ? call_at(kTask, site) : 0, 0, 0};
}

TaskTicket create_task(CodeSite site) {
  TaskTicket ticket = describe_tasks(site);
  if (ticket.call == 0) return ticket;
  ThreadState& thread = this_thread();
  const Member& member = *thread.member();
  if (thread.task_creations.count() && member.task.generation != 0) return ticket;
  const TaskId id = record_creation(thread, member);
  ticket.creator = id.creator;
  ticket.generation = id.generation;
  return ticket;
}

void begin_task(TaskTicket ticket, const void* handle) {
  ThreadState& thread = this_thread();
  Member* const member = thread.member();
  RunningTask& task = thread.tasks.emplace_back(RunningTask{handle, 0, {}, {}});
  if (member == nullptr || ticket.call == 0 || !hooks_are_on()) return;
  if (ticket.generation == 0 && member->task.generation != 0 && thread.task_creations.is_on())
    return note_flood_of_tasks();
  task.call = ticket.call;
  task.id = ticket.generation != 0
                ? TaskId{static_cast<uint32_t>(ticket.creator), static_cast<uint32_t>(ticket.generation)}
                : record_creation(thread, *member);
  task.interrupted = std::exchange(member->task, task.id);
  record_task(Step::resumed, task.id);
  enter_construct(task.call);
}

void end_task(bool is_complete) {
  ThreadState& thread = this_thread();
  const RunningTask task = thread.tasks.back();
  thread.tasks.pop_back();
  Member* const member = thread.member();
  if (task.call == 0 || member == nullptr) return;
  leave_construct(task.call);
  if (is_complete) record_task(Step::completed, task.id);
  member->task = task.interrupted;
  record_task(Step::resumed, member->task.generation != 0 ? member->task : TaskId{member->number, 0});
}

}  // namespace gpuprof::runtime::openmp
