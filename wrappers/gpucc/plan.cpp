#include "gpucc/plan.hpp"

#include <algorithm>
#include <utility>

#include "common/file.hpp"
#include "common/hash.hpp"
#include "common/text.hpp"
#include "gpucc/build_checks.hpp"
#include "gpucc/context_switches.hpp"
#include "gpucc/mpi.hpp"
#include "gpucc/prelude.hpp"
#include "gpucc/process.hpp"
#include "gpucc/self_timing.hpp"
#include "gpucc/tuned_kernels.hpp"

namespace gpuprof::gpucc {
namespace {

namespace fs = std::filesystem;

// CMake's RULE_LAUNCH_LINK stands before every step that makes a library.
bool is_other_tool(const std::string& program) {
  const std::string name = fs::path(program).filename();
  return std::ranges::any_of(split(name, '-'),
                             [](std::string_view part) { return listed("ar ranlib cmake", part); });
}

// Why this program could not load the runtime, or "".
std::string obstacle(const Compiler& compiler, const Request& request, const Installation& installation) {
  if (request.has_flag("-m32 -mx32 -m16")) return "the runtime is a 64-bit library";
  if (request.has_flag("-ffreestanding")) return "the runtime needs the C library";
  if (request.links_statically && request.goal == Goal::link) return "the runtime is a shared library";
  std::string target = request.target.substr(0, request.target.find('-'));
  if (target.empty()) target = compiler.host.machine;
  if (target.empty() || installation.machine.empty() || target == installation.machine) return "";
  return "the runtime is for " + installation.machine + ", and the program for " + target;
}

// Nothing refers to the list of sleds, and other linkers keep it with its functions.
bool loses_sleds(const Request& request) {
  return request.goal == Goal::link && (request.has_source() || request.optimises_at_link_time()) &&
         request.has_flag("-fuse-ld=gold") && request.has_flag("--gc-sections");
}

// Standard input or a pipe can be read only once.
bool can_be_compiled_again(const Request& request) {
  std::error_code error;
  return request.has_source() && std::ranges::all_of(request.inputs, [&](const Input& input) {
           return !input.is_source() || fs::is_regular_file(input.path, error);
         });
}

void add_probes(Invocation& invocation, const Compiler& compiler, const Request& request,
                const Options& options, const Installation& installation, Words& notices) {
  append(invocation.arguments, device_link_arguments(compiler, request));
  if (!request.has_input(Language::cuda)) return;
  try {
    if (compiler.dialect != Dialect::nvcc) throw std::runtime_error("only nvcc's kernels get twins");
    route_steps_through_gpucc(invocation, options, installation);
  } catch (const std::runtime_error& error) {
    notices.push_back(std::string(options.probes     ? "kernels will not time themselves: "
                                  : options.counting ? "kernels will not count themselves: "
                                                     : "no kernel is tuned: ") +
                      error.what());
  }
}

}  // namespace

Plan plan_for(Invocation invocation, const Options& options, const Installation& installation,
              const fs::path& folder) {
  Plan plan{invocation.command()};
  if (find_program(invocation.compiler).empty() || is_other_tool(invocation.compiler)) return plan;
  const Compiler compiler = identify(invocation.compiler, invocation.arguments);
  const Request request =
      read_request(compiler.dialect, with_flags_from_environment(compiler.dialect, invocation.arguments));
  if (is_build_check(request, folder)) return plan;

  if (compiler.runs_nvcc) {
    // A compiler cache sees nothing else of gpucc, and need not run the script at all.
    const bool is_cached = !invocation.launchers.empty();
    if (is_cached && request.has_source())
      plan.command.push_back("-DGPUCC_OPTIONS=" + std::to_string(hash_of(response_file_of(options.words) +
                                                                         contents_or_empty(options.filter) +
                                                                         contents_or_empty(options.tuning))));
    plan.is_nvcc_script = true;
    plan.needs_nvcc = request.goal <= Goal::compile && !is_cached;
    return plan;
  }

  Instrumentation instrumentation;
  if (request.goal <= Goal::compile) {
    if (const std::string why = obstacle(compiler, request, installation); !why.empty()) {
      plan.notices.push_back("building without tracing: " + why);
      return plan;
    }
    instrumentation.hooks = hooks_for(compiler.host, options.functions, request);
    if (instrumentation.hooks == Hooks::clang_sleds && request.goal == Goal::compile &&
        !takes_prelude(compiler, request, installation))
      plan.adds_prelude = command_that_adds_prelude(compiler, request, installation);
    if (instrumentation.hooks == Hooks::clang_sleds && loses_sleds(request))
      plan.notices.emplace_back(
          "host functions compiled in this link will not be traced: gold's --gc-sections drops their list");
    if (instrumentation.hooks == Hooks::none && options.functions != Functions::none &&
        request.has_source()) {
      plan.notices.push_back(
          "host functions will not be traced: no way is known to hook them with " + compiler.host_program +
          (compiler.host.family == Family::clang ? " and these flags, but for --gpucc-functions=all" : ""));
    }
    plan.would_break_coroutines = instrumentation.hooks == Hooks::gcc_all && can_be_compiled_again(request) &&
                                  request.optimises() && !request.has_flag("-finstrument-functions");
    if (!options.filter.empty()) plan.select_file = SelectFile::read(options.filter);
    const Filtering filtering =
        arrange_filter(plan.select_file, request, options.probes.has_value(), instrumentation);
    plan.outputs = filtering.outputs;
    if (plan.select_file && request.goal == Goal::link && !request.has_flag("-shared --shared -s"))
      plan.program = fs::path(request.output_folder) / (request.output.empty() ? "a.out" : request.output);
    if (!filtering.shortfall.empty())
      plan.notices.push_back(filter_shortfall(options.filter, filtering.shortfall));
    if (request.goal == Goal::link) {
      instrumentation.mpi_library = mpi_wrappers_for(compiler, request, installation, plan.notices);
      if (installation.machine == "x86_64")
        append(instrumentation.libraries, flags_to_wrap_context_switches(request));
      if (options.probes) append(instrumentation.libraries, flags_to_wrap_cuda_calls(request, installation));
    }
  }
  const bool ends_with_options = request.end_of_options == invocation.arguments.size();
  invocation.arguments =
      instrumented_arguments(invocation.arguments, compiler, request, instrumentation, installation);
  if (const Words macros = tuned_macros(options.tuning); request.has_source())
    invocation.arguments.insert(invocation.arguments.begin(), macros.begin(), macros.end());
  if ((options.probes || options.counting || has_tuned_kernels(options.tuning)) &&
      request.goal != Goal::incomplete)
    add_probes(invocation, compiler, request, options, installation, plan.notices);
  const size_t length_before = std::exchange(plan.command, invocation.command()).size();
  const bool reads_response_files =
      compiler.dialect == Dialect::gnu && compiler.host.family != Family::unknown;
  if (compiler.is_script && reads_response_files && request.goal == Goal::compile && ends_with_options)
    plan.words_to_pack = plan.command.size() - length_before;
  return plan;
}

std::string filter_shortfall(const std::string& filter, const std::string& why) {
  return filter + " is not applied in full: " + why + "; set GPUPROF_FILTER to it when the program runs";
}

}  // namespace gpuprof::gpucc
