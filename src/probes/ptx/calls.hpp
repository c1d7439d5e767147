// The calls of a module's functions, and how a twin comes to call the twins of its callees.
#pragma once

#include "probes/ptx/counting_probes.hpp"

namespace gpuprof::ptx {

class CallGraph {
 public:
  explicit CallGraph(const Module& module);

  // Those that the module defines, and that a call through a pointer may mean.
  const std::vector<const Function*>& pointed_to() const { return pointed_to_; }
  // All that it may come to call, defined or only declared. It is among them if it is recursive. CUDA's own
  // functions, such as printf, are left out.
  std::set<const Function*> reached_from(const Function& function) const;

 private:
  std::vector<const Function*> pointed_to_;
  std::map<const Function*, std::set<const Function*>> callees_;
};

// Its instrument() throws std::runtime_error for a call that it cannot change.
std::unique_ptr<Probe> call_probe(const CountingSite& site, const CallGraph& calls,
                                  std::function<std::string(const Function&)> name_of_twin);

}  // namespace gpuprof::ptx
