#include "report/tables/declaration.hpp"

#include "common/source_files.hpp"

namespace gpuprof::report {
namespace {

using profile::kRoot;
using profile::PathId;

std::vector<Declaration>& registry() {
  static std::vector<Declaration> all;
  return all;
}

// From `path` outwards, which is left at what has not been named.
std::vector<std::string_view> names_from(const profile::Profile& profile, PathId& path) {
  std::vector<std::string_view> names;
  for (; path != kRoot && names.size() < kMaxNamedDepth; path = profile.paths[path].parent)
    names.push_back(profile.region_of(path).name);
  return names;
}

// A library may put dozens of sampled frames between the programmer's functions and a region.
std::vector<std::string_view> callers_worth_naming(const profile::Profile& profile, PathId path,
                                                   std::span<const PathId> kept) {
  const auto is_librarys = [&](PathId each) {
    const events::Region& region = profile.region_of(each);
    return is_sampled(region) && (region.source.line == 0 || is_library_file(region.source.file));
  };
  std::vector<std::string_view> names;
  bool has_own = false;
  for (PathId each = path; each != kRoot && names.size() < kMaxNamedDepth;
       each = profile.paths[each].parent) {
    const bool is_own = !is_librarys(each);
    has_own |= is_own && profile.region_of(each).kind == events::RegionKind::function;
    if (is_own || std::ranges::count(kept, each) > 0) {
      names.push_back(profile.region_of(each).name);
    } else if (names.empty() || names.back() != "...") {
      names.emplace_back("...");
    }
  }
  return has_own ? names : names_from(profile, path);
}

// The innermost caller on `path` that `other` lacks, if possible one with source lines.
PathId caller_apart_from(const profile::Profile& profile, PathId path, PathId other) {
  const std::vector<std::string_view> others = names_from(profile, other);
  PathId innermost = kRoot;
  for (size_t depth = 0; path != kRoot && depth < others.size(); path = profile.paths[path].parent, ++depth) {
    const events::Region& region = profile.region_of(path);
    if (std::ranges::count(others, region.name) > 0) continue;
    if (region.source.line != 0) return path;
    if (innermost == kRoot) innermost = path;
  }
  return innermost;
}

std::vector<std::vector<PathId>> longest_paths_by_region(const profile::Profile& profile,
                                                         std::span<const analysis::PathTotal> paths) {
  constexpr size_t kMostPaths = 4;
  std::vector<const analysis::PathTotal*> longest;
  for (const analysis::PathTotal& total : paths) longest.push_back(&total);
  std::ranges::stable_sort(longest, std::greater(),
                           [](const auto* total) { return total->measures.exclusive; });
  std::vector<std::vector<PathId>> by_region(profile.regions.size());
  for (const analysis::PathTotal* total : longest) {
    if (total->path == kRoot) continue;
    std::vector<PathId>& known = by_region[profile.paths[total->path].region];
    if (known.size() < kMostPaths) known.push_back(total->path);
  }
  return by_region;
}

std::vector<analysis::RegionTotal> with_outside(std::vector<analysis::RegionTotal> regions,
                                                const profile::Profile& profile,
                                                const profile::Measures& outside) {
  const auto place = std::ranges::find_if(regions, [&](const analysis::RegionTotal& total) {
    return total.measures.exclusive < outside.exclusive;
  });
  if (outside.exclusive > 0)
    regions.insert(place, {static_cast<uint32_t>(profile.regions.size()), false, outside});
  return regions;
}

}  // namespace

RunTotals::RunTotals(const profile::Profile& its_profile)
    : profile(its_profile),
      paths(analysis::call_tree(profile)),
      outside(analysis::outside_regions(profile)),
      flattener(profile),
      regions(with_outside(flattener.flatten(profile.locations), profile, outside)),
      processes(analysis::process_totals(profile)),
      longest_paths_(longest_paths_by_region(profile, paths)) {}

const events::Region& RunTotals::region(uint32_t index) const {
  return index < profile.regions.size() ? profile.regions[index] : region_of(kRoot);
}

const events::Region& RunTotals::region_of(PathId path) const {
  static const events::Region outside{analysis::kOutsideRegions, "", events::RegionKind::artificial};
  return path == kRoot ? outside : profile.region_of(path);
}

Label RunTotals::label(uint32_t index, bool marks_gpu) const {
  return {.name = region(index).name,
          .before = marks_gpu ? "[GPU] " : "",
          .after = region(index).is_throttled ? " [throttled]" : "",
          .detail = place_text(region(index).source)};
}

void RunTotals::name_path(Row& row, const char* heading, PathId id) const {
  const profile::Path& path = profile.paths[id];
  Label last = id == kRoot ? Label{region_of(id).name} : label(path.region);
  PathId caller = path.parent;
  if (path.launch_line.line != 0) last.detail = place_text(path.launch_line);
  if (path.on_gpu) {
    last.detail = place_text(path.launch_line);
    // Every kernel has the same launch call above it.
    if (caller != kRoot && profile.paths[caller].parent != kRoot &&
        region_of(caller).name.ends_with("LaunchKernel"))
      caller = profile.paths[caller].parent;
  }
  // A construct's name has its function's already.
  if (caller != kRoot && region_of(id).kind == events::RegionKind::construct &&
      region_of(id).name.starts_with(region_of(caller).name + " ["))
    caller = profile.paths[caller].parent;
  std::vector<PathId> kept = {is_blocked(region_of(id)) ? caller : kRoot};
  // Rows must not read the same because the callers in which they differ are a library's.
  if (id != kRoot && std::ranges::count(longest_paths_[path.region], id) > 0) {
    const std::vector<std::string_view> plain = callers_worth_naming(profile, path.parent, {});
    for (const PathId other : longest_paths_[path.region]) {
      if (other != id && std::ranges::count(plain, "...") > 0 &&
          callers_worth_naming(profile, profile.paths[other].parent, {}) == plain)
        kept.push_back(caller_apart_from(profile, id, other));
    }
  }
  last.context = callers_text(callers_worth_naming(profile, caller, kept));
  row.add("path", path_name(id)).name({"name", heading}, std::move(last));
}

std::string RunTotals::path_name(PathId path) const {
  const std::vector<std::string_view> names = names_from(profile, path);
  return path_text(names, path != kRoot);
}

std::string place_text(const events::SourceLine& source) {
  return source.line != 0 ? fmt::format("{}:{}", source.file.substr(source.file.rfind('/') + 1), source.line)
                          : "";
}

Declared::Declared(std::initializer_list<Declaration> tables) noexcept {
  registry().insert(registry().end(), tables);
  std::ranges::stable_sort(registry(), {}, &Declaration::place);
}

std::span<const Declaration> declarations() { return registry(); }

Table table_named(std::string_view name, const RunTotals& run) {
  return registry()
      .at(std::ranges::find(registry(), name, &Declaration::name) - registry().begin())
      .table(run);
}

}  // namespace gpuprof::report
