// The definitions that events name by number. Each process numbers its own, and the archive maps them.
#pragma once

#include <otf2/otf2.h>

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "events/definitions.hpp"
#include "spool/mpi_records.hpp"

namespace gpuprof::trace {

// Numbers distinct items from 0 up. Any thread may add; read once all have finished.
template <class Item>
class Table {
 public:
  uint32_t id_of(const Item& item) {
    const std::lock_guard lock(*mutex_);
    const auto [entry, is_new] = ids_.try_emplace(item, items_.size());
    if (is_new) items_.push_back(&entry->first);
    return entry->second;
  }

  uint32_t size() const { return items_.size(); }
  const Item& operator[](uint32_t id) const { return *items_.at(id); }

 private:
  std::unique_ptr<std::mutex> mutex_ = std::make_unique<std::mutex>();
  std::map<Item, uint32_t> ids_;
  std::vector<const Item*> items_;
};

struct RegionDefinition {
  std::string name;
  std::string mangled_name;
  OTF2_RegionRole role = OTF2_REGION_ROLE_FUNCTION;
  OTF2_Paradigm paradigm = OTF2_PARADIGM_COMPILER;
  events::SourceLine source{};
  uint32_t last_line = 0;
  OTF2_RegionFlag flags = OTF2_REGION_FLAG_NONE;
  // The group of regions that it is in, or "".
  std::string group{};
  auto operator<=>(const RegionDefinition&) const = default;
};

struct MetricMemberDefinition {
  std::string name;
  std::string description;
  std::string unit;
  OTF2_MetricType type = OTF2_METRIC_TYPE_OTHER;
  OTF2_MetricMode mode = OTF2_METRIC_ABSOLUTE_NEXT;
  OTF2_Type value_type = OTF2_TYPE_UINT64;
  auto operator<=>(const MetricMemberDefinition&) const = default;
};

struct MetricDefinition {
  std::vector<MetricMemberDefinition> members;
  OTF2_MetricOccurrence occurrence = OTF2_METRIC_ASYNCHRONOUS;
  OTF2_RecorderKind recorder_kind = OTF2_RECORDER_KIND_ABSTRACT;
  bool operator==(const MetricDefinition&) const = default;
  std::strong_ordering operator<=>(const MetricDefinition&) const = default;
};

// One of MPI's as in spool::Communicator, or else that of the threads of the process whose rank is `key`.
struct CommunicatorDefinition {
  bool is_of_threads = false;
  uint64_t key = 0;
  uint64_t parent_key = 0;
  std::string name{};
  spool::RankRuns group{};
  spool::RankRuns other_group{};

  // Its members may have given it different names, of which the first holds.
  bool operator<(const CommunicatorDefinition& other) const {
    return std::pair(is_of_threads, key) < std::pair(other.is_of_threads, other.key);
  }
};

// For each kind of definition, the archive's id of each of a process's ids.
using Mappings = std::map<OTF2_MappingType, std::vector<uint64_t>>;

struct Tables {
  Tables() { strings.id_of(""); }

  Mappings absorb(const Tables& other);

  Table<std::string> strings;
  Table<RegionDefinition> regions;
  Table<events::SourceLine> source_lines;
  Table<MetricDefinition> metrics;
  Table<CommunicatorDefinition> communicators;
  // The ranks of the processes that have a window for their copies.
  Table<uint32_t> windows;
};

}  // namespace gpuprof::trace
