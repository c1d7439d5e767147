#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <filesystem>
#include <iostream>

#include "cli/command.hpp"
#include "cli/internal.hpp"
#include "common/message.hpp"
#include "common/text.hpp"
#include "config.h"

namespace gpuprof::cli {
namespace {

void declare(CLI::App& parser, const Option& option, std::vector<std::string>& values) {
  if (option.value.empty()) {
    parser.add_flag_callback(
        option.names, [&values] { values.emplace_back("1"); }, option.help);
    return;
  }
  if (option.ends_options) {
    parser.footer(option.names + "...: " + option.help +
                  (option.needs_dashes ? ", after --" : ", after the options or after --"));
    return;
  }
  CLI::Option* declared = parser.add_option(option.names, values, option.help);
  declared->type_name(option.is_positional() ? "" : option.value)->required(option.is_required);
  if (option.help.empty()) declared->group("");
  if (!option.takes_many && !option.may_repeat) declared->expected(1);
  if (!option.takes_many) declared->allow_extra_args(false);
  if (!option.choices.empty()) declared->check(CLI::IsMember(option.choices));
}

void refuse_unknown_command(const std::vector<Command>& commands, std::string_view word) {
  std::vector<std::string_view> names(commands.size());
  std::ranges::transform(commands, names.begin(), &Command::name);
  if (word.starts_with('-') || std::ranges::find(names, word) != names.end()) return;
  throw UsageError("there is no command " + std::string(word) + "; did you mean " +
                   std::string(nearest(word, names)) + "?");
}

// Moves the words of an option that ends the others out of `words`. CLI11 would read lists and options in
// them.
void take_trailing_words(const Command& command, std::vector<std::string>& words, Arguments& arguments) {
  const auto trailing = std::ranges::find(command.options, true, &Option::ends_options);
  if (trailing == command.options.end()) return;
  size_t first = 1;
  while (first < words.size() && (trailing->needs_dashes || words[first].starts_with('-')) &&
         words[first] != "--") {
    const auto option = std::ranges::find_if(command.options, [&](const Option& each) {
      return std::ranges::count(split(each.names, ','), words[first]) > 0;
    });
    if (option != command.options.end() && option->takes_word &&
        (first + 1 == words.size() || !option->takes_word(words[first + 1])))
      words.insert(words.begin() + static_cast<ptrdiff_t>(first) + 1, "1");
    first += option != command.options.end() && !option->value.empty() ? 2 : 1;
  }
  if (first >= words.size()) return;
  const auto split = words.begin() + static_cast<ptrdiff_t>(first);
  arguments.values(trailing->names).assign(*split == "--" ? split + 1 : split, words.end());
  words.erase(split, words.end());
}

int run(int argc, char** argv) {
  std::vector<Command> commands = user_commands();
  std::ranges::move(internal_commands(), std::back_inserter(commands));
  std::vector<Arguments> arguments(commands.size());
  CLI::App parser("Shows what a CUDA program's CPUs and GPUs did.", "gpuprof");
  parser.set_version_flag("--version", PACKAGE_STRING);
  parser.require_subcommand(1);
  for (size_t i = 0; i < commands.size(); ++i) {
    CLI::App& subparser = *parser.add_subcommand(commands[i].name, commands[i].summary);
    if (commands[i].summary.empty()) subparser.group("");
    for (const Option& option : commands[i].options)
      declare(subparser, option, arguments[i].values(option.long_name()));
  }
  if (argc < 2) {
    std::cerr << parser.help();
    return kWrongUsage;
  }
  std::vector<std::string> words(argv + 1, argv + argc);
  if (words.front() == "help") words.erase(words.begin()), words.emplace_back("--help");
  refuse_unknown_command(commands, words.front());
  const auto chosen = std::ranges::find(commands, words.front(), &Command::name);
  if (chosen != commands.end()) take_trailing_words(*chosen, words, arguments[chosen - commands.begin()]);
  try {
    parser.parse(std::vector<std::string>(words.rbegin(), words.rend()));
  } catch (const CLI::Success& request) {
    return parser.exit(request);
  } catch (const CLI::ExtrasError& error) {
    const std::vector<std::string> extras = parser.remaining(true);
    const auto is_there = [](const std::string& word) { return std::filesystem::exists(word); };
    throw UsageError(error.what() + std::string(std::ranges::all_of(extras, is_there)
                                                    ? "; did a pattern match too many runs?"
                                                    : ""));
  } catch (const CLI::ParseError& error) {
    throw UsageError(error.what());
  }
  if (chosen == commands.end()) throw UsageError("the command must come first");
  for (const Option& option : chosen->options) {
    if (option.is_required && !arguments[chosen - commands.begin()].has(option.long_name()))
      throw UsageError(option.names + " is required");
  }
  return chosen->run(arguments[chosen - commands.begin()]);
}

}  // namespace
}  // namespace gpuprof::cli

int main(int argc, char** argv) {
  using namespace gpuprof;
  try {
    const int status = cli::run(argc, argv);
    if (!std::cout.flush()) throw std::runtime_error("cannot write to standard output");
    return status;
  } catch (const cli::UsageError& error) {
    const bool has_command =
        argc > 1 && std::ranges::count(cli::user_commands(), argv[1], &cli::Command::name) > 0;
    tell_user(std::string(error.what()) + " (see gpuprof " + (has_command ? std::string(argv[1]) + " " : "") +
              "--help)");
    return cli::kWrongUsage;
  } catch (const std::exception& error) {
    tell_user(error.what());
    return cli::kFailure;
  }
}
