#include "gpucc/self_timing.hpp"

#include <algorithm>
#include <map>

#include "common/file.hpp"
#include "common/hash.hpp"
#include "common/text.hpp"
#include "gpucc/link/cuda_calls.h"
#include "gpucc/nvcc_steps.hpp"
#include "gpucc/process.hpp"
#include "gpucc/self_counting.hpp"
#include "gpucc/tuned_kernels.hpp"

namespace gpuprof::gpucc {
namespace {

// A dry run begins with lines such as "#$ TOP=/opt/cuda".
std::map<std::string, std::string> variables_in(std::string_view dry_run) {
  constexpr std::string_view kPrompt = "#$ ";
  std::map<std::string, std::string> variables;
  for (std::string_view line : split(dry_run, '\n')) {
    if (!line.starts_with(kPrompt)) continue;
    line.remove_prefix(kPrompt.size());
    const size_t end = line.find_first_of("= \"");
    if (end == std::string_view::npos || line[end] != '=') break;
    variables[std::string(line.substr(0, end))] = line.substr(end + 1);
  }
  return variables;
}

// Of the program's options it takes only the host compiler.
Words command_for_probe(const Invocation& invocation, const std::string& file,
                        const Installation& installation) {
  Words command = {invocation.compiler, "-std=c++17", "-rdc=true", "-Wno-deprecated-gpu-targets",
                   "-I" + installation.headers.string()};
  const Words& words = invocation.arguments;
  for (auto word = words.begin(); word != words.end(); ++word) {
    if (listed("-ccbin=* --compiler-bindir=* -allow-unsupported-compiler --allow-unsupported-compiler",
               *word))
      command.push_back(*word);
    if (listed("-ccbin --compiler-bindir", *word) && word + 1 != words.end())
      append(command, {word[0], word[1]});
  }
  append(command, {"-ptx", file});
  return command;
}

// With the headers that it includes.
std::string preprocessed(Words command) {
  std::ranges::replace(command, std::string("-ptx"), std::string("-E"));
  return output_of(command);
}

}  // namespace

void route_steps_through_gpucc(Invocation& invocation, const Options& options,
                               const Installation& installation) {
  Words dry_run = {invocation.compiler, "--dryrun"};
  append(dry_run, invocation.arguments);
  const std::string steps = output_of(dry_run);
  // Such a command only preprocesses, or is wrong and will say so.
  if (!contains(steps, "cicc")) return;
  auto variables = variables_in(steps);
  if (!variables.contains("CICC_PATH") || !contains(steps, "$CICC_PATH/cicc"))
    throw std::runtime_error("this nvcc does not find its steps through its profile");

  const std::string folder = installation.part("cicc").parent_path();
  variables[kProgramVariable] = std::filesystem::read_symlink("/proc/self/exe");
  variables[kDetailVariable] = !options.probes                         ? ""
                               : options.probes == ptx::Detail::blocks ? "blocks"
                                                                       : "kernels";
  const std::string path = variables.contains("PATH") ? variables["PATH"] : variable("PATH");
  variables[kRealPathVariable] = variables["CICC_PATH"] + ":" + path;
  variables["CICC_PATH"] = folder;
  // The profile's PATH may lead to another nvcc first, or to a link from which it cannot find its files. A
  // compiler cache looks there too.
  invocation.compiler = std::filesystem::absolute(find_program(invocation.compiler));
  variables["PATH"] = folder + ":" + (variables.contains("_HERE_") ? variables["_HERE_"] + ":" : "") + path;
  std::string macro = "-DGPUCC_PROBE_" + variables[kDetailVariable];
  if (const std::optional<Counting>& counting = options.counting) {
    macro += variables[kCountsVariable] = counting->addresses ? "addresses" : "counts";
    if (!counting->file.empty()) {
      const Words command = command_for_probe(invocation, counting->file, installation);
      variables[kProbeVariable] = response_file_of(command);
      macro += "=" + std::to_string(hash_of(preprocessed(command)));
    }
  }

  if (!options.tuning.empty()) {
    variables[kTuningVariable] = std::filesystem::absolute(options.tuning);
    for (const std::string_view word : list_items(steps)) {
      if (word.starts_with("compute_")) variables[kTargetsVariable] += word;
    }
    macro += "tuned=" + std::to_string(hash_of(contents_or_empty(options.tuning)));
  }

  Words launchers = {"env"};
  for (const auto& [name, value] : variables) launchers.push_back(name + "=" + value);
  invocation.launchers.insert(invocation.launchers.begin(), launchers.begin(), launchers.end());
  // The macro tells the kinds of probe apart for ccache, which does not look at the environment.
  append(invocation.arguments, {"--dont-use-profile", macro});
  const auto names_libdevice = [](const std::string& word) {
    return listed("-ldir* --libdevice-directory*", word);
  };
  if (std::ranges::none_of(invocation.arguments, names_libdevice))
    append(invocation.arguments, {"--libdevice-directory", variables["NVVMIR_LIBRARY_DIR"]});
}

Words device_link_arguments(const Compiler& compiler, const Request& request) {
  const bool links = request.goal == Goal::link || request.has_flag("-dlink --device-link");
  return compiler.dialect == Dialect::nvcc && links ? Words{"-Xnvlink", "--ignore-host-info"} : Words{};
}

Words flags_to_wrap_cuda_calls(const Request& request, const Installation& installation) {
#define GPUPROF_NAME(name) #name,
  Words flags = {GPUPROF_FOR_EACH_CUDA_CALL(GPUPROF_NAME)};
#undef GPUPROF_NAME
  for (std::string& flag : flags) flag.insert(0, "--wrap=");
  flags.push_back(installation.part("cuda_calls.a"));
  // The linker has passed over a CUDA runtime of which only wrapped functions are called.
  for (const std::string& library : request.libraries) {
    if (library.starts_with("cudart")) flags.push_back("-l" + library);
  }
  for (const Input& input : request.inputs) {
    if (std::filesystem::path(input.path).filename().string().starts_with("libcudart"))
      flags.push_back(input.path);
  }
  return flags;
}

}  // namespace gpuprof::gpucc
