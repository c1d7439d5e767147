#include "gpucc/options.hpp"

#include <algorithm>
#include <array>
#include <filesystem>
#include <stdexcept>

#include "common/text.hpp"

namespace gpuprof::gpucc {
namespace {

struct Option {
  std::string_view name;
  // Empty if it takes none, and in brackets if it may be left out.
  std::string_view value;
  std::string_view help;
  void (*apply)(Options&, std::string_view value);
};

Functions functions_named(std::string_view name) {
  constexpr std::array<std::string_view, 3> kNames = {"default", "all", "none"};
  const auto* found = std::ranges::find(kNames, name);
  if (found == kNames.end()) throw std::invalid_argument("give default, all or none");
  return static_cast<Functions>(found - kNames.begin());
}

void add_probe(Options& options, std::string_view name) {
  if (name.empty() || name == "kernels" || name == "blocks") {
    options.probes = name == "blocks" ? ptx::Detail::blocks : ptx::Detail::kernels;
    return;
  }
  if (name != "counts" && name != "addresses" && !name.ends_with(".cu"))
    throw std::invalid_argument(
        "give kernels or blocks to time, counts or addresses to count, or a probe's FILE.cu");
  Counting& counting = options.counting ? *options.counting : options.counting.emplace();
  counting.addresses |= name == "addresses";
  if (!name.ends_with(".cu")) return;
  if (std::error_code error; !std::filesystem::is_regular_file(name, error))
    throw std::invalid_argument("there is no such file");
  if (!counting.file.empty() && counting.file != name)
    throw std::invalid_argument("there can be one probe of your own, which may #include several");
  counting.file = name;
}

constexpr std::array kOptions = {
    Option{"--gpucc-functions", "WHICH",
           "Host functions to trace: default (not the inlined ones), all or none",
           [](Options& o, std::string_view value) { o.functions = functions_named(value); }},
    Option{"--gpucc-filter", "FILE", "Leave out the functions and files that this TAU select file excludes",
           [](Options& o, std::string_view value) { o.filter = value; }},
    Option{"--gpucc-probe", "[=WHAT]",
           "Probes for the times of kernels (the default) or blocks, counts, addresses, or your FILE.cu",
           add_probe},
    Option{"--gpucc-tuning", "FILE", "Build in the winners that gpuprof tune has written to this file",
           [](Options& o, std::string_view value) { o.tuning = value; }},
    Option{"--gpucc-show", "", "Print the real command, and do not run it",
           [](Options& o, std::string_view /*value*/) { o.shows = true; }},
    Option{"--gpucc-help", "", "Print this help",
           [](Options& o, std::string_view /*value*/) { o.helps = true; }},
};

bool needs_value(const Option& option) { return !option.value.empty() && !option.value.starts_with('['); }

std::string synopsis(const Option& option) {
  return std::string(option.name) + (needs_value(option) ? "=" : "") + std::string(option.value);
}

void apply_option(Options& options, std::string_view word) {
  const std::string_view name = word.substr(0, word.find('='));
  const auto* option = std::ranges::find(kOptions, name, &Option::name);
  if (option == kOptions.end()) {
    std::array<std::string_view, kOptions.size()> names;
    std::ranges::transform(kOptions, names.begin(), &Option::name);
    throw std::invalid_argument("there is no such option; did you mean " + std::string(nearest(name, names)) +
                                "?");
  }
  const std::string_view value = word.substr(std::min(word.size(), name.size() + 1));
  if (name == word ? needs_value(*option) : option->value.empty() || value.empty())
    throw std::invalid_argument("write " + synopsis(*option));
  option->apply(options, value);
}

}  // namespace

bool is_own_option(std::string_view word) { return word.starts_with("--gpucc-"); }

Options take_options(Words& words) {
  Options options;
  for (const std::string& word : words) {
    try {
      if (is_own_option(word)) apply_option(options, options.words.emplace_back(word));
    } catch (const std::invalid_argument& error) {
      throw std::invalid_argument(word + ": " + error.what());
    }
  }
  if (!options.tuning.empty() && (options.probes || options.counting))
    throw std::invalid_argument(
        "--gpucc-tuning cannot go with --gpucc-probe, whose probes lie in the kernels as they were written");
  std::erase_if(words, is_own_option);
  return options;
}

std::string usage() {
  constexpr size_t kHelpColumn = 28;
  std::string text = R"(Usage: gpucc [OPTIONS] [COMPILER] ARGUMENTS...

Runs the compiler so that the program it builds leaves an OTF2 trace whenever it runs.

  gpucc nvcc -O2 app.cu -o app    in front of nvcc, gcc, g++, clang, gfortran, mpicxx or another compiler
  gpucc -O2 app.cu -o app         as the compiler: GPUCC_COMPILER, or the one that the inputs need

Options:
)";
  for (const Option& option : kOptions) {
    std::string left = "  " + synopsis(option);
    left.resize(kHelpColumn, ' ');
    text += left + std::string(option.help) + "\n";
  }
  return text + "\nRead the trace with `gpuprof report DIR`.\n";
}

}  // namespace gpuprof::gpucc
