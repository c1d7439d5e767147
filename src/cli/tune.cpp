#include <fcntl.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <iostream>
#include <thread>

#include "cli/output.hpp"
#include "cuda/devices.hpp"
#include "cuda/sensors.hpp"
#include "report/tuning.hpp"
#include "symbols/members.hpp"
#include "tune/driver/request.hpp"
#include "tune/files.hpp"
#include "tune/search/constraint.hpp"

namespace gpuprof::cli {
namespace {

constexpr double kUsualBudgetSeconds = 100;
constexpr size_t kMostBuilds = 16;

double positive_number_of(const Arguments& arguments, const std::string& option, double otherwise,
                          double most, const char* example) {
  if (!arguments.has(option)) return otherwise;
  const std::string text(trimmed(arguments.get(option)));
  double number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || *end != '\0' || !(number > 0 && number <= most))
    throw UsageError(fmt::format("{} takes a number above 0 and up to {}, such as {}, and not {}", option,
                                 most, example, text));
  return number;
}

tune::Parameter parameter_of(const std::string& word) {
  const size_t sign = std::min(word.find('='), word.size());
  tune::Parameter parameter{std::string(trimmed(word.substr(0, sign))), {}};
  for (const std::string_view value :
       list_items(std::string_view(word).substr(std::min(sign + 1, word.size())))) {
    if (std::ranges::count(parameter.values, value) == 0) parameter.values.emplace_back(value);
  }
  if (parameter.values.empty() || !std::ranges::all_of(parameter.values, [&](const std::string& value) {
        return tune::is_plain_macro(parameter.name, value);
      }))
    throw UsageError(
        "--param takes a macro's name and values of letters, digits and _ . + -, such as TILE=8,16,32, and "
        "not " +
        word);
  return parameter;
}

tune::Space space_of(const Arguments& arguments) {
  std::vector<tune::Parameter> parameters;
  for (const std::string& word : arguments.all("--param")) {
    const std::string name = parameters.emplace_back(parameter_of(word)).name;
    if (std::ranges::count(parameters, name, &tune::Parameter::name) > 1)
      throw UsageError("--param " + name + " is given twice");
  }
  std::vector<tune::Constraint> constraints;
  std::string subject;
  try {
    for (const std::string& text : arguments.all("--constraint")) {
      subject = "--constraint " + text.substr(0, 100) + ": ";
      constraints.emplace_back(text, parameters);
    }
    subject = "";
    tune::Space space(parameters, [&](const tune::Configuration& configuration) {
      return std::ranges::all_of(constraints,
                                 [&](const tune::Constraint& each) { return each.holds_for(configuration); });
    });
    if (space.points.empty()) throw UsageError("no configuration meets the constraints");
    return space;
  } catch (const std::invalid_argument& error) {
    throw UsageError(subject + error.what());
  }
}

std::function<double()> energy_of_gpus() {
  std::vector<cuda::Sensors> sensors;
  for (uint32_t device = 0, count = cuda::initialise_and_count_devices(); device < count; ++device)
    sensors.emplace_back(cuda::describe_device(device).uuid);
  return [sensors] {
    uint64_t millijoules = 0;
    for (const cuda::Sensors& each : sensors) millijoules += each.read(cuda::Sensor::energy_millijoules);
    return static_cast<double>(millijoules) / 1000;
  };
}

// nvcc gives each kernel a function on the host with the same parameters.
tune::MemberNames members_of(const tune::SurveyedKernel& kernel) {
  tune::MemberNames names;
  for (auto file = kernel.modules.begin(); file != kernel.modules.end() && names.empty(); ++file) {
    for (auto& [parameter, offset, bytes, path] :
         symbols::members_of_parameters(*file, "__device_stub_" + kernel.symbol))
      names.try_emplace({parameter, offset, bytes}, std::move(path));
  }
  return names;
}

tune::Request request_of(const Arguments& arguments) {
  tune::Request request{
      .command = arguments.all("COMMAND"),
      .patterns = arguments.all("--kernels"),
      .budget_seconds = positive_number_of(arguments, "--budget", kUsualBudgetSeconds, 1e7, "60"),
      .tolerance = positive_number_of(arguments, "--tolerance", 0, 1, "1e-5"),
      .check = arguments.get("--check"),
      .members_of = members_of,
      .build = arguments.get("--build"),
      .objective = arguments.get("--objective", "time")};
  for (const char* option : {"--build", "--constraint", "--jobs", "--objective"}) {
    if (arguments.has(option) && !arguments.has("--param") && arguments.get(option) != "time")
      throw UsageError(std::string(option) + " goes with --param");
  }
  if (!arguments.has("--param")) return request;
  if (request.build.empty())
    throw UsageError("--param needs --build, with the command that builds the program");
  request.space = space_of(arguments);
  const auto cores = static_cast<double>(std::min<size_t>(std::thread::hardware_concurrency(), kMostBuilds));
  request.jobs = std::ceil(positive_number_of(arguments, "--jobs", std::max(cores, 2.0), 256, "4"));
  if (request.objective == "energy") request.joules = energy_of_gpus();
  return request;
}

int run_tune(const Arguments& arguments) {
  namespace fs = std::filesystem;
  tune::Request request = request_of(arguments);
  const size_t width = terminal_width(arguments);
  const std::string file = arguments.get("--output", tune::kUsualTuningFile);
  for (const std::string& path : {file, arguments.get("--t4", file)}) {
    if (fs::is_directory(path) || !fs::is_directory(fs::absolute(path).parent_path()))
      throw std::runtime_error("cannot write the file " + path);
  }
  request.folder = fs::weakly_canonical(fs::absolute(
      (fs::exists(file) && !fs::is_regular_file(file) ? tune::kUsualTuningFile : file) + ".search"));
  const bool is_new = fs::create_directory(request.folder);
  const File lock(request.folder / "lock", O_WRONLY | O_CREAT);
  if (!lock.try_lock()) throw std::runtime_error("another gpuprof tune is using " + request.folder.string());
  tune::Outcome outcome;
  try {
    outcome = request.space ? tune::tune_macros(request) : tune::tune_kernels(request);
  } catch (const std::runtime_error&) {
    if (is_new) fs::remove_all(request.folder);
    throw;
  }
  const bool is_json = arguments.get("--format") == "json";
  (is_json ? std::cerr : std::cout) << outcome.shown.output << std::flush;
  std::cerr << outcome.shown.errors;
  tune::write_whole(file, tune::json_of(outcome.tuning));
  if (arguments.has("--t4"))
    tune::write_whole(arguments.get("--t4"), tune::t4_of(outcome.trials, outcome.tuning.objective));
  fs::remove_all(request.folder);
  if (is_json) {
    std::cout << tune::json_of(outcome.tuning);
  } else {
    report::write_tuning(outcome.tuning, file, {std::cout, width});
  }
  return 0;
}

}  // namespace

Command tune_command() {
  return {
      "tune",
      "Make a program's kernels faster, and prove it",
      {{.names = "--kernels",
        .value = "PATTERN",
        .help = "Tune these kernels, and not those that take the most time",
        .may_repeat = true},
       {"--budget", "SECONDS", "About how long it may all take (100)"},
       {"--tolerance", "ERROR", "The relative error that results may have, which allows fast maths"},
       {"--check", "COMMAND",
        "A shell command that gets the program's output, and fails if the result is wrong"},
       {.names = "--param",
        .value = "NAME=A,B",
        .help = "Search these values of a macro, by building the program with each",
        .may_repeat = true},
       {"--build", "COMMAND", "The shell command that builds the program, for --param"},
       {.names = "--constraint",
        .value = "CONDITION",
        .help = "A condition on the parameters, written as in C",
        .may_repeat = true},
       {"--objective",
        "WHAT",
        "For --param: the kernels' time (the default), the program's, or the GPUs' energy",
        {"time", "wall", "energy"}},
       {"-j,--jobs", "N", "So many builds at once, each in a copy of this folder; with 1 they are made here"},
       {"--format", "FORMAT", "The form of the report", {"text", "json"}},
       output_option(std::string("The tuning file, which is JSON (") + tune::kUsualTuningFile + ")"),
       {"--t4", "FILE", "Also write every try, as Kernel Tuner's T4 results"},
       width_option(),
       {.names = "COMMAND",
        .value = "WORD",
        .help = "The program and its arguments",
        .is_required = true,
        .takes_many = true,
        .ends_options = true}},
      run_tune};
}

}  // namespace gpuprof::cli
