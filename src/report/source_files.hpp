// Reads the sources that a run names, which may have moved since it was recorded.
#pragma once

#include <string>
#include <vector>

namespace gpuprof::report {

struct SourceFiles {
  // They come before the recorded place. In each, the longest ending of a file's path that is there counts.
  std::vector<std::string> folders;

  // Empty if it cannot be read.
  std::vector<std::string> lines_of(const std::string& file) const;
};

}  // namespace gpuprof::report
