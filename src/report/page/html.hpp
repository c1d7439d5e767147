#pragma once

#include <ostream>

#include "analysis/advice/advice.hpp"
#include "analysis/timeline/overview.hpp"
#include "analysis/waits/critical_path.hpp"
#include "report/source_files.hpp"

namespace gpuprof::report {

struct PageContents {
  std::string title;
  // The run, and then others of the same program with counters.
  std::span<const profile::Profile> runs;
  const analysis::advice::Advice& advice;
  SourceFiles sources;
  // Both are null if the run has no trace.
  const events::Definitions* definitions;
  const analysis::Overview* overview;
  std::vector<analysis::CriticalSpan> critical{};
};

// One file that needs no network: src/report/page, with the run as JSON in it.
void write_html(const PageContents& contents, std::ostream& out);

}  // namespace gpuprof::report
