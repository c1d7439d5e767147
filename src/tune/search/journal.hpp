// What a search has tried, kept in a file so that one that was killed can go on.
#pragma once

#include <filesystem>
#include <optional>

#include "common/file.hpp"
#include "tune/search/space.hpp"

namespace gpuprof::tune {

// Kernel Tuner's words for what became of a try.
namespace verdict {
inline constexpr const char* kCorrect = "correct";
inline constexpr const char* kCompile = "compile";
inline constexpr const char* kRuntime = "runtime";
inline constexpr const char* kTimeout = "timeout";
inline constexpr const char* kCorrectness = "correctness";
}  // namespace verdict

struct Trial {
  Configuration configuration;
  // "" while it is being tried.
  std::string verdict{};
  std::string detail{};
  // The same for configurations that are the same program.
  std::string binary{};
  // Seconds or joules.
  std::vector<double> measurements{};
  double compile_seconds = 0;
  // Of the budget.
  double spent_seconds = 0;
  // Since 1970.
  int64_t time = 0;

  std::optional<double> cost() const;
};

class Journal {
 public:
  // Makes the file if there is none. Throws std::system_error.
  explicit Journal(const std::filesystem::path& path);

  // Those that ended. One that was begun twice and never ended has crashed the program.
  const std::vector<Trial>& trials() const { return trials_; }
  const Trial* correct_trial_of(const std::string& binary) const;

  void begin(const Configuration& configuration);
  void end(Trial trial);

 private:
  void write(const Trial& trial) const;

  const File file_;
  std::vector<Trial> trials_;
};

}  // namespace gpuprof::tune
