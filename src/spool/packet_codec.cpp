#include "spool/packet_codec.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <concepts>
#include <cstring>
#include <type_traits>

#include "spool/varint.hpp"

namespace gpuprof::spool {
namespace {

using Bytes = std::vector<std::byte>;
using Input = std::span<const std::byte>;

// The stored order of each packet's fields. Only add at the end.
auto fields(Process& f) {
  return std::tie(f.pid, f.host, f.executable, f.arguments, f.realtime_ns, f.is_forked);
}
auto fields(ClockSample& f) { return std::tie(f.ticks, f.nanoseconds); }
auto fields(Thread& f) { return std::tie(f.index, f.tid, f.stack_top, f.stack_bottom, f.sequence); }
auto fields(Module& f) { return std::tie(f.path, f.build_id, f.load_bias, f.begin, f.end, f.ticks, f.copy); }
auto fields(CallName& f) {
  return std::tie(f.id, f.name, f.is_driver, f.issues_work, f.paradigm, f.role, f.address, f.ticks,
                  f.is_body);
}
auto fields(AttributeName& f) {
  return std::tie(f.id, f.attribute.name, f.attribute.description, f.attribute.type, f.attribute.use);
}
auto fields(CallStack& f) { return std::tie(f.id, f.addresses); }
auto fields(Sampling& f) { return std::tie(f.period_nanoseconds, f.clock); }
auto fields(PythonCode& f) { return std::tie(f.id, f.name, f.file, f.first_line, f.ends, f.lines); }
auto fields(KernelName& f) { return std::tie(f.id, f.mangled); }
auto fields(KernelStub& f) { return std::tie(f.address, f.ticks); }
auto fields(Loss& f) { return std::tie(f.description, f.count, f.was_told); }
auto fields(Note& f) { return std::tie(f.text, f.count, f.was_told); }
auto fields(Pause& f) { return std::tie(f.ticks, f.begins, f.is_unasked); }
auto fields(Label& f) { return std::tie(f.id, f.kind, f.domain, f.name); }
auto fields(RangeEdge& f) { return std::tie(f.ticks, f.range, f.begins, f.label); }
auto fields(Metadata& f) { return std::tie(f.name, f.value); }
auto fields(LocationName& f) { return std::tie(f.is_stream, f.id, f.name); }
auto fields(CpuEvent& f) { return std::tie(f.name); }
auto fields(Throttled& f) { return std::tie(f.address, f.ticks); }
auto fields(Rank& f) { return std::tie(f.rank, f.size); }
auto fields(SaveRequest& /*unused*/) { return std::tie(); }
auto fields(Death& /*unused*/) { return std::tie(); }
auto fields(Dismissal& /*unused*/) { return std::tie(); }
auto fields(FiberUse& f) { return std::tie(f.thread); }
auto fields(RunFolder& f) { return std::tie(f.path); }
auto fields(Communicator& f) {
  return std::tie(f.index, f.key, f.parent_key, f.name, f.group, f.other_group);
}
auto fields(Window& f) { return std::tie(f.index, f.key, f.communicator, f.name); }
auto fields(RankGroup& f) { return std::tie(f.index, f.ranks); }
auto fields(ClockOffset& f) { return std::tie(f.ticks, f.nanoseconds, f.offset, f.error); }
auto fields(RankProgress& f) { return std::tie(f.stage); }
auto fields(events::MemoryChange& f) { return std::tie(f.ticks, f.device, f.context, f.bytes, f.is_release); }
auto fields(Serialisation& f) { return std::tie(f.ticks, f.active); }
auto fields(Exit& f) { return std::tie(f.ticks, f.status, f.has_no_status, f.is_exec); }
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
  return std::tie(f.kernel, f.file, f.line, f.counts.metrics, f.counts.values, f.instruction.architecture,
                  f.instruction.offset, f.instruction.low, f.instruction.high, f.routine);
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

constexpr size_t most_bytes(Number auto /*value*/) { return kMaxVarintBytes; }
constexpr size_t most_bytes(double /*value*/) { return kMaxVarintBytes; }
size_t most_bytes(const std::string& text) { return kMaxVarintBytes + text.size(); }

template <class T>
size_t most_bytes(const std::vector<T>& items) {
  size_t bytes = kMaxVarintBytes;
  for (const T& item : items) bytes += most_bytes(item);
  return bytes;
}

// Each returns the end of what it wrote.
std::byte* put(std::byte* out, Number auto value) { return put_varint(out, static_cast<uint64_t>(value)); }

// With its bytes reversed, a round number is short.
std::byte* put(std::byte* out, double value) {
  return put(out, __builtin_bswap64(std::bit_cast<uint64_t>(value)));
}

std::byte* put(std::byte* out, const std::string& text) {
  return std::ranges::copy(std::as_bytes(std::span(text)), put(out, text.size())).out;
}

template <class T>
std::byte* put(std::byte* out, const std::vector<T>& items) {
  out = put(out, items.size());
  for (const T& item : items) out = put(out, item);
  return out;
}

// The body is written where a length of one byte would leave it, and seldom has to move.
void put_packet(Bytes& out, size_t type, const auto&... field) {
  const size_t start = out.size();
  out.resize(start + 2 * kMaxVarintBytes + (most_bytes(field) + ... + 0));
  std::byte* const head = put(&out[start], type);
  std::byte* end = head + 1;
  ((end = put(end, field)), ...);
  const size_t body_bytes = end - (head + 1);
  std::array<std::byte, kMaxVarintBytes> length{};
  const size_t length_bytes = put(length.data(), body_bytes) - length.data();
  if (length_bytes > 1) std::memmove(head + length_bytes, head + 1, body_bytes);
  put(head, body_bytes);
  out.resize(head + length_bytes + body_bytes - out.data());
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
void decode_packet(uint64_t type, Input in, const std::function<void(Packet&&)>& receive) {
  if constexpr (kType < std::variant_size_v<Packet>) {
    if (type != kType) return decode_packet<kType + 1>(type, in, receive);
    std::variant_alternative_t<kType, Packet> packet;
    std::apply([&](auto&... field) { ((in.empty() ? void() : take(in, field)), ...); }, fields(packet));
    receive(std::move(packet));
  }
}

}  // namespace

void encode_packet(Packet packet, Bytes& out) {
  const auto put_fields = [&](const auto&... field) { put_packet(out, packet.index(), field...); };
  std::visit([&](auto& typed) { std::apply(put_fields, fields(typed)); }, packet);
}

void decode_packets(Input payload, const std::function<void(Packet&&)>& receive) {
  while (!payload.empty()) {
    const uint64_t type = take_varint(payload);
    decode_packet(type, take_sized(payload), receive);
  }
}

}  // namespace gpuprof::spool
