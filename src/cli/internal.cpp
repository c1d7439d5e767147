// The commands that the runtime starts, so that symbols and OTF2 stay out of the program, and one for the
// build.

#include "cli/internal.hpp"

#include <unistd.h>

#include <iostream>

#include "cli/describe.hpp"
#include "common/settings.hpp"
#include "common/text.hpp"
#include "run/live_profile.hpp"
#include "spooler/spooler.hpp"
#include "symbols/excluded.hpp"

namespace gpuprof::cli {
namespace {

int follow_program(const Arguments& arguments) {
  run::follow(arguments.get("SPOOL"), STDIN_FILENO, settings_from_environment().is_quiet);
  return 0;
}

int spool_family(const Arguments& arguments) {
  spooler::serve_family({static_cast<pid_t>(parse_unsigned(arguments.get("PID")).value()),
                         arguments.get("PROGRAM"), arguments.get("CLOCK") == "tsc", arguments.get("RUN")});
  return 0;
}

int list_excluded(const Arguments& arguments) {
  auto [ranges, idle_entries] =
      symbols::excluded_functions(arguments.get("MODULE"), SelectFile::read(arguments.get("FILE")));
  ranges.emplace_back(0, 0);
  std::cout.write(reinterpret_cast<const char*>(ranges.data()),
                  static_cast<std::streamsize>(ranges.size() * sizeof ranges.front()));
  for (const std::string& entry : idle_entries) std::cout << entry << '\n';
  return 0;
}

int describe(const Arguments& arguments) {
  const std::string what = arguments.get("WHAT");
  if (what == "commands") describe_commands(user_commands(), std::cout);
  if (what == "variables") describe_variables(std::cout);
  if (what == "words") list_words(user_commands(), std::cout);
  return 0;
}

}  // namespace

std::vector<Command> internal_commands() {
  return {{"follow", "", {{"SPOOL", "PATH", "", {}, true}}, follow_program},
          {"spool",
           "",
           {{"PID", "NUMBER", "", {}, true},
            {"PROGRAM", "PATH", "", {}, true},
            {"CLOCK", "WORD", "", {"tsc", "monotonic"}, true},
            {"RUN", "WORD", "", {}, true}},
           spool_family},
          {"describe", "", {{"WHAT", "WORD", "", {"commands", "variables", "words"}, true}}, describe},
          {"list-excluded",
           "",
           {{"FILE", "PATH", "", {}, true}, {"MODULE", "PATH", "", {}, true}},
           list_excluded}};
}

}  // namespace gpuprof::cli
