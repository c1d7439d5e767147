#include "probes/ptx/calls.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "common/text.hpp"
#include "probes/ptx/editor.hpp"

namespace gpuprof::ptx {
namespace {

// As in call (RESULT), TARGET, (ARGUMENTS), PROTOTYPE.
struct Call {
  Call(const Statement& statement, const Module& module) {
    const std::vector<Tokens> operands = statement.operands();
    auto operand = std::ranges::find_if(operands, [](Tokens tokens) { return tokens.front() != "("; });
    if (operand == operands.end()) throw std::runtime_error("a call has no target");
    target = text_of(*operand);
    if (++operand != operands.end() && operand->front() == "(") arguments = *operand++;
    is_indirect = operand != operands.end();
    callee = module.definition_of(target);
    const bool is_cudas = target == "vprintf" || target == "malloc" || target == "free" ||
                          starts_with_any(target, {"__assertfail", "__cuda_", "__cudaCDP", "cudaCG",
                                                   "cudaGraphSet", "cudaGraphKernelNode"});
    if (callee == nullptr && !is_cudas) callee = module.declaration_of(target);
  }

  std::string_view target;
  Tokens arguments;
  bool is_indirect = false;
  const Function* callee = nullptr;
};

// `list` has its parentheses, or is empty and belongs behind `before`.
void extend(Editor& editor, std::string_view before, Tokens list, const std::string& separator,
            const std::string& item) {
  if (list.empty()) return editor.add_after(before, separator + "(" + item + ")");
  editor.replace(list.back(), (list.size() > 2 ? ", " : "") + item + ")");
}

void redirect(Editor& editor, const Call& call, const std::string& target) {
  editor.replace(call.target, target);
  extend(editor, call.target, call.arguments, ", ", "%gpuprof_callees");
}

class CallProbe final : public Probe {
 public:
  CallProbe(const CountingSite& site, const CallGraph& calls,
            std::function<std::string(const Function&)> name_of_twin)
      : site_(site), calls_(calls), name_of_twin_(std::move(name_of_twin)) {}

  void instrument(Twin& twin) override {
    for (size_t block = 0; block < site_.blocks.size(); ++block) {
      for (const Statement* statement : site_.blocks.instructions[block]) {
        if (statement->operation() != "call") continue;
        const Call call(*statement, site_.module);
        if (call.is_indirect) {
          call_by_pointer(twin, *statement, call, site_.blocks.nesting[block].depth);
        } else if (call.callee != nullptr) {
          Editor editor(statement->text);
          redirect(editor, call, use(*call.callee));
          twin.replace(statement->text, fixed(std::move(editor).finish()));
        }
      }
    }
  }

 private:
  std::string use(const Function& callee) {
    std::string name = name_of_twin_(callee);
    site_.counters.note_callee(name);
    return name;
  }

  // The pointer is compared with each function that it may mean. One of another file is called as it is.
  void call_by_pointer(Twin& twin, const Statement& statement, const Call& call, uint32_t depth) {
    const Scope* const scope = twin.call_around(statement);
    const std::vector<Statement>& body = twin.function().body;
    const auto prototype = std::ranges::find_if(body, [&](const Statement& each) {
      return each.scope == statement.scope && each.operation() == ".callprototype";
    });
    if (scope == nullptr || prototype == body.end() || &*prototype > &statement || !statement.guard.empty())
      throw std::runtime_error("it calls through a pointer in inline PTX");

    // As in .callprototype (RESULT) _ (PARAMETERS).
    const Tokens tokens = prototype->tokens;
    const auto name = tokens[1] == "(" ? std::ranges::find(tokens, ")") + 1 : tokens.begin() + 1;
    const auto last = std::find(name, tokens.end(), ")");
    const Tokens parameters = last != tokens.end() ? Tokens(name + 1, last + 1) : Tokens();
    Editor editor(scope->text);
    extend(editor, *name, parameters, " ", ".param .b64 _");
    redirect(editor, call, "%gpuprof_x");

    std::string code = "\tmov.pred %gpuprof_q, 0;\n\tmov.u64 %gpuprof_x, 0;\n";
    for (const Function* function : calls_.pointed_to()) {
      if (std::ssize(parameters) > 0 &&
          static_cast<size_t>(std::ranges::count(parameters, ".param")) != parameters_of(*function))
        continue;
      code += fmt::format(R"(	{{
	.reg .b64 %gpuprof_function;
	mov.u64 %gpuprof_function, {0};
	setp.eq.u64 %gpuprof_p, %gpuprof_function, {1};
	mov.u64 %gpuprof_function, {2};
	selp.b64 %gpuprof_x, %gpuprof_function, %gpuprof_x, %gpuprof_p;
	or.pred %gpuprof_q, %gpuprof_q, %gpuprof_p;
	}}
)",
                          function->name, call.target, use(*function));
    }
    const Counters::Value strangers = site_.counters.new_counter(depth);
    site_.counters.attribute(site_.module.line_of(statement), events::kUncountedCalls, strangers, 1);
    const std::string label = twin.new_label();
    code += fmt::format("\t@!%gpuprof_q bra {0}_plain;\n\t{1}\n\tbra {0}_called;\n{0}_plain:\n", label,
                        std::move(editor).finish());
    twin.replace(scope->text, [code, label, scope, count = site_.counters.count(strangers)] {
      return fmt::format("{}{}\t{}\n{}_called:\n", code, count(), scope->text, label);
    });
  }

  const CountingSite& site_;
  const CallGraph& calls_;
  const std::function<std::string(const Function&)> name_of_twin_;
};

}  // namespace

CallGraph::CallGraph(const Module& module) {
  std::set<const Function*> named;
  std::vector<const Function*> indirect_callers;
  for (const Function& function : module.functions()) {
    if (module.names_in_data(function.name)) named.insert(&function);
    for (const Statement& statement : function.body) {
      if (statement.operation() == "mov") named.insert(module.definition_of(statement.tokens.back()));
      if (statement.operation() != "call") continue;
      const Call call(statement, module);
      if (call.is_indirect) indirect_callers.push_back(&function);
      if (call.callee != nullptr) callees_[&function].insert(call.callee);
    }
  }
  for (const Function& function : module.functions()) {
    if (!function.is_kernel && named.contains(&function)) pointed_to_.push_back(&function);
  }
  for (const Function* caller : indirect_callers)
    callees_[caller].insert(pointed_to_.begin(), pointed_to_.end());
}

std::set<const Function*> CallGraph::reached_from(const Function& function) const {
  std::set<const Function*> reached;
  for (std::vector<const Function*> open = {&function}; !open.empty();) {
    const auto found = callees_.find(open.back());
    open.pop_back();
    if (found == callees_.end()) continue;
    for (const Function* callee : found->second) {
      if (reached.insert(callee).second) open.push_back(callee);
    }
  }
  return reached;
}

std::unique_ptr<Probe> call_probe(const CountingSite& site, const CallGraph& calls,
                                  std::function<std::string(const Function&)> name_of_twin) {
  return std::make_unique<CallProbe>(site, calls, std::move(name_of_twin));
}

}  // namespace gpuprof::ptx
