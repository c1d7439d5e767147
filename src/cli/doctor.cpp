#include <fmt/format.h>

#include <iostream>

#include "cli/command.hpp"
#include "common/text.hpp"
#include "counters/diagnosis.hpp"

namespace gpuprof::cli {
namespace {

int run_doctor(const Arguments& /*arguments*/) {
  using State = counters::Diagnosis::State;
  int status = 0;
  for (const counters::Diagnosis& result : counters::diagnose()) {
    const char* state = result.state == State::ok       ? "ok"
                        : result.state == State::failed ? "FAILED"
                                                        : "not tried";
    std::cout << fmt::format("{:<9}  {}: {}\n", state, result.subject, printable(result.finding));
    if (!result.remedy.empty()) std::cout << fmt::format("{:<9}  Remedy: {}\n", "", result.remedy);
    if (result.state != State::ok) status = kFailure;
  }
  return status;
}

}  // namespace

Command doctor_command() {
  return {"doctor",
          "Try the driver, CUPTI and the permission to count, and give each fault's remedy",
          {},
          run_doctor};
}

}  // namespace gpuprof::cli
