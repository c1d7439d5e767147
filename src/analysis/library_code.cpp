#include "analysis/library_code.hpp"

#include <utility>

#include "analysis/waits/critical_path.hpp"
#include "common/source_files.hpp"

namespace gpuprof::analysis {

bool is_library_function(const events::Region& region) {
  return is_sampled(region) && (region.source.line == 0 || is_library_file(region.source.file));
}

std::vector<profile::PathId> imports_of_paths(const profile::Profile& profile) {
  using profile::kRoot;
  std::vector<profile::PathId> imports(profile.paths.size(), kRoot);
  for (profile::PathId path = kRoot + 1; path < imports.size(); ++path) {
    const events::Region& region = profile.region_of(path);
    const profile::PathId outer = imports[profile.paths[path].parent];
    const bool is_import = region.name.starts_with(events::kImportPrefix) && is_library_function(region);
    imports[path] = outer == kRoot && is_import ? path : outer;
  }
  return imports;
}

std::vector<events::Ticks> charge_to_own_code(const profile::Profile& profile,
                                              std::vector<events::Ticks> ticks) {
  using profile::kRoot;
  const std::vector<profile::PathId> imports = imports_of_paths(profile);
  const std::vector<Bound> bounds = bounds_of_paths(profile);
  std::vector<profile::PathId> callers(ticks.size(), kRoot);
  for (profile::PathId path = kRoot + 1; path < ticks.size(); ++path) {
    const events::Region& region = profile.region_of(path);
    const bool is_own = !is_library_function(region);
    // To make the whole script faster is no advice.
    const bool is_script = region.name.starts_with("<module>");
    callers[path] = !is_own ? callers[profile.paths[path].parent] : is_script ? kRoot : path;
    if (imports[path] != kRoot) {
      ticks[path] = 0;
    } else if (!is_own && bounds[path] == Bound::host && callers[path] != kRoot) {
      ticks[callers[path]] += std::exchange(ticks[path], 0);
    }
  }
  return ticks;
}

}  // namespace gpuprof::analysis
