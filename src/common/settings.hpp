// The GPUPROF_ environment variables, and TAU's that have a counterpart among them.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace gpuprof {

enum class Mode { trace, profile, off };

enum class KernelTimer { automatic, probes, cupti };

// The part of a run to record: inside a named region, or else between two times from its start.
struct Window {
  std::string region;
  double from_seconds = 0;
  std::optional<double> to_seconds;
};

// A function is no longer recorded once a thread has called it more often than this, for less time each.
struct ThrottleRule {
  uint64_t calls = 100'000;
  uint64_t nanoseconds_per_call = 10'000;
};

inline constexpr uint32_t kDefaultStackRate = 1000;

struct Settings {
  std::string output;
  Mode mode = Mode::trace;
  uint64_t max_size = 4'000'000'000;
  bool merge_at_exit = true;
  bool is_quiet = false;
  bool replay = false;
  KernelTimer kernel_timer = KernelTimer::automatic;
  std::string cupti;
  std::string spool_dir;
  std::vector<std::string> metrics;
  // Names of sources.
  std::vector<std::string> without;
  // For a KernelSelection.
  std::string kernels;
  std::vector<std::string> sample;
  Window window;
  // A RankSet, or "" for all.
  std::string ranks;
  // Samples in a second, or 0 for none. Empty unless it was given.
  std::optional<uint32_t> stack_rate;
  bool throttles = true;
  ThrottleRule throttle;
  // A select file, by its absolute path.
  std::string filter;
  std::string run_folder;

  // One line for each unknown name or bad value. The default stays in force for those.
  std::vector<std::string> complaints;
};

struct Variable {
  std::string_view name;
  // What its value is called, and what it means. One with no help is set by gpuprof itself.
  std::string_view value;
  std::string_view help;
  void (*apply)(Settings&, std::string_view value);
};

std::span<const Variable> variables();

// Empty if it is not a time. With no unit it is in seconds.
std::optional<double> parse_seconds(std::string_view text);

// As GPUPROF_WINDOW spells it. A bad one is a std::invalid_argument that says what to give.
Window parse_window(std::string_view value);

// `environment` is a null-terminated list of NAME=VALUE.
Settings parse_settings(const char* const* environment);
Settings settings_from_environment();

}  // namespace gpuprof
