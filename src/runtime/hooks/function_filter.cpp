#include "runtime/hooks/function_filter.hpp"

#include <algorithm>
#include <cstring>

#include "common/select_file.hpp"
#include "common/text.hpp"
#include "runtime/core/helper_process.hpp"
#include "runtime/hooks/sites.hpp"

namespace gpuprof::runtime {
namespace {

// An entry is idle until some module has its function. Modules are noted one at a time.
void note_idle_entries(const std::string& select_file, std::string_view lines, channel::Sender& spool) {
  std::vector<std::string_view> here = split(lines, '\n');
  here.pop_back();
  static auto* const kIdle = new std::vector<std::string>(here.begin(), here.end());
  std::ranges::sort(here);
  std::erase_if(*kIdle, [&](std::string_view entry) { return !std::ranges::binary_search(here, entry); });
  spool.add_at_end(channel::ClosingRemark::select_file,
                   kIdle->empty()
                       ? std::nullopt
                       : std::optional<spool::Packet>(spool::Note{idle_entries_notice(select_file, *kIdle)}));
}

}  // namespace

void apply_select_file(const std::string& select_file, const std::string& name,
                       const channel::LoadedModule& module, channel::Sender& spool) {
  std::error_code shown_below;
  const std::string path = std::filesystem::canonical(name, shown_below);
  try {
    // The list ends with an empty range, which shows that it is whole. The idle entries follow it.
    const std::string bytes = read_to_end(start_helper({"list-excluded", select_file, path}).descriptor());
    std::string_view rest = bytes;
    std::vector<AddressRange> excluded;
    for (; excluded.empty() || excluded.back().end != 0; rest.remove_prefix(sizeof(AddressRange))) {
      if (rest.size() < sizeof(AddressRange)) throw std::runtime_error("its functions are unknown");
      std::memcpy(&excluded.emplace_back(), rest.data(), sizeof(AddressRange));
    }
    excluded.pop_back();
    note_idle_entries(select_file, rest, spool);
    for (AddressRange& range : excluded)
      range = {range.begin + module.load_bias, range.end + module.load_bias};
    spool.add(spool::Note{"functions left out by " + select_file, excluded.size(), true});
    set_excluded_functions({module.begin, module.end}, std::move(excluded));
  } catch (const std::runtime_error& error) {
    spool.add(spool::Note{"GPUPROF_FILTER is not applied to " + (path.empty() ? name : path) + ": " +
                          error.what()});
  }
}

}  // namespace gpuprof::runtime
