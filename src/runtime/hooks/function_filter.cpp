#include "runtime/hooks/function_filter.hpp"

#include <cstring>

#include "runtime/core/helper_process.hpp"
#include "runtime/hooks/sites.hpp"

namespace gpuprof::runtime {

void apply_select_file(const std::string& select_file, const std::string& name,
                       const channel::LoadedModule& module, channel::Sender& spool) {
  std::error_code shown_below;
  const std::string path = std::filesystem::canonical(name, shown_below);
  try {
    // The list ends with an empty range, which shows that it is whole.
    const std::string bytes = read_to_end(start_helper({"list-excluded", select_file, path}).descriptor());
    std::vector<AddressRange> excluded(bytes.size() / sizeof(AddressRange));
    if (!excluded.empty()) std::memcpy(excluded.data(), bytes.data(), excluded.size() * sizeof(AddressRange));
    if (excluded.empty() || excluded.back().end != 0) throw std::runtime_error("its functions are unknown");
    excluded.pop_back();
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
