#include "tune/driver/program.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <future>
#include <system_error>

#include "common/install.hpp"
#include "common/message.hpp"
#include "common/text.hpp"
#include "tune/files.hpp"

namespace gpuprof::tune {
namespace {

namespace fs = std::filesystem;

constexpr int kSignalled = 128;
constexpr int kCannotRun = 127;

Words environment_with(const std::map<std::string, std::string>& variables) {
  Words entries;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    if (!variables.contains(std::string(text.substr(0, text.find('='))))) entries.emplace_back(text);
  }
  for (const auto& [name, value] : variables) entries.push_back(name + "=" + value);
  return entries;
}

File input_for(const Job& job) {
  struct stat status {};
  if (!job.input)
    return {fstat(STDIN_FILENO, &status) == 0 && S_ISREG(status.st_mode) ? "/proc/self/fd/0" : "/dev/null",
            O_RDONLY};
  const File written = File::temporary(temporary_folder());
  written.append(std::as_bytes(std::span(*job.input)));
  return {"/proc/self/fd/" + std::to_string(written.descriptor()), O_RDONLY};
}

std::string contents_of(const File& file) {
  std::string text(file.size(), '\0');
  file.read_at(0, std::as_writable_bytes(std::span(text)));
  return text;
}

std::string with_appended(const char* name, const std::string& item) {
  const char* const value = std::getenv(name);
  return value == nullptr || *value == '\0' ? item : std::string(value) + ":" + item;
}

}  // namespace

std::string Ran::failure() const {
  if (has_overrun) return "did not end in time";
  const std::vector<std::string_view> lines = split(trimmed(errors.empty() ? output : errors), '\n');
  const auto first_error =
      std::ranges::find_if(lines, [](std::string_view line) { return contains(line, "error"); });
  const std::string_view line = first_error != lines.end() ? *first_error : lines.back();
  return "ended with status " + std::to_string(status) +
         (line.empty() ? "" : ": " + printable(line.substr(0, 300)));
}

// `timeout` ends all that the command has started, also when this process is killed.
Ran run_job(const Job& job, const std::function<void()>& meanwhile) {
  Words command = {"timeout", "--kill-after=3", std::to_string(job.limit_seconds)};
  command.insert(command.end(), job.command.begin(), job.command.end());
  const Words environment = environment_with(job.variables);
  const std::vector<char*> words = pointers_to(command);
  const std::vector<char*> entries = pointers_to(environment);
  const std::array streams = {input_for(job), File::temporary(temporary_folder()),
                              File::temporary(temporary_folder())};
  const auto start = std::chrono::steady_clock::now();
  const pid_t child = fork();
  if (child < 0) throw std::system_error(errno, std::generic_category(), "fork");
  if (child == 0) {
    bool is_ready = prctl(PR_SET_PDEATHSIG, SIGTERM) == 0 && chdir(job.folder.c_str()) == 0;
    for (int i = 0; i < std::ssize(streams); ++i)
      is_ready = is_ready && dup2(streams[i].descriptor(), i) == i;
    if (is_ready) execvpe(words[0], words.data(), entries.data());
    _exit(kCannotRun);
  }
  std::future<Ran> ending = std::async(std::launch::async, [&] {
    int status = 0;
    if (waitpid(child, &status, 0) != child)
      throw std::system_error(errno, std::generic_category(), "waitpid");
    const double seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    return Ran{WIFEXITED(status) ? WEXITSTATUS(status) : kSignalled + WTERMSIG(status),
               job.limit_seconds > 0 && seconds >= job.limit_seconds, seconds, contents_of(streams[1]),
               contents_of(streams[2])};
  });
  while (meanwhile && ending.wait_for(std::chrono::milliseconds(100)) != std::future_status::ready)
    meanwhile();
  return ending.get();
}

TunerRan run_with_tuner(Job job, const Task& task) {
  const fs::path folder = task.folder;
  const auto files_beginning = [&](const char* prefix) {
    std::vector<fs::path> files;
    for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
      if (entry.path().filename().native().starts_with(prefix)) files.push_back(entry);
    }
    return files;
  };
  for (const char* prefix : {Task::kProgress, Task::kRestart, Task::kSurvey, Task::kUse}) {
    for (const fs::path& file : files_beginning(prefix)) fs::remove(file);
  }
  write_whole(job.variables[Task::kVariable] = folder / "task", json_of(task));
  job.variables["GPUPROF_MODE"] = "off";
  const std::string tuner = library_folder_from_program() / "libgpuprof-tune.so.0";
  if (task.step == Task::Step::use_winners) {
    // `timeout` is not to pay for loading it.
    job.command.insert(job.command.begin(), {"env", "LD_PRELOAD=" + with_appended("LD_PRELOAD", tuner)});
    job.variables["ASAN_OPTIONS"] = with_appended("ASAN_OPTIONS", "verify_asan_link_order=0");
  } else if (task.step != Task::Step::nothing) {
    job.variables["CUDA_INJECTION64_PATH"] = tuner;
  }
  const auto show_progress = [&, shown = size_t{0}]() mutable {
    const std::string text = contents_or_empty(folder / Task::kProgress);
    for (size_t end = 0; (end = text.find('\n', shown)) != std::string::npos; shown = end + 1)
      tell_user(printable(text.substr(shown, end - shown)));
  };
  const std::function<void()> meanwhile = show_progress;
  TunerRan ran{run_job(job, meanwhile)};
  meanwhile();
  for (const fs::path& file : files_beginning(Task::kSurvey))
    std::ranges::move(parsed<std::vector<SurveyedKernel>>(contents_or_empty(file)),
                      std::back_inserter(ran.survey));
  for (const fs::path& file : files_beginning(Task::kUse))
    ran.uses.push_back(parsed<Use>(contents_or_empty(file)));
  ran.wants_restart = fs::exists(folder / Task::kRestart);
  return ran;
}

}  // namespace gpuprof::tune
