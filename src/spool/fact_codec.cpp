#include "spool/fact_codec.hpp"

#include <array>
#include <bit>
#include <concepts>
#include <type_traits>

#include "spool/varint.hpp"

namespace gpuprof::spool {
namespace {

using Bytes = std::vector<std::byte>;
using Input = std::span<const std::byte>;

// The stored order of each fact's fields. Only add at the end.
auto fields(Process& f) { return std::tie(f.pid, f.host, f.executable, f.arguments, f.realtime_ns); }
auto fields(ClockSample& f) { return std::tie(f.ticks, f.nanoseconds); }
auto fields(Thread& f) { return std::tie(f.index, f.tid, f.stack_top); }
auto fields(Module& f) { return std::tie(f.path, f.build_id, f.load_bias, f.begin, f.end, f.ticks); }
auto fields(CallName& f) { return std::tie(f.id, f.name, f.is_driver, f.issues_work, f.is_mpi, f.mpi_role); }
auto fields(CallStack& f) { return std::tie(f.id, f.addresses); }
auto fields(KernelName& f) { return std::tie(f.id, f.mangled); }
auto fields(KernelStub& f) { return std::tie(f.address, f.ticks); }
auto fields(Loss& f) { return std::tie(f.description, f.count, f.was_told); }
auto fields(Note& f) { return std::tie(f.text, f.count, f.was_told); }
auto fields(Pause& f) { return std::tie(f.ticks, f.begins); }
auto fields(Label& f) { return std::tie(f.id, f.kind, f.domain, f.name); }
auto fields(RangeEdge& f) { return std::tie(f.ticks, f.range, f.begins, f.label); }
auto fields(Metadata& f) { return std::tie(f.name, f.value); }
auto fields(LocationName& f) { return std::tie(f.is_stream, f.id, f.name); }
auto fields(CpuEvent& f) { return std::tie(f.name); }
auto fields(Throttled& f) { return std::tie(f.address, f.ticks); }
auto fields(Rank& f) { return std::tie(f.rank, f.size); }
auto fields(SaveRequest& /*unused*/) { return std::tie(); }
auto fields(RunFolder& f) { return std::tie(f.path); }
auto fields(Communicator& f) {
  return std::tie(f.index, f.key, f.parent_key, f.name, f.group, f.other_group);
}
auto fields(ClockOffset& f) { return std::tie(f.ticks, f.nanoseconds, f.offset, f.error); }
auto fields(RankProgress& f) { return std::tie(f.stage); }
auto fields(events::MemoryChange& f) { return std::tie(f.ticks, f.device, f.context, f.bytes, f.is_release); }
auto fields(Serialisation& f) { return std::tie(f.ticks, f.active); }
auto fields(Exit& f) { return std::tie(f.ticks, f.status, f.has_no_status); }
auto fields(events::Gpu& f) {
  return std::tie(f.ordinal, f.number, f.name, f.uuid, f.pci_domain, f.pci_bus, f.pci_device);
}
auto fields(events::GpuMetric& f) {
  return std::tie(f.id, f.name, f.description, f.unit, f.is_additive, f.gathering);
}
auto fields(events::KernelCounts& f) {
  return std::tie(f.correlation, f.is_graph, f.nanoseconds, f.counts.metrics, f.counts.values);
}
auto fields(events::TrackSample& f) {
  return std::tie(f.ticks, f.device, f.readings.metrics, f.readings.values);
}
auto fields(events::LineCounts& f) {
  return std::tie(f.kernel, f.file, f.line, f.counts.metrics, f.counts.values);
}
auto fields(events::ThreadBlocks& f) {
  return std::tie(f.device, f.correlation, f.kernel, f.blocks_in_launch, f.first_ticks, f.indexes,
                  f.multiprocessors, f.starts, f.ends);
}
auto fields(events::GpuContext& f) { return std::tie(f.id, f.device, f.null_stream); }
auto fields(events::GpuWork& f) {
  return std::tie(f.kind, f.copy_kind, f.device, f.context, f.stream, f.correlation, f.start, f.end, f.bytes,
                  f.peer_context, f.name, f.grid.x, f.grid.y, f.grid.z, f.block.x, f.block.y, f.block.z,
                  f.static_shared_bytes, f.dynamic_shared_bytes, f.registers, f.was_serialised,
                  f.is_pageable);
}

template <class T>
concept Number = std::integral<T> || std::is_enum_v<T>;

void put(Bytes& out, Number auto value) {
  std::array<std::byte, kMaxVarintBytes> digits{};
  std::byte* end = put_varint(digits.data(), static_cast<uint64_t>(value));
  for (const std::byte* digit = digits.data(); digit != end; ++digit) out.push_back(*digit);
}

// With its bytes reversed, a round number is short.
void put(Bytes& out, double value) { put(out, __builtin_bswap64(std::bit_cast<uint64_t>(value))); }

void put(Bytes& out, const std::string& text) {
  put(out, text.size());
  const Input bytes = std::as_bytes(std::span(text));
  out.insert(out.end(), bytes.begin(), bytes.end());
}

template <class T>
void put(Bytes& out, const std::vector<T>& items) {
  put(out, items.size());
  for (const T& item : items) put(out, item);
}

size_t take_length(Input& in) {
  const uint64_t length = take_varint(in);
  if (length > in.size()) throw Damaged("a length runs past the end of its block");
  return length;
}

Input take_sized(Input& in) {
  const size_t length = take_length(in);
  const Input taken = in.first(length);
  in = in.subspan(length);
  return taken;
}

template <Number T>
void take(Input& in, T& value) {
  value = static_cast<T>(take_varint(in));
}

void take(Input& in, double& value) { value = std::bit_cast<double>(__builtin_bswap64(take_varint(in))); }

void take(Input& in, std::string& text) {
  const Input bytes = take_sized(in);
  text.assign(reinterpret_cast<const char*>(bytes.data()), bytes.size());
}

template <class T>
void take(Input& in, std::vector<T>& items) {
  items.resize(take_length(in));
  for (T& item : items) take(in, item);
}

template <size_t kType = 0>
void decode_fact(uint64_t type, Input in, const std::function<void(Fact&&)>& receive) {
  if constexpr (kType < std::variant_size_v<Fact>) {
    if (type != kType) return decode_fact<kType + 1>(type, in, receive);
    std::variant_alternative_t<kType, Fact> fact;
    std::apply([&](auto&... field) { ((in.empty() ? void() : take(in, field)), ...); }, fields(fact));
    receive(std::move(fact));
  }
}

}  // namespace

void encode_fact(Fact fact, Bytes& out) {
  put(out, fact.index());
  const auto body = static_cast<ptrdiff_t>(out.size());
  std::visit([&](auto& typed) { std::apply([&](auto&... field) { (put(out, field), ...); }, fields(typed)); },
             fact);
  std::array<std::byte, kMaxVarintBytes> length{};
  std::byte* end = put_varint(length.data(), out.size() - body);
  out.insert(out.begin() + body, length.data(), end);
}

void decode_facts(Input payload, const std::function<void(Fact&&)>& receive) {
  while (!payload.empty()) {
    const uint64_t type = take_varint(payload);
    decode_fact(type, take_sized(payload), receive);
  }
}

}  // namespace gpuprof::spool
