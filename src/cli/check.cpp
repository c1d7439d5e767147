#include <iostream>

#include "cli/command.hpp"
#include "common/file.hpp"
#include "common/progress.hpp"
#include "otf2/read/reader.hpp"
#include "report/faults.hpp"

namespace gpuprof::cli {
namespace {

int run_check(const Arguments& arguments) {
  otf2::Reader reader(arguments.get("DIR"));
  const report::FaultPrinter printer(reader.definitions(), std::cout);
  analysis::Checker checker(reader.definitions(), temporary_folder(),
                            [&](const analysis::Fault& fault) { printer.print(fault); });
  {
    const Progress progress("checking", reader.event_count());
    reader.read(checker);
  }
  const analysis::Verdict verdict = checker.finish();
  printer.print(reader.anchor(), verdict);
  return verdict.faults == 0 ? 0 : kFailure;
}

}  // namespace

Command check_command() {
  return {"check", "Say whether a trace is sound, and name each fault", {trace_argument()}, run_check};
}

}  // namespace gpuprof::cli
