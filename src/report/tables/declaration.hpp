// The tables of `gpuprof report`. Each declares itself, beside the function that makes it.
#pragma once

#include "analysis/ranks.hpp"
#include "report/tables/table.hpp"

namespace gpuprof::report {

// What they are made from. Tables refer to it, and it to the profile.
class RunTotals {
 public:
  explicit RunTotals(const profile::Profile& its_profile);

  const profile::Profile& profile;
  const std::vector<analysis::PathTotal> paths;
  const profile::Measures outside;
  const analysis::Flattener flattener;
  // The time outside every region is among them, with an index that only region() and label() know.
  const std::vector<analysis::RegionTotal> regions;
  const std::vector<analysis::ProcessTotal> processes;

  // These two also take the index of an empty item, for which the profile may have nothing.
  const events::Region& region(uint32_t index) const;
  const events::Region& region_of(profile::PathId path) const;

  bool is_outside(const analysis::RegionTotal& total) const { return total.region == profile.regions.size(); }

  double seconds(auto ticks) const { return profile.seconds(ticks); }
  Cell mean_seconds(auto ticks, uint64_t calls) const { return cell_of(ratio(seconds(ticks), calls)); }
  Label label(uint32_t index, bool marks_gpu = false) const;
  // Adds the path, and names the row after its last region, with the callers as the context.
  void name_path(Row& row, const char* heading, profile::PathId id) const;
  std::string path_name(profile::PathId path) const;
  Row& add_process(Row& row, uint64_t index) const {
    return row.add("process", index).show({"rank", "Rank"}, cell_of(item_at(profile.processes, index).rank));
  }

 private:
  // By region, the few that are likely to meet in one table.
  const std::vector<std::vector<profile::PathId>> longest_paths_;
};

std::string place_text(const events::SourceLine& source);

// Which reports have a table without being asked for it by --table.
enum Shown : uint8_t { kOnRequest = 0, kInText = 1, kInJson = 2, kInBoth = 3 };

struct Declaration {
  // Reports have their tables in this order.
  int place;
  const char* name;
  Shown shown;
  // The part of the page that has it, if any.
  const char* part;
  Table (*make)(const RunTotals& run);

  Table table(const RunTotals& run) const { return make(run).named(name); }
};

// A constant of this type adds them as the program starts.
struct Declared {
  Declared(std::initializer_list<Declaration> tables) noexcept;
};

std::span<const Declaration> declarations();
Table table_named(std::string_view name, const RunTotals& run);

}  // namespace gpuprof::report
