#include "gpucc/filter.hpp"

#include <algorithm>

#include "common/text.hpp"

namespace gpuprof::gpucc {
namespace {

namespace fs = std::filesystem;

Words sources_of(const Request& request) {
  Words sources;
  for (const Input& input : request.inputs) {
    if (input.is_source() && input.language != Language::header) sources.push_back(input.path);
  }
  return sources;
}

std::vector<Output> outputs_of(const Request& request, const Words& sources) {
  const fs::path folder = request.output_folder;
  if (request.goal == Goal::link || request.has_flag("-r"))
    return {{folder / (request.output.empty() ? "a.out" : request.output)}};
  std::vector<Output> outputs;
  for (const std::string& source : sources) {
    const fs::path usual = fs::path(source).filename().replace_extension(".o");
    outputs.push_back({folder / (request.output.empty() ? usual : fs::path(request.output)), source});
  }
  return outputs;
}

// The hooks of functions that are not inlined lie in those functions alone, and so can be taken out.
Filtering after_compiling(const Request& request, Instrumentation& instrumentation) {
  const Words sources = sources_of(request);
  const bool links = request.goal == Goal::link;
  const bool makes_code = request.optimises_at_link_time() ? links : !sources.empty();
  if (!makes_code) return {};
  if (links && request.has_flag("-s")) return {.shortfall = "the program is stripped as it is linked"};
  if (links) instrumentation.linker_flags.emplace_back("--emit-relocs");
  Filtering filtering{outputs_of(request, sources)};
  if (request.inputs.size() == 1 && sources.size() == 1) filtering.outputs.front().source = sources.front();
  for (Output& output : filtering.outputs) {
    output.is_filtered = true;
    output.keeps_library_hooks = request.optimises();
  }
  return filtering;
}

std::string_view without_ends(std::string_view text, char wildcard) {
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(wildcard)));
  return text.substr(0, text.find_last_not_of(wildcard) + 1);
}

// GCC knows a function without its types, and a Fortran procedure without its module.
std::string name_for_gcc(std::string_view entry, bool is_fortran) {
  std::string_view name = trimmed(entry.substr(0, entry.find_first_of("([")));
  name.remove_prefix(name.find_last_of(is_fortran ? " *&:" : " *&") + 1);
  // operator() would come to mean every operator, and GCC spells templates' arguments its own way.
  if (contains(entry, "operator") || contains(name, ">")) return "";
  const std::string bare(without_ends(name, '#'));
  return is_fortran ? lower_case(bare) : bare;
}

// GCC leaves out what contains one of the texts in its lists. False if an entry cannot be put so.
bool add_lists_for_gcc(const SelectFile::Lists& lists, bool is_fortran, Words& flags) {
  bool all_fit = true;
  const auto add = [&](const char* option, const std::string& text) {
    const bool fits = !text.empty() && text.find_first_of("#*?[,") == std::string::npos;
    if (fits) flags.push_back(option + text);
    all_fit &= fits;
  };
  for (const std::string& entry : lists.excluded_functions)
    add("-finstrument-functions-exclude-function-list=", name_for_gcc(entry, is_fortran));
  for (const std::string& entry : lists.excluded_files)
    add("-finstrument-functions-exclude-file-list=", std::string(without_ends(entry, '*')));
  return all_fit;
}

Filtering while_compiling(const SelectFile& select_file, const Request& request,
                          Instrumentation& instrumentation) {
  const Words sources = sources_of(request);
  if (sources.empty()) return {};
  const auto selected = static_cast<size_t>(std::ranges::count_if(sources, [&](const std::string& source) {
    return select_file.selects_file(fs::absolute(source).lexically_normal().string());
  }));
  if (selected == 0) {
    instrumentation.hooks = Hooks::none;
    return {};
  }
  const SelectFile::Lists& lists = select_file.lists();
  const bool is_gcc = instrumentation.hooks == Hooks::gcc_all;
  const bool excludes_all =
      is_gcc ? add_lists_for_gcc(lists, request.has_input(Language::fortran), instrumentation.host_flags)
             : lists.excluded_functions.empty() && selected == sources.size();
  if (excludes_all && lists.included_functions.empty() &&
      (lists.included_files.empty() || selected == sources.size()))
    return {};
  return {.shortfall = "this compiler hooks inlined functions, and cannot be told of all these entries"};
}

// A trace never shows a library's templates or nvcc's launch stubs. Unoptimised code calls the former for
// every step of an iterator, and the hooks of the latter are much of what probes add to a launch.
bool has_idle_hooks_that_matter(const Request& request, bool has_probes) {
  // Gold does not always cope with --emit-relocs.
  if (request.goal == Goal::link && request.has_flag("-s -fuse-ld=gold")) return false;
  if (request.has_input(Language::cuda)) return has_probes || !request.optimises();
  return request.has_input(Language::cxx) && !request.optimises();
}

Filtering filtering_for(const std::optional<SelectFile>& select_file, const Request& request, bool has_probes,
                        Instrumentation& instrumentation) {
  switch (instrumentation.hooks) {
    case Hooks::gcc_after_inlining:
    case Hooks::gcc_in_assembly:
    case Hooks::clang_sleds:
      return select_file || has_idle_hooks_that_matter(request, has_probes)
                 ? after_compiling(request, instrumentation)
                 : Filtering{};
    case Hooks::gcc_all:
    case Hooks::clang_all:
    case Hooks::nvhpc:
      return select_file ? while_compiling(*select_file, request, instrumentation) : Filtering{};
    case Hooks::none:
      break;
  }
  return {};
}

}  // namespace

Filtering arrange_filter(const std::optional<SelectFile>& select_file, const Request& request,
                         bool has_probes, Instrumentation& instrumentation) {
  Filtering filtering = filtering_for(select_file, request, has_probes, instrumentation);
  // Any of them may have sleds or naked functions.
  if (filtering.outputs.empty() && instrumentation.hooks != Hooks::none)
    filtering.outputs = outputs_of(request, sources_of(request));
  for (Output& output : filtering.outputs) output.counts_for_gprof = request.counts_for_gprof();
  return filtering;
}

}  // namespace gpuprof::gpucc
