// What a spool holds. docs/formats.md gives the rules that keep old spools readable.
#pragma once

#include <cstdint>
#include <string>
#include <tuple>
#include <variant>
#include <vector>

#include "events/definitions.hpp"
#include "events/gpu_work.hpp"
#include "events/measurements.hpp"
#include "events/threads.hpp"
#include "spool/mpi_records.hpp"
#include "spool/team_records.hpp"

namespace gpuprof::spool {

// A frame further than this below a fiber's others begins another fiber, and needs no fiber_root record.
inline constexpr uint64_t kLargestFiberFrame = 32 << 10;

// How many functions a run of calls may have.
inline constexpr size_t kPartsOfRun = 24;

enum class RecordKind : uint8_t {
  function_enter = 0,  // subject: an address in the function; detail: the address of its stack frame
  function_leave = 1,  // subject: 0, a tail call's address, or kTailCallsReturned; detail: as above
  call_enter = 2,      // subject: a CallName id, with a CallStack id above bit 24; detail: the correlation id
  call_leave = 3,      // subject: a CallOutcome
  thread_begin = 4,
  thread_end = 5,    // subject: how often it has blocked; detail: its CPU time in nanoseconds
  region_enter = 6,  // subject: a Label id, as for the next three
  region_leave = 7,
  mark = 8,
  user_counter = 9,  // detail: the bits of a double
  cpu_count = 10,    // subject: the index of a CpuEvent; detail: its total as of the next record
  wait = 11,         // subject: a scope; detail: the correlation id before which its work was issued
  named_enter = 12,  // as the first two, for a function that may be inlined. subject: see Record::function
  named_leave = 13,
  mpi_operand = 14,  // subject: a communicator above bit 32, and a rank; detail: bytes. See MpiEvent
  mpi_event = 15,    // subject: an MpiAction above bit 32, and a tag; detail: the id of a request
  // subject: an attribute's id; detail: its value, or the id of a Label with its text. It goes with the next
  // call that is entered or left.
  attribute = 16,
  resume = 17,        // detail: the stack pointer with which the thread goes on, after a jump past its hooks
  signal_stack = 18,  // subject: its bytes; detail: its lowest address
  fiber_stack = 19,   // the same
  // After a pause, as function_enter for each function on the stack, the innermost first. Then as resume,
  // with the subject 0.
  open_function = 20,
  // At its end. subject: a StartUp; detail: the time of its beginning, unless the last event is later.
  start_up = 21,
  waiting_stream = 22,  // After a wait. subject: the scope of the stream that waits in the thread's place
  // These two change the last stack of the same list of records. That of a thread is the stack of its next
  // calls, and that of its samples is the next sample's.
  stack_base = 23,   // subject: how many of its outermost frames stay; detail: 1 if a call's is incomplete
  stack_frame = 24,  // subject: a StackFrame, which lies inside those
  sample = 25,       // subject: the flags of Sample; detail: the thread's CPU time in nanoseconds
  open_named_function = 26,  // as open_function, with the subject of named_enter
  // Before the entry of a function that may be a fiber's first. subject: the outermost return address on its
  // stack; detail: where the frames end
  fiber_root = 27,
  // Before a resume. subject: the address of the context that goes on; detail: that of the one left, or 0
  context_switch = 28,
  // subject: the number of the greenlet that runs from now on, or 0 for the thread's first; detail: where its
  // frames end, or 0
  greenlet = 29,
  // detail: a frame on the thread's own stack. The calls there and below it have ended in a pause
  calls_ended = 30,
  // Before an event that is no function's, on a thread that has fibers. detail: an address below its frames
  stack_in_use = 31,

  // It enters the region's call too. The master's has the time of the fork. See TeamRecord.
  team_begin = 57,
  last_barrier = 58,     // subject: the CallName id of the barrier that lasts until the team's end
  team_end = 59,         // subject: see TeamRecord
  construct_leave = 60,  // subject: a CallName id. It leaves that call if it is open
  lock = 61,        // subject: its id above bit 1, and 1 if it is acquired; detail: the acquisition's number
  task = 62,        // subject: its creator above bit 8, and a Task::Step; detail: its generation
  thread_tie = 63,  // subject: 1 for a creation and 0 for a join; detail: that Thread's sequence
};

// A thread's samples are a list of records of their own, whose index is the thread's with this bit.
inline constexpr uint32_t kSamplesOfThread = 1U << 31U;

struct Sample {
  // The stack does not reach the function in which the thread began.
  static constexpr uint64_t kIncomplete = 1;
  // The thread is running, and has been blocked since it was last sampled so.
  static constexpr uint64_t kHasBlocked = 2;
  // It is blocked now, and maybe on a lock or another thread.
  static constexpr uint64_t kBlocked = 4;
  static constexpr uint64_t kOnThread = 8;
  // These two have no stack.
  static constexpr uint64_t kBegins = 16;
  static constexpr uint64_t kEnds = 32;
  // It is blocked for a time that it has chosen.
  static constexpr uint64_t kAsleep = 64;
  // It waits for a terminal, or for a program that is not the run's.
  static constexpr uint64_t kOnOutside = 128;
  // It waits for the outside and for the run at once.
  static constexpr uint64_t kOnEither = 256;
  // The bits from this one on have the id of the thread that holds the mutex that it waits for, or 0.
  static constexpr unsigned kHolderShift = 32;
};

// An address inside the instruction that a function is at, or an instruction of a PythonCode.
struct StackFrame {
  static constexpr uint64_t kBits = (uint64_t{1} << 56U) - 1;
  static constexpr uint64_t kPython = uint64_t{1} << 55U;
  // In place of the inner frames of calls that come from too many paths.
  static constexpr uint64_t kSeveralPaths = 1;
  // In place of those of the runtime's own work.
  static constexpr uint64_t kSetUp = 2;
  static constexpr uint32_t kInstructions = 1U << 24U;

  static constexpr uint64_t of_python(uint32_t code, uint64_t instruction) {
    return kPython | uint64_t{code} * kInstructions | instruction % kInstructions;
  }
  static constexpr uint32_t code_of(uint64_t frame) { return (frame & ~kPython) / kInstructions; }
};

enum class StartUp : uint8_t { cuda = 0, module_loading = 1, set_up = 2 };

// Whether a call is sure to have issued GPU work. A launch may fail, be captured, or have nothing to do.
enum class CallOutcome : uint8_t { unknown = 0, issued_work = 1, issued_nothing = 2 };

// One step of a thread, as the hooks write it.
struct Record {
  static constexpr unsigned kKindShift = 56;
  static constexpr unsigned kCallStackShift = 24;
  // Above it, a call's detail may number a part of a run, from 1. A call_leave has the number if its call's
  // stack is that part's from now on, and a call_enter if it has that part's stack.
  static constexpr unsigned kPartShift = 32;
  // A function that has made a tail call is open until a function_leave at its frame has this subject.
  static constexpr uint64_t kTailCallsReturned = 1;

  uint64_t time;
  uint64_t kind_and_subject;
  uint64_t detail;

  static constexpr uint64_t pack(RecordKind kind, uint64_t subject) {
    return uint64_t{static_cast<uint8_t>(kind)} << kKindShift | subject;
  }
  static constexpr uint64_t stream_scope(uint32_t stream) { return stream; }
  static constexpr uint64_t context_scope(uint32_t context) { return uint64_t{1} << 32U | context; }

  // `activation` is not 0, and is shared by a call and the functions that were inlined into it.
  static constexpr uint64_t named(uint64_t function, uint8_t activation) {
    return function << 8U | activation;
  }

  uint64_t function() const { return subject() >> 8U; }
  uint8_t activation() const { return static_cast<uint8_t>(kind_and_subject); }
  RecordKind kind() const { return static_cast<RecordKind>(kind_and_subject >> kKindShift); }
  uint64_t subject() const { return kind_and_subject & ((uint64_t{1} << kKindShift) - 1); }
  uint32_t call() const { return subject() & ((1U << kCallStackShift) - 1); }
  CallOutcome outcome() const { return static_cast<CallOutcome>(subject()); }
  uint32_t part_of_run() const { return detail >> kPartShift; }
  uint32_t call_stack() const { return subject() >> kCallStackShift; }
};
static_assert(sizeof(Record) == 24);

struct Process {
  uint64_t pid = 0;
  std::string host;
  std::string executable;
  std::vector<std::string> arguments;
  uint64_t realtime_ns = 0;
  // It began inside calls that its parent had entered.
  bool is_forked = false;
};

// The process's clock beside the host's monotonic one.
struct ClockSample {
  uint64_t ticks = 0;
  uint64_t nanoseconds = 0;
};

struct Thread {
  uint32_t index = 0;
  uint64_t tid = 0;
  // Frames outside these lie on another stack. The bottom is 0 if it is not known.
  uint64_t stack_top = 0;
  uint64_t stack_bottom = 0;
  // The number of the pthread_create that made it, or 0.
  uint64_t sequence = 0;
};

// That thread has had frames outside its own stack.
struct FiberUse {
  uint32_t thread = 0;
};

struct Module {
  std::string path;
  std::string build_id;
  uint64_t load_bias = 0;
  uint64_t begin = 0;
  uint64_t end = 0;
  // When it took the addresses of an earlier module, or 0.
  uint64_t ticks = 0;
  // Where the file may be found as it was loaded: a name in the run's folder of modules, or a whole path.
  std::string copy{};
};

// A function of a library that a source watches.
struct CallName {
  uint32_t id = 0;
  std::string name;
  bool is_driver = false;
  bool issues_work = false;
  events::Paradigm paradigm = events::Paradigm::cuda;
  events::RegionRole role = events::RegionRole::function;
  // Of a construct of OpenMP or OpenACC: where its call returned to at that time, or where its body began.
  uint64_t address = 0;
  uint64_t ticks = 0;
  bool is_body = false;
};

// An attribute that is not among the standard ones.
struct AttributeName {
  static constexpr uint32_t kFirstId = 1024;

  uint32_t id = 0;
  events::Attribute attribute;
};

// Return addresses, innermost first. Ids start at 1.
struct CallStack {
  uint32_t id = 0;
  std::vector<uint64_t> addresses;
};

struct KernelName {
  uint32_t id = 0;
  std::string mangled;
};

// The host function that nvcc writes in a kernel's place.
struct KernelStub {
  uint64_t address = 0;
  uint64_t ticks = 0;
};

// Something that was not recorded. Counts of one description add up; 0 means "not countable".
struct Loss {
  std::string description;
  uint64_t count = 0;
  // The runtime has printed it.
  bool was_told = false;
};

// Begins the description of the Loss of all that the file did not take. A profile does not have that gap.
inline constexpr const char* kEarlyEnd = "the trace ends early: ";

// Like a Loss, of something that leaves no gap.
struct Note {
  std::string text;
  uint64_t count = 0;
  bool was_told = false;
};

// Kernels ran one at a time from here on, or no longer do.
struct Serialisation {
  uint64_t ticks = 0;
  bool active = false;
};

struct Exit {
  uint64_t ticks = 0;
  uint32_t status = 0;
  // The recording ended in MPI_Finalize or in exec and the process went on, or it ended unseen.
  bool has_no_status = false;
  bool is_exec = false;
};

struct Pause {
  uint64_t ticks = 0;
  bool begins = false;
  // The user did not ask for it, and a Note tells of it.
  bool is_unasked = false;
};

enum class LabelKind : uint8_t {
  region = 0,
  phase = 1,
  nvtx = 2,
  counter = 3,
  tool = 4,
  text = 5,
  kokkos_region = 6,
  kokkos_kernel = 7,
  kokkos_call = 8
};

// A name that the program gave.
struct Label {
  uint32_t id = 0;
  LabelKind kind = LabelKind::region;
  std::string domain;
  std::string name;
};

// Of an NVTX range that need not nest.
struct RangeEdge {
  uint64_t ticks = 0;
  uint64_t range = 0;
  bool begins = false;
  uint32_t label = 0;
};

struct Metadata {
  std::string name;
  std::string value;
};

struct LocationName {
  bool is_stream = false;
  // The stream's id or the thread's tid.
  uint64_t id = 0;
  std::string name;
};

struct CpuEvent {
  std::string name;
};

// The function at this address is no longer recorded.
struct Throttled {
  uint64_t address = 0;
  uint64_t ticks = 0;
};

// In MPI_COMM_WORLD.
struct Rank {
  uint32_t rank = 0;
  uint32_t size = 0;
};

// Where the process's profile belongs. The latest holds.
struct RunFolder {
  std::string path;
};

// A follower saves its profile now, and then answers with a byte.
struct SaveRequest {};

// The spooler saw the process go without an exit, and has written all that it had recorded.
struct Death {};
// Another process of the same program had asked for that, as a pool does of its workers.
struct Dismissal {};

// The process's stacks are sampled. The latest holds.
struct Sampling {
  uint64_t period_nanoseconds = 0;
  std::string clock;
};

// A function or module of Python's. Each of its lines holds for the instructions before that line's end.
struct PythonCode {
  uint32_t id = 0;
  std::string name;
  std::string file;
  uint32_t first_line = 0;
  std::vector<uint32_t> ends{};
  std::vector<uint32_t> lines{};
};

// A packet's place in this list is its stored type, so only add at the end.
using Packet = std::variant<Process, ClockSample, Thread, Module, CallName, CallStack, KernelName, KernelStub,
                            Loss, Note, Serialisation, Exit, events::Gpu, events::GpuContext, events::GpuWork,
                            events::MemoryChange, Pause, Label, RangeEdge, Metadata, LocationName, CpuEvent,
                            Throttled, Rank, RunFolder, Communicator, ClockOffset, RankProgress,
                            events::GpuMetric, events::KernelCounts, events::TrackSample, events::LineCounts,
                            SaveRequest, events::ThreadBlocks, Death, AttributeName, Sampling, PythonCode,
                            Window, RankGroup, Dismissal, FiberUse>;

}  // namespace gpuprof::spool
