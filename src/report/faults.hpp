// The output of `gpuprof check`.
#pragma once

#include <ostream>

#include "analysis/check/checker.hpp"

namespace gpuprof::report {

class FaultPrinter {
 public:
  FaultPrinter(const events::Definitions& definitions, std::ostream& out);

  void print(const analysis::Fault& fault) const;
  void print(const std::string& trace, const analysis::Verdict& verdict) const;

 private:
  const events::Definitions& definitions_;
  std::ostream& out_;
  std::unordered_map<events::LocationId, std::string> labels_;
};

}  // namespace gpuprof::report
