// An attribute says more of an event than its kind does. Each is declared once: here, or by the source that
// records it. Sinks store attributes without knowing them.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace gpuprof::events {

using AttributeId = uint32_t;

// All but a number are ids of definitions. Spools store these two enums.
enum class AttributeType : uint8_t { number, text, source_line, location, region };

enum class AttributeUse : uint8_t {
  plain,
  // Viewers show it as a parameter of the region that is entered.
  parameter,
  // On a Leave. A profile splits the call's measures by such a text, and adds such a number up.
  summed,
};

template <class Text>
struct BasicAttribute {
  Text name;
  Text description{};
  AttributeType type = AttributeType::number;
  AttributeUse use = AttributeUse::plain;
  auto operator<=>(const BasicAttribute&) const = default;
};
using Attribute = BasicAttribute<std::string>;
using AttributeDeclaration = BasicAttribute<std::string_view>;

// Every trace and every spool has these, and their places are their ids. Only add at the end.
inline constexpr auto kStandardAttributes = [] {
  using enum AttributeType;
  using enum AttributeUse;
  return std::to_array<AttributeDeclaration>({
      {"ProcessId", "Process identifier"},
      {"ThreadId", "Thread identifier"},
      {"correlation id", "Shared by a CUDA call and the GPU work that it issued"},
      {"callsite id", "The host call path that issued GPU work", number, parameter},
      {"SOURCE_CODE_LOCATION", "Source code location", source_line},
      {"copy kind", "From where to where memory was copied", text},
      {"waited for", "The correlation id of the last work that a wait covers"},
      {"CUDA_STREAM_REF", "Referenced CUDA stream", location},
      {"kernel", "The kernel whose source line or thread block this is", region},
      {"pageable", "1 if the host's side of a copy is not pinned"},
      {"blocks per grid", "", number, parameter},
      {"threads per block", "", number, parameter},
      {"threads per kernel", "", number, parameter},
      {"static shared memory", "", number, parameter},
      {"dynamic shared memory", "", number, parameter},
      {"total local memory", "", number, parameter},
      {"registers per thread", "", number, parameter},
      {"grid x", "", number, parameter},
      {"grid y", "", number, parameter},
      {"grid z", "", number, parameter},
      {"block x", "", number, parameter},
      {"block y", "", number, parameter},
      {"block z", "", number, parameter},
      {"bytes", "", number, parameter},
      {"faults", "", number, parameter},
      {"calls", "How many calls this visit stands for, if not one"},
      {"whole time",
       "On the last piece of a call that was split, the time of all its pieces; 0 on the others"},
      {"file", "The file that a call used", text, summed},
      {"bytes read", "From the call's file", number, summed},
      {"bytes written", "To the call's file", number, summed},
      {"waiting stream", "The stream that a call made wait for the work of another", location},
      {"bytes moved", "By a copy of Kokkos or an operation of NCCL", number, summed},
      {"communicator", "The NCCL communicator that an operation used", text, summed},
      {"communicator rank", "The caller's rank in that"},
      {"operation id", "Shared by the ranks that take part in one operation of NCCL"},
      {"launch", "The correlation id of the kernel that carries out an operation"},
      {"window", "The MPI window that a call used", text, summed},
      {"bytes put", "Into another rank's part of the window", number, summed},
      {"bytes got", "From another rank's part of the window", number, summed},
      {"bytes at most", "1 if a receive's length is only that of its buffer"},
      {"architecture", "Of an instruction's code, such as 90 for sm_90"},
      {"instruction offset", "In its function"},
      {"instruction low", "The first 64 bits of an instruction"},
      {"instruction high", "The other 64"},
      {"routine", "The library function that an instruction is part of", text},
      {"CPU time", "Of a thread that ends, in nanoseconds"},
      {"times blocked",
       "How often a thread that ends has given up its processor, or the sleeps that were seen in one frame"},
      {"holder", "The identifier of the thread that has the mutex that a thread is blocked on"},
      {"waker", "The identifier of the thread that has ended a wait, or 0 if its time ran out"},
      {"waking time", "From that thread's signal to the end of the wait, in nanoseconds"},
  });
}();

struct AttributeValue {
  AttributeId id;
  uint64_t value;
};

// Names a standard attribute. It does not compile unless there is one of that name and type.
template <AttributeType kType = AttributeType::number>
struct AttributeKey {
  using Value = std::conditional_t<kType == AttributeType::number || kType == AttributeType::location,
                                   uint64_t, uint32_t>;

  consteval explicit AttributeKey(std::string_view name) {
    while (kStandardAttributes.at(id).name != name || kStandardAttributes.at(id).type != kType) ++id;
  }
  constexpr AttributeValue operator()(Value value) const { return {id, value}; }
  constexpr std::string_view name() const { return kStandardAttributes.at(id).name; }

  AttributeId id = 0;
};

inline constexpr AttributeKey<> kProcessId("ProcessId"), kThreadId("ThreadId"),
    kCorrelation("correlation id"), kCallsite("callsite id"), kWaitedFor("waited for"), kPageable("pageable"),
    kBlocksPerGrid("blocks per grid"), kThreadsPerBlock("threads per block"),
    kThreadsPerKernel("threads per kernel"), kStaticSharedMemory("static shared memory"),
    kDynamicSharedMemory("dynamic shared memory"), kLocalMemory("total local memory"),
    kRegistersPerThread("registers per thread"), kGridX("grid x"), kBlockX("block x"), kBytes("bytes"),
    kFaults("faults"), kCalls("calls"), kWholeTime("whole time"), kBytesRead("bytes read"),
    kBytesWritten("bytes written"), kBytesMoved("bytes moved"), kCommunicatorRank("communicator rank"),
    kOperation("operation id"), kLaunch("launch"), kBytesPut("bytes put"), kBytesGot("bytes got"),
    kBytesAtMost("bytes at most"), kCpuTime("CPU time"), kTimesBlocked("times blocked"), kHolder("holder"),
    kWaker("waker"), kWakingTime("waking time");
inline constexpr AttributeKey<AttributeType::text> kCopyKind("copy kind"), kFile("file"),
    kCommunicator("communicator"), kWindow("window");
inline constexpr AttributeKey<AttributeType::source_line> kSourceLine("SOURCE_CODE_LOCATION");
inline constexpr AttributeKey<AttributeType::location> kStream("CUDA_STREAM_REF"),
    kWaitingStream("waiting stream");
inline constexpr AttributeKey<> kArchitecture("architecture"), kInstructionOffset("instruction offset"),
    kInstructionLow("instruction low"), kInstructionHigh("instruction high");
inline constexpr AttributeKey<AttributeType::text> kRoutine("routine");
inline constexpr AttributeKey<AttributeType::region> kKernel("kernel");

// Those of one event.
struct Attributes : std::span<const AttributeValue> {
  using span::span;
  // NOLINTNEXTLINE(google-explicit-constructor): it adds nothing to a span.
  Attributes(span all) : span(all) {}

  template <AttributeType kType>
  auto find(AttributeKey<kType> key) const -> std::optional<typename AttributeKey<kType>::Value> {
    const auto found = std::ranges::find(*this, key.id, &AttributeValue::id);
    if (found == end()) return {};
    return found->value;
  }
};

inline std::vector<Attribute> standard_attributes() {
  std::vector<Attribute> all;
  for (const auto& [name, description, type, use] : kStandardAttributes)
    all.push_back({std::string(name), std::string(description), type, use});
  return all;
}

}  // namespace gpuprof::events
