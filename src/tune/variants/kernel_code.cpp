#include "tune/variants/kernel_code.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>

#include "common/demangle.hpp"
#include "common/hash.hpp"
#include "common/text.hpp"

namespace gpuprof::tune {
namespace {

using ptx::Function;
using ptx::Statement;

bool is_private(const Statement& statement) {
  return !statement.tokens.empty() &&
         contains_any(statement.tokens.front(), {".shared", ".local", ".param", ".const"});
}

bool names(const Function& function, std::string_view name) {
  return std::ranges::any_of(function.body, [&](const Statement& statement) {
    return std::ranges::count(statement.tokens, name) > 0;
  });
}

// A loop with a load that sees what others write meanwhile.
bool may_wait(const Function& function) {
  std::map<std::string_view, const Statement*> labels;
  const Statement* watching = nullptr;
  for (const Statement& statement : function.body) {
    if (statement.is_label) labels[statement.tokens.front()] = &statement;
    if (statement.operation() == "ld" && !is_private(statement) &&
        contains_any(statement.tokens.front(), {".volatile", ".acquire", ".relaxed", ".mmio"}))
      watching = &statement;
    if (statement.operation() != "bra" || watching == nullptr) continue;
    if (const auto top = labels.find(statement.tokens.back()); top != labels.end() && top->second < watching)
      return true;
  }
  return false;
}

std::string obstacle_of_call(std::string_view callee) {
  if (callee.empty()) return "it calls a function through a pointer";
  if (callee == "vprintf") return "it prints";
  if (callee == "malloc" || callee == "free") return "it uses the GPU's heap";
  if (contains_any(callee, {"LaunchDevice", "cudaGraphLaunch", "GetParameterBuffer"}))
    return "it launches kernels";
  return callee == "__assertfail"
             ? ""
             : "it calls " + demangled(std::string(callee)) + ", which another file defines";
}

std::string line_beginning(std::string_view text, std::string_view directive) {
  const std::string_view rest = text.substr(std::min(text.find(directive), text.size()));
  return std::string(rest.substr(0, rest.find('\n'))) + "\n";
}

}  // namespace

bool Variable::is_compilers() const {
  return starts_with_any(name, {"$", "__cudart", "__const", "__unnamed"});
}

// cicc gives each a line of its own.
std::vector<Variable> variables_of(const ptx::Module& module, std::string_view text) {
  std::vector<Variable> variables;
  auto function = module.functions().begin();
  for (std::string_view line : split(text, '\n')) {
    while (function != module.functions().end() && function->text.end() <= line.begin()) ++function;
    line = trimmed(line);
    if ((function != module.functions().end() && function->text.begin() <= line.begin()) ||
        !line.ends_with(';'))
      continue;
    const auto tokens = ptx::tokens_of(line.substr(0, line.find_first_of("[=;")));
    const auto space = std::ranges::find_if(tokens, [](std::string_view token) {
      return token == ".global" || token == ".const" || token == ".shared";
    });
    if (space != tokens.end()) variables.push_back({tokens.back(), *space, line.substr(0, line.size() - 1)});
  }
  return variables;
}

std::string_view callee_of(const Statement& call) {
  for (const ptx::Tokens operand : call.operands()) {
    if (operand.front() != "(") return operand.front().starts_with('%') ? "" : operand.front();
  }
  return "";
}

bool may_write_global_memory(const Statement& statement) {
  const std::string_view operation = statement.operation();
  if (operation == "cp")
    return !statement.tokens.front().starts_with("cp.async.c") &&
           contains(statement.tokens.front(), ".global.shared");
  return !is_private(statement) &&
         (operation == "st" || operation == "atom" || operation == "red" || operation == "multimem" ||
          operation == "discard" || (operation == "wmma" && statement.has_modifier("store")));
}

KernelCode::KernelCode(const ptx::Module& module, std::string_view text, std::string_view symbol)
    : module_(module), text_(text), functions_{module.definition_of(symbol)} {
  if (functions_.front() == nullptr || !kernel().is_kernel)
    throw std::runtime_error("its module's PTX does not have it");
  std::set<std::string_view> named;
  for (size_t i = 0; i < functions_.size(); ++i) {
    for (const Statement& statement : functions_[i]->body) {
      named.insert(statement.tokens.begin(), statement.tokens.end());
      if (statement.operation() != "call") continue;
      const Function* const defined = module.definition_of(callee_of(statement));
      const Function* const callee =
          defined != nullptr ? defined : module.declaration_of(callee_of(statement));
      auto& known = defined != nullptr ? functions_ : declared_;
      if (callee != nullptr && std::ranges::count(known, callee) == 0) known.push_back(callee);
    }
  }
  std::ranges::copy_if(variables_of(module, text), std::back_inserter(variables_),
                       [&](const Variable& variable) { return named.contains(variable.name); });
}

// Labels are numbered through the file.
std::string KernelCode::hash() const {
  std::string code;
  std::map<std::string_view, size_t> labels;
  for (const Function* function : functions_) {
    for (const std::string_view token : ptx::tokens_of(function->text)) {
      code += token.starts_with('$') ? std::to_string(labels.try_emplace(token, labels.size()).first->second)
                                     : token;
      code += ' ';
    }
  }
  return fmt::format("{:016x}", hash_of(code));
}

std::string KernelCode::obstacle() const {
  if (module_.is_for_debugging()) return "it was built with -G";
  if (contains_any(kernel().header(), {".explicitcluster", ".reqnctapercluster"}))
    return "it runs in clusters";
  for (const Function* function : functions_) {
    if (may_wait(*function)) return "it may wait for other work, as it reads volatile memory in a loop";
    for (const Statement& statement : function->body) {
      if (statement.operation() == "sust" || statement.operation() == "sured")
        return "it writes to a surface";
      if (statement.operation() != "call" || module_.definition_of(callee_of(statement)) != nullptr) continue;
      if (std::string why = obstacle_of_call(callee_of(statement)); !why.empty()) return why;
    }
  }
  return "";
}

// Two floats that were taken for a double would have one of them checked hardly at all.
uint32_t KernelCode::float_bytes() const {
  for (const Function* function : functions_) {
    for (const Statement& statement : function->body) {
      if (may_write_global_memory(statement) &&
          (statement.has_modifier("f32") || statement.has_modifier("b32")))
        return sizeof(float);
    }
  }
  const bool has_doubles =
      std::ranges::any_of(functions_, [](const Function* each) { return contains(each->text, ".f64"); });
  return has_doubles ? sizeof(double) : sizeof(float);
}

bool KernelCode::adds_floats_atomically() const {
  return std::ranges::any_of(functions_, [](const Function* function) {
    return std::ranges::any_of(function->body, [](const Statement& statement) {
      return (statement.operation() == "atom" || statement.operation() == "red") &&
             contains_any(statement.tokens.front(), {".f32", ".f64", ".cas"});
    });
  });
}

std::string KernelCode::alone(std::string_view kernel_text,
                              const std::map<std::string_view, uint64_t>& addresses) const {
  std::string text =
      line_beginning(text_, ".version") + line_beginning(text_, ".target") + ".address_size 64\n";
  for (const Variable& variable : variables_) {
    if (addresses.contains(variable.name)) continue;
    std::string_view declaration = variable.declaration;
    if (variable.space != ".shared" && declaration.starts_with(".extern"))
      declaration.remove_prefix(declaration.find(' '));
    // The program's values take the place of the first ones, which may name other variables.
    if (!variable.is_compilers()) declaration = declaration.substr(0, declaration.find('='));
    text += std::string(declaration) + ";\n";
  }
  for (const Function* function : declared_) text += ".extern " + std::string(function->text) + ";\n";
  for (const Function* function : std::span(functions_).subspan(1))
    text += std::string(function->header()) + ";\n";
  for (const Function* function : functions_) {
    std::string definition(function == &kernel() && !kernel_text.empty() ? kernel_text : function->text);
    // A register can stand wherever a variable's address can.
    for (const auto& [name, address] : addresses) {
      if (names(*function, name))
        definition.insert(definition.find('{') + 1,
                          fmt::format("\n.reg .b64 {0};\nmov.u64 {0}, {1};\n", name, address));
    }
    text += definition + "\n";
  }
  return text;
}

}  // namespace gpuprof::tune
