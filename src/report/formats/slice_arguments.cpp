#include "report/formats/slice_arguments.hpp"

#include <cmath>

namespace gpuprof::report {

SliceArguments arguments_of(const analysis::Slice& slice, const events::Definitions& definitions) {
  SliceArguments arguments;
  const analysis::SliceDetails& details = slice.details;
  if (const auto line = definitions.source_lines.find(details.launch_line - 1);
      details.launch_line != 0 && line != definitions.source_lines.end())
    arguments.emplace_back("launched at", line->second.file + ':' + std::to_string(line->second.line));
  for (const auto& [name, value] : {std::pair("bytes", details.bytes),
                                    {"blocks", details.blocks},
                                    {"threads per block", details.threads_per_block},
                                    {"registers", details.registers},
                                    {"calls", details.calls}}) {
    if (value != 0) arguments.emplace_back(name, value);
  }
  for (const auto& [name, value] : slice.counts) {
    if (std::isfinite(value)) arguments.emplace_back(*name, value);
  }
  return arguments;
}

}  // namespace gpuprof::report
