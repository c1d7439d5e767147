#include "spooler/spooler.hpp"

#include <fcntl.h>
#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <random>
#include <system_error>

#include "channel/clock.hpp"
#include "common/message.hpp"
#include "common/signals.hpp"
#include "common/system_calls.hpp"
#include "spool/run_folder.hpp"
#include "spooler/listener.hpp"
#include "spooler/process.hpp"
#include "spooler/standard_error.hpp"

namespace gpuprof::spooler {
namespace {

using namespace std::chrono_literals;
using channel::Ending;
using std::chrono::steady_clock;

// A program that is killed together with its spooler loses about this much.
constexpr auto kPeriod = 250ms;
constexpr uint64_t kPeriodsPerSweep = 40;
// While something is about to happen that wakes nobody.
constexpr auto kShortPeriod = 2ms;
// For the program that a child has become by exec to load gpuprof.
constexpr auto kExecTimeout = 250ms;
// For the children that end with their parent.
constexpr auto kChildrenTimeout = 500ms;
// One thread drains about as fast as four record.
constexpr size_t kMaxThreads = 16;

Settings settings_for(const std::string& program) {
  Settings settings = settings_from_environment();
  settings.output = spool::wanted_run_folder(settings.output, program);
  if (!settings.spool_dir.empty()) settings.spool_dir = std::filesystem::absolute(settings.spool_dir);
  return settings;
}

channel::Segment create_family_segment(bool clock_is_tsc) {
  const channel::Segment segment = channel::Segment::create(sizeof(channel::FamilyBlock));
  if (segment.memory == nullptr)
    throw std::system_error(errno, std::generic_category(), "cannot get System V shared memory");
  auto& block = *reinterpret_cast<channel::FamilyBlock*>(segment.memory);
  block.nonce = uint64_t{std::random_device()()} << 32U | getpid();
  block.clock_is_tsc = clock_is_tsc;
  block.spooler = ProcessStatus::of(getpid()).value_or(ProcessStatus{getpid()});
  pthread_mutexattr_t kind;
  if (pthread_mutexattr_init(&kind) != 0 ||
      pthread_mutexattr_setpshared(&kind, PTHREAD_PROCESS_SHARED) != 0 ||
      pthread_mutexattr_setrobust(&kind, PTHREAD_MUTEX_ROBUST) != 0 ||
      pthread_mutex_init(&block.spooler_life, &kind) != 0 || pthread_mutex_lock(&block.spooler_life) != 0)
    throw std::runtime_error("cannot make a robust mutex");
  return segment;
}

size_t usable_cores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : kMaxThreads;
}

// A failure costs that step, and the program must still be served.
template <class Step>
bool attempt(const char* failure, Step step) {
  try {
    step();
    return true;
  } catch (const std::exception& error) {
    tell_user(failure + std::string(error.what()));
    return false;
  }
}

class Spooler {
 public:
  explicit Spooler(const Start& start)
      : family_(ProcessStatus::of(start.root).value_or(ProcessStatus{start.root}),
                settings_for(start.program)),
        segment_(create_family_segment(start.clock_is_tsc)),
        block_(*reinterpret_cast<channel::FamilyBlock*>(segment_.memory)),
        listener_(start.run, {segment_.id, block_.nonce}, block_.work) {
    family_.runs.emplace_back(family_.settings, family_.modules);
    block_.address = channel::SpoolerAddress(start.run, block_.spooler);
    listener_.watch(block_.spooler);
  }

  void run() {
    listener_.greet(STDIN_FILENO);
    point_at_null(STDIN_FILENO);
    point_at_null(STDOUT_FILENO);
    do {
      serve();
      block_.work.wake();
      for (std::thread& thread : std::exchange(threads_, {})) thread.join();
      finish_runs();
    } while (go_on_for_bystanders());
  }

 private:
  // A process that is gone without an exit. After exec it may come back as another program.
  struct Absent {
    ProcessStatus status;
    steady_clock::time_point since;
  };

  void finish_runs() {
    // Until now a signal to all of a job's processes was the program's to act on.
    const sigset_t ending = set_of_signal(SIGTERM);
    discard_pending(SIGTERM);
    pthread_sigmask(SIG_UNBLOCK, &ending, nullptr);
    attempt("not recording: ", [&] {
      if (best_bystander_ && family_.runs.size() == 1 && family_.runs.front().is_empty())
        best_bystander_->record_after_all();
    });
    for (Run& run : family_.runs) attempt("not recording: ", [&] { run.finish(root_was_killed_); });
    channel::Segment::remove_abandoned();
    release_root();
    pthread_sigmask(SIG_BLOCK, &ending, nullptr);
  }

  // Any that takes part from now on goes into a new run.
  bool go_on_for_bystanders() {
    if (processes_.empty()) return false;
    finished_runs_.splice(finished_runs_.end(), family_.runs);
    Run& next = family_.runs.emplace_back(family_.settings, family_.modules);
    next.choose_folder_if_needed();
    for (Run& run : finished_runs_) run.successor = &next;
    is_over_ = root_was_killed_ = false;
    return true;
  }

  // Every thread runs it. The draining, which is most of the work, needs no lock.
  void serve() {
    while (!is_over_) {
      const uint32_t seen = block_.work.changes();
      std::unique_lock lock(mutex_);
      const steady_clock::duration pause = is_over_ ? 0ms : tend();
      const std::vector<std::shared_ptr<Process>> processes = processes_;
      lock.unlock();
      bool has_drained = false;
      for (const std::shared_ptr<Process>& process : processes) has_drained |= drain(*process);
      if (!has_drained && !is_over_) block_.work.wait(seen, pause);
    }
  }

  bool drain(Process& process) {
    const std::vector<Receiver::Mark> marks = process.receiver().marks(Receiver::Drain::full_segments);
    if (marks.empty()) return false;
    std::unique_lock lock(mutex_);
    attempt("not recording: ", [&] { process.serve(); });
    if (process.is_bystander()) return false;
    const std::shared_ptr<spool::Writer> spool = process.spool();
    const size_t wanted_threads = std::min({marks.size(), kMaxThreads, cores_});
    // Once it is over, the main thread takes the list without the lock.
    if (!is_over_ && threads_.size() + 1 < wanted_threads)
      attempt("warning: ", [&] { threads_.emplace_back([this] { serve(); }); });
    if (marks.size() > 1) block_.work.wake(1);
    lock.unlock();
    for (const Receiver::Mark& mark : marks) process.receiver().drain(mark, spool.get(), false);
    return true;
  }

  // Returns how long it can do without another call.
  steady_clock::duration tend() {
    const auto now = steady_clock::now();
    const bool is_due = now >= due_;
    const bool checks_lives = listener_.has_seen_death() || is_due || is_expecting();
    if (is_due) due_ = now + kPeriod;
    admit_arrivals();
    steady_clock::time_point next = due_;
    for (const std::shared_ptr<Process>& process : std::vector(processes_)) {
      if (process->block().is_finished || (checks_lives && !process->receiver().is_attached())) {
        end(process);
      } else {
        attempt("not recording: ", [&] { is_due ? process->save() : process->serve(); });
        if (process->block().throttled.front().site == 0) continue;
        next = std::min(next, process->throttle_review.keep_up(
                                  process->receiver(), listener_.memory_of(process->status().pid).get()));
      }
    }
    if (is_due) keep_up();
    if (checks_lives) forget_absent();
    leave_bystanders_behind(now);
    if (!is_over_ && processes_.empty() && absent_.empty()) close_if_alone();
    if (!is_over_ && ended_root_ && now >= root_ended_at_ + kChildrenTimeout) go_on_without_root();
    return is_expecting() ? kShortPeriod : std::max<steady_clock::duration>(next - now, 0ms);
  }

  // A helper may live until the program's exit has closed its pipe, and a daemon for ever. One that has
  // kernels is waited for, as it may yet launch them.
  void leave_bystanders_behind(steady_clock::time_point now) {
    if (!root_has_ended_ || processes_.empty() || !absent_.empty() ||
        !std::ranges::all_of(processes_, &Process::is_bystander))
      return;
    if (now < root_ended_at_ + kChildrenTimeout) {
      // `gpuprof run` does the waiting.
      if (ended_root_ && !family_.settings.run_folder.empty()) release_root();
      return;
    }
    if (!finished_runs_.empty() && std::ranges::none_of(family_.runs, &Run::has_recordings)) return;
    for (const std::shared_ptr<Process>& process : processes_) {
      if (finished_runs_.empty() && process->has_kernels())
        return void(attempt("not recording: ", [&] { process->begin_recording(); }));
    }
    for (const std::shared_ptr<Process>& process : processes_) process->block().is_left_behind = true;
    is_over_ = true;
  }

  bool is_expecting() const {
    const auto calls_exec = [](const auto& process) { return process->block().ending == Ending::exec; };
    return ended_root_ || std::ranges::any_of(processes_, calls_exec);
  }

  void keep_up() {
    for (Run& run : family_.runs) attempt("warning: ", [&] { run.keep_up(); });
    if (++periods_ % kPeriodsPerSweep == 0) channel::Segment::remove_abandoned();
    if (!root_has_ended_) follow_standard_error_of(family_.root.pid);
  }

  void admit_arrivals() {
    for (std::atomic<int>& slot : block_.arrivals) {
      if (slot == 0) continue;
      const channel::Segment segment = channel::Segment::attach(slot - 1);
      auto* const block = reinterpret_cast<channel::ProcessBlock*>(segment.memory);
      if (block == nullptr || segment.bytes < sizeof *block || block->nonce != block_.nonce) {
        segment.detach();
        slot = 0;
        continue;
      }
      admit(segment, *block);
      slot = 0;
      block->progress.wake();
    }
  }

  void admit(const channel::Segment& segment, channel::ProcessBlock& block) {
    for (const std::shared_ptr<Process>& process : std::vector(processes_)) {
      if (process->status().pid == segment.creator) {
        end(process);
      } else if (process->block().serial == block.forked_from) {
        attempt("not recording: ", [&] { process->serve(); });
      }
    }
    const auto process = std::make_shared<Process>(segment, family_, heritage_of(segment.creator, block));
    std::erase_if(absent_, [&](const Absent& absent) { return absent.status.pid == segment.creator; });
    heritages_.push_back(process->heritage());
    block.serial = heritages_.size();
    block.is_root = !root_has_ended_ && segment.creator == family_.root.pid;
    const bool is_recorded = attempt("not recording: ", [&] {
      const bool waits_for_mpi = block.may_become_rank && family_.settings.run_folder.empty();
      Run& run = process->run();
      if (block.serial == 1)
        waits_for_mpi        ? run.choose_folder_later()
        : block.is_bystander ? run.choose_folder_if_given()
                             : run.choose_folder();
      if (block.forked_from == 0 && !block.is_bystander) process->begin_recording();
    });
    block.is_stopped = !is_recorded;
    block.is_left_behind = block.is_bystander && !finished_runs_.empty();
    listener_.watch(process->status());
    processes_.push_back(process);
    block.arenas[0].admission = channel::Admission::granted;
  }

  std::shared_ptr<Heritage> heritage_of(pid_t pid, const channel::ProcessBlock& block) {
    if (block.forked_from == 0 || block.forked_from > heritages_.size())
      return std::make_shared<Heritage>(
          Heritage{spool::describe_process(pid, "", {}), &family_.runs.front()});
    const std::shared_ptr<Heritage>& parent = heritages_[block.forked_from - 1];
    auto heritage =
        std::make_shared<Heritage>(Heritage{parent->process, parent->run, {}, parent, block.inherited_bytes});
    heritage->process.is_forked = true;
    return heritage;
  }

  void end(const std::shared_ptr<Process>& process) {
    const channel::ProcessBlock& block = process->block();
    if (const auto spool = process->spool(); spool && block_.unrecorded_forks > 0)
      spool->add(
          spool::Loss{"forked processes that got no shared memory", block_.unrecorded_forks.exchange(0)});
    if (const auto spool = process->spool(); spool && take_dismissal(*process))
      spool->add(spool::Dismissal{});
    attempt("not recording: ", [&] { process->end(); });
    std::erase(processes_, process);
    if (process->is_bystander() && finished_runs_.empty() &&
        (!best_bystander_ || process->importance() > best_bystander_->importance()))
      best_bystander_ = process;
    if (!block.is_finished && block.ending != Ending::exit) {
      absent_.push_back({process->status(), steady_clock::now()});
    } else {
      listener_.forget(process->status().pid);
      if (block.is_root) note_end_of_root(process);
    }
    if (block.is_root) root_was_killed_ = process->was_killed();
  }

  // What `timeout` or a launcher kills has not done its work.
  bool take_dismissal(const Process& process) {
    bool is_dismissed = false;
    for (std::atomic<uint64_t>& kill : block_.kills) {
      if (static_cast<pid_t>(kill) != process.status().pid) continue;
      const uint64_t sender = kill.exchange(0) >> 32U;
      is_dismissed |= !process.block().is_root && sender - 1 < heritages_.size() &&
                      heritages_[sender - 1]->process.executable == process.heritage()->process.executable;
    }
    return is_dismissed;
  }

  void note_end_of_root(std::shared_ptr<Process> process) {
    root_has_ended_ = true;
    root_ended_at_ = steady_clock::now();
    ended_root_ = std::move(process);
  }

  // The run lasts as long as its first process, whatever that has become.
  void forget_absent() {
    std::erase_if(absent_, [&](const Absent& absent) {
      const bool is_root = !root_has_ended_ && absent.status.pid == family_.root.pid;
      if (absent.status.is_still_running() && (is_root || steady_clock::now() < absent.since + kExecTimeout))
        return false;
      listener_.forget(absent.status.pid);
      if (is_root) note_end_of_root(nullptr);
      return true;
    });
  }

  // A child has the family's segment from its first instruction, so none can be missed.
  void close_if_alone() {
    const auto lock = listener_.hold();
    const bool root_waits =
        ended_root_ && *ended_root_ != nullptr && (*ended_root_)->receiver().is_attached();
    if (segment_.attachments() > (root_waits ? 2 : 1)) return;
    listener_.close();
    is_over_ = true;
  }

  void go_on_without_root() {
    if (!processes_.empty() && family_.settings.run_folder.empty()) {
      const Process& process = *processes_.front();
      const std::filesystem::path& folder = process.run().folder();
      tell_user("process " + std::to_string(process.status().pid) + " goes on; the recording" +
                (folder.empty() ? "" : " in " + folder.string()) + " is finished when it has ended");
    }
    release_root();
  }

  void release_root() {
    point_at_null(STDERR_FILENO);
    const std::shared_ptr<Process> root = std::exchange(ended_root_, std::nullopt).value_or(nullptr);
    if (root == nullptr) return;
    root->block().may_end = true;
    root->block().progress.wake();
  }

  const size_t cores_ = usable_cores();
  Family family_;
  std::list<Run> finished_runs_;
  const channel::Segment segment_;
  channel::FamilyBlock& block_;
  Listener listener_;
  std::atomic<bool> is_over_ = false;

  std::mutex mutex_;
  std::vector<std::thread> threads_;
  std::vector<std::shared_ptr<Process>> processes_;
  std::vector<Absent> absent_;
  // Of those that have ended.
  std::shared_ptr<Process> best_bystander_;
  // By serial, from 1.
  std::vector<std::shared_ptr<Heritage>> heritages_;
  steady_clock::time_point due_ = steady_clock::now() + kPeriod;
  uint64_t periods_ = 0;

  bool root_has_ended_ = false;
  bool root_was_killed_ = false;
  // From its end until it is released. Null if it was no recorded program by then.
  std::optional<std::shared_ptr<Process>> ended_root_;
  steady_clock::time_point root_ended_at_;
};

void detach_from_program() {
  close_from(STDERR_FILENO + 1);
  if (fcntl(STDERR_FILENO, F_GETFD) < 0) point_at_null(STDERR_FILENO);
  // A launcher kills the program's whole group, and this process ends by itself.
  setsid();
  std::signal(SIGCHLD, SIG_IGN);
  // It holds every module open, and two descriptors for each process.
  rlimit files{};
  if (getrlimit(RLIMIT_NOFILE, &files) != 0) return;
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
}

}  // namespace

void serve_family(const Start& start) {
  detach_from_program();
  channel::use_clock(start.clock_is_tsc);
  std::optional<Spooler> spooler;
  if (attempt("not recording: ", [&] { spooler.emplace(start); })) return spooler->run();
  write_all(STDIN_FILENO, object_bytes(channel::Greeting{-1, 0}));
}

}  // namespace gpuprof::spooler
