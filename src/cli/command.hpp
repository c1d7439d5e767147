// A command of gpuprof, declared as data. main.cpp turns these into a parser and its help.
#pragma once

#include <functional>
#include <map>
#include <stdexcept>
#include <string>
#include <vector>

namespace gpuprof::cli {

inline constexpr int kFailure = 1;
inline constexpr int kWrongUsage = 2;

class UsageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

struct Option {
  // Such as "-o,--output", or "DIR" for one that is given by position.
  std::string names;
  // What its value is called. An option with none is a flag.
  std::string value;
  // One with none is for gpuprof's own use, and is not shown.
  std::string help;
  std::vector<std::string> choices{};
  bool is_required = false;
  bool takes_many = false;
  // With one value each time.
  bool may_repeat = false;
  // Whatever follows its first word belongs to it, options included.
  bool ends_options = false;
  // It begins only after `--`, as the command has other words without an option.
  bool needs_dashes = false;
  // If it is set, the option alone means 1, and takes the next word only if this accepts it.
  std::function<bool(const std::string&)> takes_word{};

  bool is_positional() const { return !names.starts_with('-'); }
  std::string long_name() const { return names.substr(names.rfind(',') + 1); }
};

// The values given, by each option's long name.
class Arguments {
 public:
  std::vector<std::string>& values(const std::string& name) { return values_[name]; }
  const std::vector<std::string>& all(const std::string& name) const { return values_.at(name); }
  bool has(const std::string& name) const { return !all(name).empty(); }
  std::string get(const std::string& name, const std::string& otherwise = "") const {
    return has(name) ? all(name).back() : otherwise;
  }

 private:
  std::map<std::string, std::vector<std::string>> values_;
};

struct Command {
  std::string name;
  std::string summary;
  std::vector<Option> options;
  // Returns the exit status.
  int (*run)(const Arguments&);
};

inline Option run_argument(std::string name, std::string help) {
  return {.names = std::move(name), .value = "PATH", .help = std::move(help), .is_required = true};
}

inline Option trace_argument() { return run_argument("DIR", "A run's folder, or a trace's .otf2 file"); }

Command run_command();
Command report_command();
Command diff_command();
Command scaling_command();
Command advise_command();
Command what_if_command();
Command tune_command();
Command model_command();
Command calibrate_command();
Command check_command();
Command merge_command();
Command events_command();
Command doctor_command();

inline std::vector<Command> user_commands() {
  return {run_command(),     report_command(), diff_command(),  scaling_command(),   advise_command(),
          what_if_command(), tune_command(),   model_command(), calibrate_command(), check_command(),
          merge_command(),   events_command(), doctor_command()};
}

}  // namespace gpuprof::cli
