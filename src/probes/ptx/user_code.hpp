// A user's probe, as nvcc has compiled it with gpuprof_probe.cuh.
#pragma once

#include "probes/abi/counts.hpp"
#include "probes/ptx/module.hpp"

namespace gpuprof::ptx {

class UserCode {
 public:
  struct Hook {
    // "start", "end", "block", or a class of instructions.
    std::string event;
    // "any", or a space's name.
    std::string space;
    // With its braces. It takes its inputs from registers that gpuprof_probe.cuh names.
    std::string body;

    // To be run in place. `label` is one that the twin does not use.
    std::string inlined(const std::string& label) const;
  };

  // Throws std::runtime_error, which says what the probe lacks or must not have.
  explicit UserCode(std::string_view compiled);

  // In the order of their words.
  const std::vector<events::ProbeResult>& results() const { return results_; }
  const std::vector<Hook>& hooks() const { return hooks_; }
  // The variables and functions that the hooks use.
  std::string support_for(const Module& module) const;

 private:
  void add_result(std::string_view variable);
  std::string renamed(std::string_view text) const;

  std::vector<events::ProbeResult> results_;
  std::vector<Hook> hooks_;
  std::map<std::string, std::string, std::less<>> new_names_;
  // Declarations by name, such as printf's.
  std::map<std::string, std::string> imports_;
  std::string support_;
};

}  // namespace gpuprof::ptx
