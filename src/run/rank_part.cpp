#include "run/rank_part.hpp"

#include <fcntl.h>

#include <array>
#include <tuple>

#include "config.h"
#include "decode/whole_spool.hpp"
#include "otf2/names.hpp"
#include "otf2/write/archive.hpp"
#include "spool/packet_codec.hpp"
#include "spool/varint.hpp"

namespace gpuprof::run {
namespace {

namespace fs = std::filesystem;

using Bytes = std::vector<std::byte>;
using Input = std::span<const std::byte>;

struct Part {
  events::ProcessLayout layout;
  events::Tables tables;
  decode::Remarks remarks;
};

// Each names all the members of its type, so that one which is added later cannot be forgotten here.
#define GPUPROF_MEMBERS(Type, ...)                         \
  template <class Self>                                    \
  requires std::is_same_v<std::remove_const_t<Self>, Type> \
  auto members(Self& self) {                               \
    auto& [__VA_ARGS__] = self;                            \
    return std::tie(__VA_ARGS__);                          \
  }
GPUPROF_MEMBERS(Part, layout, tables, remarks)
GPUPROF_MEMBERS(decode::Remarks, gaps, notes)
GPUPROF_MEMBERS(decode::Remark, text, is_known_to_user)
GPUPROF_MEMBERS(events::ClockCorrection, time, offset, error)
GPUPROF_MEMBERS(events::Tables, strings, attributes, regions, source_lines, metrics, communicators, windows,
                rank_groups, files, throttled)
GPUPROF_MEMBERS(events::Attribute, name, description, type, use)
GPUPROF_MEMBERS(events::Region, name, mangled_name, kind, source, last_line, is_throttled, paradigm, role,
                group)
GPUPROF_MEMBERS(events::SourceLine, file, line)
GPUPROF_MEMBERS(events::Metric, parts, from_plugin, is_per_region, recorder)
GPUPROF_MEMBERS(events::MetricMember, name, accumulates, description, unit, span, is_integer)
GPUPROF_MEMBERS(events::CommunicatorDefinition, is_of_threads, key, parent_key, name, group, other_group,
                team)
GPUPROF_MEMBERS(events::WindowDefinition, is_of_copies, key, communicator_key, name)
GPUPROF_MEMBERS(events::FileHandle, path, is_of_mpi)
GPUPROF_MEMBERS(events::TeamMember, number, location)
GPUPROF_MEMBERS(events::ProcessLayout, rank, mpi_rank, name, host, metadata, realtime_offset, gpus,
                gpu_of_context, locations, window_members, teams, corrections)
GPUPROF_MEMBERS(events::LocationLayout, id, name, kind, context, is_null_stream, event_count, times)
GPUPROF_MEMBERS(events::TimeSpan, first, last)
#undef GPUPROF_MEMBERS

template <class T>
concept Number = std::is_integral_v<T> || std::is_enum_v<T>;
template <class T>
concept HasMembers = requires(T& value) {
  members(value);
};

template <class T>
concept List = requires(T& items) {
  items.emplace_back();
};

struct Packer {
  std::string out;

  void put(Number auto value) {
    std::array<std::byte, spool::kMaxVarintBytes> digits{};
    const std::byte* end = spool::put_varint(digits.data(), static_cast<uint64_t>(value));
    out.append(reinterpret_cast<const char*>(digits.data()), end - digits.data());
  }
  void put(const std::string& text) {
    put(text.size());
    out += text;
  }
  void put(const events::Gpu& gpu) {
    Bytes packet;
    spool::encode_packet(gpu, packet);
    put(std::string(reinterpret_cast<const char*>(packet.data()), packet.size()));
  }
  void put(const HasMembers auto& record) {
    std::apply([&](const auto&... member) { (this->put(member), ...); }, members(record));
  }
  template <class T>
  void put(const std::optional<T>& value) {
    put(value.has_value());
    if (value) put(*value);
  }
  void put(const List auto& items) {
    put(items.size());
    for (const auto& item : items) put(item);
  }
  template <class T>
  void put(const events::Table<T>& table) {
    put(table.size());
    for (uint32_t id = 0; id < table.size(); ++id) put(table[id]);
  }
  template <class Key, class T>
  void put(const std::map<Key, T>& entries) {
    put(entries.size());
    for (const auto& [key, value] : entries) put(key), put(value);
  }
};

struct Unpacker {
  Input in;

  template <class T>
  T next() {
    T value{};
    take(value);
    return value;
  }
  size_t length() {
    const uint64_t value = spool::take_varint(in);
    if (value > in.size()) throw spool::Damaged("a part is cut short");
    return value;
  }

  template <Number T>
  void take(T& value) {
    value = static_cast<T>(spool::take_varint(in));
  }
  void take(std::string& text) {
    const size_t size = length();
    text.assign(reinterpret_cast<const char*>(in.data()), size);
    in = in.subspan(size);
  }
  void take(events::Gpu& gpu) {
    const auto packet = next<std::string>();
    spool::decode_packets(std::as_bytes(std::span(packet)),
                          [&](spool::Packet&& decoded) { gpu = std::get<events::Gpu>(decoded); });
  }
  void take(HasMembers auto& record) {
    std::apply([&](auto&... member) { (this->take(member), ...); }, members(record));
  }
  template <class T>
  void take(std::optional<T>& value) {
    if (next<bool>()) value = next<T>();
  }
  void take(List auto& items) {
    items.resize(length());
    for (auto& item : items) take(item);
  }
  template <class T>
  void take(events::Table<T>& table) {
    for (size_t left = length(); left > 0; --left) table.id_of(next<T>());
  }
  template <class Key, class T>
  void take(std::map<Key, T>& entries) {
    for (size_t left = length(); left > 0; --left) take(entries[next<Key>()]);
  }
};

fs::path file_of_definitions(const fs::path& parts, uint32_t rank) { return parts / std::to_string(rank); }

uint64_t checksum_of(std::string_view packed, const fs::path& spool) {
  return hash_of(std::as_bytes(std::span(packed)),
                 hash_of(PACKAGE_STRING) + spool::kFormatVersion + fs::file_size(spool));
}

std::optional<Part> unpack(const fs::path& parts, const fs::path& spool, uint32_t rank) {
  const std::string contents = contents_or_empty(file_of_definitions(parts, rank));
  uint64_t checksum = 0;
  if (contents.copy(reinterpret_cast<char*>(&checksum), sizeof checksum) != sizeof checksum) return {};
  const std::string_view packed = std::string_view(contents).substr(sizeof checksum);
  if (checksum != checksum_of(packed, spool)) return {};
  auto part = Unpacker{std::as_bytes(std::span(packed))}.next<Part>();
  const auto has_events = [&](const events::LocationLayout& location) {
    return fs::exists(file_of_events(parts, location));
  };
  return std::ranges::all_of(part.layout.locations, has_events) ? std::optional(std::move(part))
                                                                : std::nullopt;
}

}  // namespace

fs::path file_of_events(const fs::path& folder, const events::LocationLayout& location) {
  return folder / otf2::kArchiveName / (std::to_string(location.id) + ".evt");
}

void write_part(const fs::path& parts, const fs::path& spool, uint32_t rank) {
  spool::Reader reader(spool);
  fs::create_directories(parts / otf2::kArchiveName);
  otf2::Archive archive(parts, otf2::Archive::Role::part);
  otf2::Archive::Process process(archive, rank);
  decode::Remarks remarks = decode::decode_whole_spool(reader, process, parts);
  archive.close();
  Packer packer;
  packer.put(Part{std::move(process.layout), std::move(process.tables), std::move(remarks)});
  const File file(file_of_definitions(parts, rank), O_WRONLY | O_CREAT | O_TRUNC);
  file.append(object_bytes(checksum_of(packer.out, spool)));
  file.append(std::as_bytes(std::span(packer.out)));
}

bool has_part(const fs::path& parts, const fs::path& spool, uint32_t rank) {
  return unpack(parts, spool, rank).has_value();
}

std::optional<decode::Remarks> read_part(const fs::path& parts, const fs::path& spool, uint32_t rank,
                                         events::ProcessSink& process) {
  std::optional<Part> part = unpack(parts, spool, rank);
  if (!part) return {};
  process.layout = std::move(part->layout);
  process.tables = std::move(part->tables);
  return std::move(part->remarks);
}

}  // namespace gpuprof::run
