// gpucc's own options. They all begin with --gpucc-, and may stand anywhere on the command line.
#pragma once

#include <optional>

#include "gpucc/words.hpp"
#include "probes/ptx/timing_probe.hpp"

namespace gpuprof::gpucc {

enum class Functions { outlined, all, none };

// What kernels are to count of themselves.
struct Counting {
  bool addresses = false;
  // The user's probe, or "".
  std::string file{};
};

struct Options {
  Functions functions = Functions::outlined;
  std::string filter;
  std::optional<ptx::Detail> probes;
  std::optional<Counting> counting;
  // The tuning file, or "".
  std::string tuning;
  bool shows = false;
  bool helps = false;
  // As they were given.
  Words words{};
};

bool is_own_option(std::string_view word);

// Takes them out of `words`. Throws std::invalid_argument for one that is unknown or has a wrong value.
Options take_options(Words& words);

std::string usage();

}  // namespace gpuprof::gpucc
