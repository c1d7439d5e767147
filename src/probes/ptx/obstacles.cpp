#include "probes/ptx/obstacles.hpp"

#include <algorithm>

#include "common/text.hpp"
#include "probes/abi/stamps.hpp"

namespace gpuprof::ptx {
namespace {

constexpr uint64_t kMaxParameterBytes = 32764;

// With the most padding that each could need.
uint64_t parameter_bytes(Tokens parameters) {
  uint64_t bytes = 0;
  uint64_t element = 0;
  for (size_t i = 1; i < parameters.size(); ++i) {
    const std::string_view token = parameters[i];
    const uint64_t number = parse_unsigned(token).value_or(0);
    const auto bits = token.size() > 2 && token[0] == '.' ? parse_unsigned(token.substr(2)) : std::nullopt;
    if (bits) element = *bits / 8;
    bytes += bits ? 2 * element : parameters[i - 1] == "[" ? number * element : number;
  }
  return bytes;
}

// The kernel first, and then every function of the module that it may call.
std::vector<const Function*> code_of(const Function& kernel, const Module& module) {
  std::vector<const Function*> reached = {&kernel};
  std::set<const Function*> known;
  const auto reach = [&](const Function* function) {
    if (!function->is_kernel && known.insert(function).second) reached.push_back(function);
  };
  for (size_t i = 0; i < reached.size(); ++i) {
    for (const Statement& statement : reached[i]->body) {
      if (statement.operation() == ".callprototype" || statement.operation() == ".calltargets") {
        for (const Function& function : module.functions()) reach(&function);
      } else if (statement.operation() == "call") {
        for (const std::string_view token : statement.tokens) {
          if (const Function* callee = module.definition_of(token)) reach(callee);
        }
      }
    }
  }
  return reached;
}

}  // namespace

std::string obstacle_to_twin(const Function& kernel, const Module& module) {
  if (module.is_for_debugging()) return "it is built with -G";
  if (parameter_bytes(kernel.parameters) + 2 * sizeof(events::ProbeArgument) > kMaxParameterBytes)
    return "its parameters leave no room for one more";
  const auto launches = [](std::string_view name) { return contains(name, "LaunchDevice"); };
  for (const Function* function : code_of(kernel, module)) {
    for (const Statement& statement : function->body) {
      const std::string_view operation = statement.operation();
      if (operation == "exit" && !function->is_kernel) return "a function that it calls ends the thread";
      if (operation == "setmaxnreg") return "it counts on its number of registers (setmaxnreg)";
      if (operation == "call" && std::ranges::any_of(statement.tokens, launches))
        return "it launches kernels";
      if ((operation == ".global" || operation == ".const") && function == &kernel)
        return "it defines a variable that a twin would not share";
    }
  }
  return "";
}

}  // namespace gpuprof::ptx
