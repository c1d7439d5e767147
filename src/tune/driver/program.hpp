// Runs the user's commands.
#pragma once

#include <filesystem>

#include "tune/tuning.hpp"

namespace gpuprof::tune {

using Words = std::vector<std::string>;

struct Job {
  Words command;
  // Beside this process's own.
  std::map<std::string, std::string> variables{};
  std::filesystem::path folder = ".";
  // With 0 it may take any time.
  double limit_seconds = 0;
  // Without it, standard input is read again if it is a file, and is empty otherwise.
  std::optional<std::string> input{};
};

struct Ran {
  // As a shell gives it.
  int status = 0;
  bool has_overrun = false;
  double seconds = 0;
  std::string output{};
  std::string errors{};

  // Such as "ended with status 2: no such file".
  std::string failure() const;
};

// Any thread may call it. `meanwhile` is called ten times a second.
Ran run_job(const Job& job, const std::function<void()>& meanwhile = nullptr);

struct TunerRan : Ran {
  // Of all processes.
  std::vector<SurveyedKernel> survey{};
  std::vector<Use> uses{};
  bool wants_restart = false;
};

// With the tuner in each of its processes, whose progress it shows. Nothing is traced.
TunerRan run_with_tuner(Job job, const Task& task);

}  // namespace gpuprof::tune
