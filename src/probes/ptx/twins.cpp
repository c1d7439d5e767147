#include "probes/ptx/twins.hpp"

#include <set>
#include <utility>

#include "probes/abi/stamps.hpp"
#include "probes/ptx/editor.hpp"
#include "probes/ptx/obstacles.hpp"

namespace gpuprof::ptx {
namespace {

std::string twin_of(const Function& kernel, Detail detail) {
  Twin twin(kernel, events::TwinName{kernel.name, parameters_of(kernel), detail == Detail::blocks}.text());
  TimingProbe(detail).instrument(twin);
  return twin.text();
}

}  // namespace

std::string_view kernel_of_twin(std::string_view name) {
  return events::TwinName::parse(name).value_or(events::TwinName()).kernel;
}

Twinned add_twins(std::string_view text, Detail detail) {
  const Module module(text);
  std::set<std::string_view> twinned;
  for (const Function& function : module.functions()) twinned.insert(kernel_of_twin(function.name));
  Editor editor(text);
  std::vector<Refusal> refusals;
  for (const Function& kernel : module.functions()) {
    if (!kernel.is_kernel || twinned.contains(kernel.name) || !kernel_of_twin(kernel.name).empty()) continue;
    std::string reason = obstacle_to_twin(kernel, module);
    if (reason.empty()) {
      editor.add_after(kernel.text, "\n" + twin_of(kernel, detail));
    } else {
      refusals.push_back({std::string(kernel.name), std::move(reason)});
    }
  }
  return {std::move(editor).finish(), std::move(refusals)};
}

Twinned remove_twins(std::string_view text, const std::string& reason) {
  const Module module(text);
  Editor editor(text);
  std::vector<Refusal> refusals;
  for (const Function& function : module.functions()) {
    const std::string_view kernel = kernel_of_twin(function.name);
    if (kernel.empty()) continue;
    editor.replace(function.text, "");
    refusals.push_back({std::string(kernel), reason});
  }
  return {std::move(editor).finish(), std::move(refusals)};
}

}  // namespace gpuprof::ptx
