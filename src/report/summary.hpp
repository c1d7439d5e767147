// The default text report, which answers first and fits on a screen.
#pragma once

#include "analysis/advice/advice.hpp"
#include "report/formats/terminal.hpp"
#include "report/tables/declaration.hpp"

namespace gpuprof::report {

// Findings beyond these are not shown, so they need no replay.
inline constexpr size_t kReplayedForSummary = 7;

// `run_words` name the run in a shell's command. With `least_share`, a ranking has every row that is that
// much of the run, however long the summary gets. `call_tree` may be empty, and does not count towards that
// length.
void write_summary(const RunTotals& run, const analysis::advice::Advice& advice, const std::string& run_words,
                   std::optional<double> least_share, const Table& call_tree, const Terminal& terminal);

// The call tree down to a depth, without the branches in which nothing takes `least_seconds`.
Table pruned_call_tree(const RunTotals& run, size_t depth, double least_seconds);

}  // namespace gpuprof::report
