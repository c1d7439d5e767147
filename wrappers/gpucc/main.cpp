// gpucc: runs a compiler so that the program it builds records a trace.

#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "common/message.hpp"
#include "gpucc/nvcc_scripts.hpp"
#include "gpucc/nvcc_steps.hpp"
#include "gpucc/plan.hpp"
#include "gpucc/process.hpp"

namespace gpuprof::gpucc {
namespace {

constexpr int kWrongUsage = 2;

// Set for the compiler. nvcc or an MPI wrapper may run gpucc again, which must add nothing more.
constexpr const char* kRunning = "GPUCC_RUNNING";

void notice(const std::string& text) { tell_user(text, "gpucc"); }

int print(const std::string& text) {
  if (std::fputs(text.c_str(), stdout) < 0 || std::fflush(stdout) != 0)
    throw std::system_error(errno, std::generic_category(), "cannot write to standard output");
  return 0;
}

int run(Words words) {
  if (const std::string step = variable(kStepVariable); step == "nvcc") {
    words = words_from_nvcc_script(words);
  } else if (!step.empty()) {
    for (const std::string& text : run_nvcc_step(step, words)) notice(text);
    return 0;
  }
  Options options = take_options(words);
  if (options.helps || words == Words{"--help"}) return print(usage());
  if (words.empty()) {
    std::fputs(usage().c_str(), stderr);
    return kWrongUsage;
  }
  std::error_code no_folder;
  const std::filesystem::path folder = std::filesystem::current_path(no_folder);
  if (!variable(kRunning).empty()) become(invocation_of(words, "", folder).command());
  if (setenv(kRunning, "1", 1) != 0) throw std::system_error(errno, std::generic_category(), "setenv");

  const Invocation invocation = invocation_of(words, variable("GPUCC_COMPILER"), folder);
  Plan plan = plan_for(invocation, options, Installation::own(), folder);
  for (const std::string& text : plan.notices) notice(text);
  if (options.shows) return print(shell_line(plan.command) + "\n");
  if (plan.is_nvcc_script) {
    if (unsetenv(kRunning) != 0) throw std::system_error(errno, std::generic_category(), "unsetenv");
    if (!run_nvcc_script(plan.command, options.words, Installation::own()) && plan.needs_nvcc)
      notice("building without tracing: " + invocation.compiler + " ran no nvcc from PATH or CUDA_ROOT");
    return 0;
  }
  pack_last_words(plan.command, plan.words_to_pack);
  if (plan.outputs.empty() && plan.program.empty()) become(plan.command);
  run_or_end_alike(plan.command);
  if (plan.would_break_coroutines && std::ranges::any_of(plan.outputs, has_coroutines)) {
    notice("inlined functions will not be traced here: their hooks would make coroutines overflow the stack");
    options.functions = Functions::outlined;
    plan = plan_for(invocation, options, Installation::own(), folder);
    run_or_end_alike(plan.command);
  }
  for (const Output& output : plan.outputs) {
    try {
      if (!plan.adds_prelude.empty()) link_into(output, plan.adds_prelude);
      finish_output(output, plan.select_file);
    } catch (const std::runtime_error& error) {
      const std::string why = output.path.string() + ": " + error.what();
      if (plan.select_file && output.is_filtered) {
        notice(filter_shortfall(options.filter, why));
      } else if (!output.is_filtered || dynamic_cast<const std::system_error*>(&error) != nullptr) {
        // Otherwise only hooks have stayed that no trace shows.
        notice("host functions may not be traced: " + why);
      }
    }
  }
  // With hooks in inlined functions, an entry may be at work and leave no symbol.
  if (!plan.program.empty() && options.functions != Functions::all) {
    const Words idle = idle_entries_in(plan.program, plan.select_file.value());
    if (!idle.empty()) notice(idle_entries_notice(options.filter, idle));
  }
  return 0;
}

}  // namespace
}  // namespace gpuprof::gpucc

int main(int argc, char** argv) {
  using namespace gpuprof::gpucc;
  try {
    return run({argv + 1, argv + argc});
  } catch (const std::invalid_argument& error) {
    notice(error.what());
    return kWrongUsage;
  } catch (const std::exception& error) {
    notice(error.what());
    return 1;
  }
}
