// The definitions that a process's events name by number. Each process numbers its own.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "events/definitions.hpp"
#include "events/messages.hpp"

namespace gpuprof::events {

// Numbers distinct items from 0 up. Any thread may add.
template <class Item>
class Table {
 public:
  uint32_t id_of(const Item& item) {
    const std::lock_guard lock(*mutex_);
    const auto [entry, is_new] = ids_.try_emplace(item, items_.size());
    if (is_new) items_.push_back(&entry->first);
    return entry->second;
  }

  // Returns the id here of each of its items.
  std::vector<uint64_t> absorb(const Table& other) {
    std::vector<uint64_t> ids(other.size());
    for (uint32_t id = 0; id < other.size(); ++id) ids[id] = id_of(other[id]);
    return ids;
  }

  // Unlike the next two, it may be called while others add.
  Item copy_of(uint32_t id) const {
    const std::lock_guard lock(*mutex_);
    return *items_.at(id);
  }
  uint32_t size() const { return items_.size(); }
  const Item& operator[](uint32_t id) const { return *items_.at(id); }

 private:
  std::unique_ptr<std::mutex> mutex_ = std::make_unique<std::mutex>();
  std::map<Item, uint32_t> ids_;
  std::vector<const Item*> items_;
};

// One of MPI's as in spool::Communicator, or else that of the threads of the process whose rank is `key`.
struct CommunicatorDefinition {
  static constexpr uint64_t kSelfKey = 2;

  bool is_of_threads = false;
  uint64_t key = 0;
  uint64_t parent_key = 0;
  std::string name{};
  RankRuns group{};
  RankRuns other_group{};
  // Not 0 if it has only the threads of a team of OpenMP.
  uint64_t team = 0;

  // Its members may have given it different names, of which the first holds.
  bool operator<(const CommunicatorDefinition& other) const {
    return std::tie(is_of_threads, key, team) < std::tie(other.is_of_threads, other.key, other.team);
  }
};

// One of MPI's as in spool::Window, or else that of the copies of the process whose rank is `key`.
struct WindowDefinition {
  bool is_of_copies = false;
  uint64_t key = 0;
  uint64_t communicator_key = 0;
  std::string name{};

  bool operator<(const WindowDefinition& other) const {
    return std::pair(is_of_copies, key) < std::pair(other.is_of_copies, other.key);
  }
};

// A file has one for each interface through which it is used.
struct FileHandle {
  std::string path;
  bool is_of_mpi = false;

  auto operator<=>(const FileHandle&) const = default;
};

struct Tables {
  Tables() {
    strings.id_of("");
    for (const Attribute& attribute : standard_attributes()) attributes.id_of(attribute);
  }

  Table<std::string> strings;
  Table<Attribute> attributes;
  Table<Region> regions;
  Table<SourceLine> source_lines;
  Table<Metric> metrics;
  Table<CommunicatorDefinition> communicators;
  Table<WindowDefinition> windows;
  // Those that one-sided calls name.
  Table<RankRuns> rank_groups;
  Table<FileHandle> files;
  // It is known only at the end, and so is not part of a region's definition.
  std::vector<RegionId> throttled;
};

}  // namespace gpuprof::events
