#include <unistd.h>

#include <fstream>
#include <iostream>

#include "analysis/model/machine_file.hpp"
#include "cli/machines.hpp"
#include "cli/output.hpp"
#include "common/message.hpp"
#include "common/text.hpp"
#include "run/calibration.hpp"

namespace gpuprof::cli {
namespace {

// An earlier file stays until the new one is whole.
void save_machine(const std::filesystem::path& file, const std::string& text) {
  if (file.empty()) throw std::runtime_error("HOME is not set, so give --output");
  std::filesystem::create_directories(file.parent_path());
  const std::string partial = file.string() + "." + std::to_string(getpid());
  if (!(std::ofstream(partial) << text << std::flush))
    throw std::system_error(errno, std::generic_category(), "cannot write " + partial);
  std::filesystem::rename(partial, file);
  tell_user("saved " + file.string());
}

int run_calibrate(const Arguments& arguments) {
  constexpr uint64_t kLastDevice = 9999;
  const std::string device = arguments.get("--device", "0");
  if (parse_unsigned(device).value_or(UINT64_MAX) > kLastDevice)
    throw UsageError("--device must be a GPU's number, and not " + device);
  const std::optional<std::string> text = run::run_microbenchmarks(device);
  if (!text) return kFailure;
  // First, so that the figures are not lost if they cannot be saved.
  std::cout << *text << std::flush;
  events::Machine machine;
  try {
    machine = analysis::model::parse_machine(*text);
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(std::string("the measurement is not saved: ") + error.what());
  }
  if (arguments.has("--output")) {
    write_output(arguments, [&](std::ostream& out) { out << *text; });
  } else {
    save_machine(own_machine_file(machine.name), *text);
  }
  return 0;
}

}  // namespace

Command calibrate_command() {
  return {"calibrate",
          "Measure an idle GPU, for model and advise",
          {{"--device", "NUMBER", "The GPU, under CUDA_VISIBLE_DEVICES (default 0)"},
           output_option("Save the machine file here, and not where model and advise find it")},
          run_calibrate};
}

}  // namespace gpuprof::cli
