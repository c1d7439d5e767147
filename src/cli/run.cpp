#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <system_error>
#include <thread>

#include "cli/command.hpp"
#include "common/launch.hpp"
#include "common/message.hpp"
#include "common/settings.hpp"
#include "common/signals.hpp"
#include "common/text.hpp"
#include "run/launcher.hpp"
#include "spool/members.hpp"
#include "spool/run_folder.hpp"
#include "spool/writer.hpp"
#include "spooler/conclusion.hpp"

namespace gpuprof::cli {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

constexpr const char* kNobodyRecorded =
    "no program of the command could be recorded, as happens if it is statically linked";
constexpr int kCannotRun = 126;
constexpr int kNotFound = 127;

// GPUPROF_MAX_SIZE is --max-size.
std::string flag_of(const Variable& variable) {
  std::string flag = "--" + lower_case(variable.name.substr(variable.name.find('_') + 1));
  std::ranges::replace(flag, '_', '-');
  return flag;
}

// Empty if it takes that value.
std::string objection_to(const Variable& variable, const std::string& value) {
  try {
    Settings scratch;
    variable.apply(scratch, trimmed(value));
    return "";
  } catch (const std::invalid_argument& error) {
    return error.what();
  }
}

void export_flags(const Arguments& arguments) {
  for (const Variable& variable : variables()) {
    if (variable.help.empty() || !arguments.has(flag_of(variable))) continue;
    const std::string value = arguments.get(flag_of(variable));
    if (const std::string objection = objection_to(variable, value); !objection.empty())
      throw UsageError(flag_of(variable) + " " + value + ": " + objection);
    if (setenv(std::string(variable.name).c_str(), value.c_str(), 1) != 0) throw std::bad_alloc();
  }
}

Option option_for(const Variable& variable) {
  Option option{(variable.name == "GPUPROF_OUTPUT" ? "-o," : "") + flag_of(variable),
                std::string(variable.value),
                std::string(variable.help) + " (" + std::string(variable.name) + ")"};
  if (variable.value == "BOOL")
    option.takes_word = [&variable](const std::string& word) { return objection_to(variable, word).empty(); };
  return option;
}

uint64_t nanoseconds_on(auto clock) {
  return std::chrono::nanoseconds(decltype(clock)::now().time_since_epoch()).count();
}

// So that there is always a trace, and it says why it is empty.
class EmptyRecording {
 public:
  void write(const fs::path& folder, const std::vector<std::string>& command, const run::Ended& ended) const {
    const uint64_t end = nanoseconds_on(std::chrono::steady_clock());
    spool::Writer spool(spool::create_spool(folder, ended.pid), UINT64_MAX, nullptr);
    spool::Process process =
        spool::describe_process(ended.pid, command.front(), {command.begin() + 1, command.end()});
    process.realtime_ns = realtime_;
    spool.add(process);
    for (const uint64_t time : {start_, end}) spool.add(spool::ClockSample{time, time});
    spool.add(spool::Note{kNobodyRecorded});
    if (WIFEXITED(ended.wait_status))
      spool.add(spool::Exit{end, static_cast<uint32_t>(WEXITSTATUS(ended.wait_status))});
    spool.flush();
  }

 private:
  const uint64_t realtime_ = nanoseconds_on(std::chrono::system_clock());
  const uint64_t start_ = nanoseconds_on(std::chrono::steady_clock());
};

bool is_still_written(const fs::path& spool) {
  // A link to another host's disk cannot tell.
  return fs::exists(spool) && !File(spool, O_RDWR).try_lock();
}

// The spoolers need a moment after their processes. False if the command has left some running, whose spooler
// then finishes the run. One that was killed stays a member, and has nothing locked.
bool wait_for_spoolers(const fs::path& folder, bool has_spools) {
  for (auto waited = 0ms; waited < 3s; waited += 5ms) {
    if (spool::count_members(folder) <= 1) break;
    std::this_thread::sleep_for(5ms);
  }
  return spool::leave_members(folder) ||
         (has_spools && std::ranges::none_of(spool::spools_of(folder), is_still_written));
}

int record(const std::vector<std::string>& command, const Settings& settings, const fs::path& folder) {
  const EmptyRecording empty;
  run::arrange_injection(folder);
  const run::Ended ended = run::stand_in_for(command);
  if (WIFSIGNALED(ended.wait_status) && WTERMSIG(ended.wait_status) == kLibrarySignal)
    tell_user(
        "the program was ended by signal 33, which takes samples and which it must have reset past the C "
        "library; run it with --stacks off");
  const bool has_spools = settings.mode == Mode::trace;
  try {
    if (!wait_for_spoolers(folder, has_spools)) {
      tell_user("the command has left processes running; " + folder.string() +
                " is finished when they have ended");
      return run::end_like(ended.wait_status);
    }
    if (has_spools && spool::spools_of(folder).empty()) empty.write(folder, command, ended);
    if (!has_spools && spool::describe_profiles(folder).empty())
      tell_user(std::string("there is no profile: ") + kNobodyRecorded);
    spooler::conclude(folder, {settings.merge_at_exit, settings.is_quiet});
  } catch (const std::runtime_error& error) {
    tell_user(error.what());
  }
  return run::end_like(ended.wait_status);
}

// Empty if there is to be none.
fs::path open_folder(Settings settings, const std::string& program) {
  if (settings.mode == Mode::off) return {};
  try {
    // That of a `gpuprof run` around this one.
    settings.run_folder.clear();
    fs::path folder = spooler::open_run_folder(settings, settings.spool_dir, program);
    spool::join_members(folder);
    return folder;
  } catch (const std::runtime_error& error) {
    tell_user(std::string("not recording: ") + error.what());
    if (setenv("GPUPROF_MODE", "off", 1) != 0) throw std::bad_alloc();
    return {};
  }
}

int run_program(const Arguments& arguments) {
  export_flags(arguments);
  const Settings settings = settings_from_environment();
  const std::vector<std::string>& command = arguments.all("COMMAND");
  fs::path folder;
  try {
    // No one of the launched processes can own the folder: the ranks agree on it in MPI_Init.
    if (const auto launch = find_launch(getpid());
        launch && launch->size != 1U && !is_in_interactive_step()) {
      run::arrange_injection("");
      run::become(command);
    }
    for (const std::string& complaint : settings.complaints) tell_user(complaint);
    folder = open_folder(settings, command.front());
    if (folder.empty()) run::become(command);
    return record(command, settings, folder);
  } catch (const std::system_error& error) {
    tell_user(error.what());
    if (!folder.empty() && spool::leave_members(folder)) spool::release_run_folder(folder);
    return error.code() == std::errc::no_such_file_or_directory ? kNotFound : kCannotRun;
  }
}

}  // namespace

Command run_command() {
  Command command{"run", "Record an unmodified program and its child processes", {}, run_program};
  for (const Variable& variable : variables()) {
    if (!variable.help.empty()) command.options.push_back(option_for(variable));
  }
  command.options.push_back({.names = "COMMAND",
                             .value = "WORD",
                             .help = "The program and its arguments",
                             .is_required = true,
                             .takes_many = true,
                             .ends_options = true});
  return command;
}

}  // namespace gpuprof::cli
