#include "report/filter.hpp"

#include <fmt/format.h>

#include "common/text.hpp"
#include "report/formats/terminal.hpp"

namespace gpuprof::report {

std::string saving_of(const profile::Profile& profile, const analysis::FilterSuggestion& suggestion) {
  if (suggestion.functions.empty()) return "No function is short and frequent enough to leave out.";
  const double share = static_cast<double>(suggestion.saved_events) /
                       static_cast<double>(std::max<uint64_t>(suggestion.all_events, 1));
  const std::string text = fmt::format("Leaving out {} saves {} of {} events ({})",
                                       counted(suggestion.functions.size(), "function"),
                                       suggestion.saved_events, suggestion.all_events, readable_share(share));
  if (profile.trace_bytes == 0) return text + ".";
  return fmt::format("{}, about {} of the trace's {}.", text,
                     readable_bytes(static_cast<uint64_t>(share * static_cast<double>(profile.trace_bytes))),
                     readable_bytes(profile.trace_bytes));
}

void write_filter(const profile::Profile& profile, const analysis::FilterSuggestion& suggestion,
                  std::ostream& out) {
  out << "# " << saving_of(profile, suggestion)
      << "\n# Use this file with GPUPROF_FILTER=FILE, or build with "
         "--gpucc-filter=FILE.\nBEGIN_EXCLUDE_LIST\n";
  for (const auto& [id, on_gpu, measures] : suggestion.functions) {
    const events::Region& region = profile.regions[id];
    const double mean =
        profile.seconds(measures.inclusive) / static_cast<double>(std::max<uint64_t>(measures.calls, 1));
    out << "# " << counted(measures.calls, "call") << " of " << readable_seconds(mean)
        << (region.is_throttled ? " [throttled]\n" : "\n") << analysis::select_entry(region) << '\n';
  }
  out << "END_EXCLUDE_LIST\n";
}

}  // namespace gpuprof::report
