#include "report/formats/folded.hpp"

#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

#include "analysis/totals.hpp"
#include "common/text.hpp"
#include "report/tables/declaration.hpp"

namespace gpuprof::report {
namespace {

// The format has no way to escape its separator.
std::string folded_name(const profile::Profile& profile, const profile::Path& path) {
  const events::Region& region = profile.regions[path.region];
  std::string name = region.name.empty() ? "(unnamed)" : region.name;
  // Python has many functions of one name.
  if (region.source.file.ends_with(".py")) name += " (" + place_text(region.source) + ")";
  name = printable(name);
  std::ranges::replace(name, ';', ':');
  return name;
}

}  // namespace

void write_folded(const profile::Profile& profile, bool of_gpu, std::ostream& out) {
  const auto write = [&](const std::string& names, events::Ticks ticks) {
    if (const int64_t time = std::llround(1e6 * profile.seconds(ticks)); time > 0)
      out << names << ' ' << time << '\n';
  };
  if (!of_gpu) write(analysis::kOutsideRegions, analysis::outside_regions(profile).exclusive);
  std::string names;
  // Where those of each depth end.
  std::vector<size_t> ends = {0};
  for (const auto& [id, depth, measures] : analysis::call_tree(profile)) {
    ends.resize(depth + 1);
    names.resize(ends.back());
    names += (depth > 0 ? ";" : "") + folded_name(profile, profile.paths[id]);
    ends.push_back(names.size());
    if (profile.paths[id].on_gpu == of_gpu) write(names, measures.exclusive);
  }
}

}  // namespace gpuprof::report
