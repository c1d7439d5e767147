#include "gpucc/command.hpp"

#include <algorithm>

#include "common/text.hpp"
#include "gpucc/prelude.hpp"
#include "gpucc/stubs.hpp"

namespace gpuprof::gpucc {
namespace {

Words each_after(const char* option, const Words& flags) {
  Words words;
  for (const std::string& flag : flags) append(words, {option, flag});
  return words;
}

// ccache takes a value that stands apart for an input or an option of nvcc's own.
Words through_nvcc(Words flags) {
  for (std::string& flag : flags) flag = "-Xcompiler=" + quoted_for_nvcc(flag);
  return flags;
}

// nvcc reads the values of its other options as lists.
std::string one_value(const std::string& text, const Compiler& compiler) {
  return compiler.dialect == Dialect::nvcc && contains_any(text, {",", " "}) ? '"' + text + '"' : text;
}

Words for_host_compiler(const Words& flags, const Compiler& compiler, const Request& request) {
  if (compiler.dialect == Dialect::nvcc) return through_nvcc(flags);
  if (compiler.host.family != Family::clang || !request.makes_device_code()) return flags;
  Words words;
  for (auto flag = flags.begin(); flag != flags.end(); ++flag) {
    // -Xarch_host passes one word, and -Wp reaches the same program as -Xclang.
    append(words, {"-Xarch_host", *flag == "-Xclang" ? "-Wp," + *++flag : *flag});
  }
  return words;
}

Words for_linker(Words flags, const Compiler& compiler) {
  for (std::string& flag : flags) flag = one_value(flag, compiler);
  // -Wl is the more widely known, but splits a path at its commas.
  const bool has_commas = contains(joined(flags, " "), ",");
  const bool knows_xlinker = listed(grammar_of(compiler.dialect).passes_to_linker, "-Xlinker");
  return compiler.dialect == Dialect::nvcc || (has_commas && knows_xlinker)
             ? each_after("-Xlinker", flags)
             : Words{"-Wl," + joined(flags, ",")};
}

// Kept whether or not the program names one of its symbols, and whatever state the user's flags left.
Words always_linked(const std::filesystem::path& library) {
  return {"--push-state", "--no-as-needed", "-Bdynamic", library, "--pop-state"};
}

// For the start of the command, so that its symbols win.
Words linked_first(const std::filesystem::path& library, const Compiler& compiler) {
  if (library.empty()) return {};
  if (compiler.dialect != Dialect::nvcc) return for_linker(always_linked(library), compiler);
  // nvcc puts -Xlinker behind the libraries that are given as files, and -Xcompiler before them.
  Words flags = each_after("-Xlinker", always_linked(library));
  if (compiler.host.family == Family::clang) flags.emplace_back("-Qunused-arguments");
  return through_nvcc(flags);
}

// So that gpuprof.h, TAU.h and papi.h are found. The user's own folders come first.
Words header_arguments(const Compiler& compiler, const Request& request, const Installation& installation) {
  const auto includes = [](const Input& input) { return input.is_source() && !input.is_preprocessed; };
  // As -isystem, that folder would break the C++ library's #include_next.
  if (std::ranges::none_of(request.inputs, includes) || installation.headers == "/usr/include") return {};
  const bool knows_isystem = compiler.host.family == Family::gcc || compiler.host.family == Family::clang;
  const std::string folder = one_value(installation.headers, compiler);
  return knows_isystem && !request.has_input(Language::fortran) ? Words{"-isystem", folder}
                                                                : Words{"-I" + folder};
}

// Launches get their source lines from it, so it is wanted without hooks too.
Words line_table_flags(const Compiler& compiler, const Request& request) {
  const Family family = compiler.host.family;
  if (request.sets_debug_level || family == Family::unknown || family == Family::cray_fortran) return {};
  // The HPC SDK's -g turns optimisation off.
  return {family == Family::nvhpc ? "-gopt" : "-g1"};
}

Words compiling_arguments(const Compiler& compiler, const Request& request,
                          const Instrumentation& instrumentation, const Installation& installation) {
  const Hooks hooks = instrumentation.hooks;
  // GCC's link-time optimisation makes the code, and so places these hooks, while it links. It needs no -flto
  // to do so.
  const bool are_placed_in_link = hooks == Hooks::gcc_after_inlining || hooks == Hooks::gcc_in_assembly;
  if (!request.has_source() && (!are_placed_in_link || request.has_input(Language::assembly))) return {};
  Words flags = hook_flags(hooks, request, installation);
  append(flags, line_table_flags(compiler, request));
  if (request.has_source()) {
    append(flags, instrumentation.host_flags);
    append(flags, prelude_flags(compiler, request, hooks, installation));
  }
  Words words = for_host_compiler(flags, compiler, request);
  if (compiler.dialect == Dialect::nvcc && request.has_input(Language::cuda) &&
      !request.has_flag(grammar_of(Dialect::nvcc).describes_device_lines)) {
    words.emplace_back("-lineinfo");
  }
  return words;
}

Words linking_arguments(const Compiler& compiler, const Request& request,
                        const Instrumentation& instrumentation, const Installation& installation) {
  Words flags = {installation.part("link_object.o"), "--wrap=__cudaRegisterFunction", "--wrap=__return__",
                 "--wrap=__cyg_profile_func_enter", "--wrap=__cyg_profile_func_exit"};
  if (instrumentation.hooks == Hooks::clang_sleds)
    flags.push_back("--wrap=" + std::string(profiler_of(installation.machine == "aarch64")));
  // By it the merge knows a file that has been rebuilt since the run.
  if (!request.sets_build_id) flags.emplace_back("--build-id");
  append(flags, instrumentation.libraries);
  // After the program's own libraries, or the linker would drop another tool's wrappers as not needed.
  if (!instrumentation.mpi_library.empty()) append(flags, always_linked(instrumentation.mpi_library));
  append(flags, always_linked(installation.runtime()));
  append(flags, {"-rpath", installation.libraries});
  append(flags, instrumentation.linker_flags);
  // So that -lpapi is found.
  Words words = {"-L" + one_value(installation.libraries, compiler)};
  append(words, for_linker(flags, compiler));
  return words;
}

}  // namespace

Words instrumented_arguments(const Words& arguments, const Compiler& compiler, const Request& request,
                             const Instrumentation& instrumentation, const Installation& installation) {
  if (request.goal == Goal::incomplete) return arguments;
  const auto end_of_options =
      arguments.begin() + static_cast<ptrdiff_t>(std::min(request.end_of_options, arguments.size()));
  Words words;
  // The C library has idle hooks of the same names, and libtool names it.
  if (request.goal == Goal::link && std::ranges::count(request.libraries, "c") > 0)
    append(words, linked_first(installation.runtime(), compiler));
  words.insert(words.end(), arguments.begin(), end_of_options);
  // See hook_flags(). Clang has no flag that takes it back.
  if (instrumentation.hooks == Hooks::clang_sleds && request.counts_for_gprof())
    std::erase(words, "-mfentry");
  append(words, header_arguments(compiler, request, installation));
  if (request.goal != Goal::no_host_code)
    append(words, compiling_arguments(compiler, request, instrumentation, installation));
  if (request.goal == Goal::link)
    append(words, linking_arguments(compiler, request, instrumentation, installation));
  words.insert(words.end(), end_of_options, arguments.end());
  return words;
}

}  // namespace gpuprof::gpucc
