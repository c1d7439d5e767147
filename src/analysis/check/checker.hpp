#pragma once

#include <vector>

#include "analysis/check/rule.hpp"

namespace gpuprof::analysis {

struct Verdict {
  uint64_t events = 0;
  uint64_t faults = 0;
  // Records that a declared gap left without their partner.
  uint64_t unmatched = 0;
};

// Applies every rule of a sound trace.
class Checker final : public events::Sink {
 public:
  Checker(const events::Definitions& definitions, const std::filesystem::path& scratch,
          std::function<void(const Fault&)> receive);

  void begin_location(const events::Location& location) override;
  void add(const events::Event& event) override;
  void end_location() override;
  Verdict finish();

 private:
  Findings findings_;
  std::vector<std::unique_ptr<Rule>> rules_;
  uint64_t events_ = 0;
};

}  // namespace gpuprof::analysis
