#include "probes/ptx/twins.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "common/text.hpp"
#include "probes/abi/stamps.hpp"
#include "probes/ptx/module.hpp"

namespace gpuprof::ptx {
namespace {

constexpr uint64_t kMaxParameterBytes = 32764;

using Functions = std::map<std::string_view, const Function*>;

// Copies a text in order, with some of its parts replaced.
class Editor {
 public:
  explicit Editor(std::string_view text) : rest_(text) {}

  // `part` lies in the text, behind the last one.
  void replace(std::string_view part, std::string_view by) {
    const auto before = static_cast<size_t>(part.data() - rest_.data());
    result_.append(rest_.substr(0, before)).append(by);
    rest_.remove_prefix(before + part.size());
  }
  void add_after(std::string_view part, std::string_view more) { replace(part.substr(part.size()), more); }
  std::string finish() && { return std::move(result_.append(rest_)); }

 private:
  std::string_view rest_;
  std::string result_;
};

bool ends_thread(const Statement& statement) {
  return statement.operation() == "ret" || statement.operation() == "exit";
}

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
std::vector<const Function*> code_of(const Function& kernel, const Functions& functions) {
  std::vector<const Function*> reached = {&kernel};
  std::set<const Function*> known;
  const auto reach = [&](const Function* function) {
    if (!function->is_kernel && known.insert(function).second) reached.push_back(function);
  };
  for (size_t i = 0; i < reached.size(); ++i) {
    for (const Statement& statement : reached[i]->body) {
      if (statement.operation() == ".callprototype" || statement.operation() == ".calltargets") {
        for (const auto& [name, function] : functions) reach(function);
      } else if (statement.operation() == "call") {
        for (const std::string_view token : statement.tokens) {
          if (const auto callee = functions.find(token); callee != functions.end()) reach(callee->second);
        }
      }
    }
  }
  return reached;
}

// Why a twin might not behave or be timed as its kernel, or "".
std::string obstacle(const Function& kernel, const Functions& functions) {
  if (parameter_bytes(kernel.parameters) + 2 * sizeof(events::ProbeArgument) > kMaxParameterBytes)
    return "its parameters leave no room for one more";
  const auto launches = [](std::string_view name) { return contains(name, "LaunchDevice"); };
  for (const Function* function : code_of(kernel, functions)) {
    for (const Statement& statement : function->body) {
      const std::string_view operation = statement.operation();
      if (operation == "exit" && function != &kernel) return "a function that it calls ends the thread";
      if (operation == "setmaxnreg") return "it counts on its number of registers (setmaxnreg)";
      if (operation == "call" && std::ranges::any_of(statement.tokens, launches))
        return "it launches kernels";
      if ((operation == ".global" || operation == ".const") && function == &kernel)
        return "it defines a variable that a twin would not share";
    }
  }
  return "";
}

// Whether some of its threads may wait for all others that have not ended.
bool may_synchronise(const Function& kernel) {
  return std::ranges::any_of(kernel.body, [](const Statement& statement) {
    return starts_with_any(statement.operation(), {"bar", "mbarrier", "call"}) ||
           (!statement.tokens.empty() && contains(statement.tokens.front(), ".sync"));
  });
}

// Those after which a thread does nothing but end.
std::set<std::string_view> final_labels(const Function& kernel) {
  std::set<std::string_view> shadowed;
  for (const Statement& statement : kernel.body) {
    if (statement.is_label && statement.depth > 0) shadowed.insert(statement.tokens.front());
  }
  std::set<std::string_view> labels;
  for (size_t known = SIZE_MAX; std::exchange(known, labels.size()) != labels.size();) {
    bool ends = true;
    for (size_t i = kernel.body.size(); i-- > 0;) {
      const Statement& statement = kernel.body[i];
      if (statement.is_label) {
        if (ends && !shadowed.contains(statement.tokens.front())) labels.insert(statement.tokens.front());
      } else if (ends_thread(statement) ||
                 (statement.operation() == "bra" && labels.contains(statement.tokens.back()))) {
        ends |= !statement.is_guarded;
      } else {
        ends = false;
      }
    }
  }
  return labels;
}

void add_parameter(Editor& editor, const Function& kernel) {
  if (kernel.parameters.empty()) return editor.add_after(kernel.name, "(" + probe_parameter() + ")");
  editor.replace(kernel.parameters.back(),
                 (kernel.parameters.size() > 2 ? "\t, " : "") + probe_parameter() + "\n)");
}

std::string twin_of(const Function& kernel, Detail detail) {
  Editor editor(kernel.text);
  const size_t parameters = std::ranges::count(kernel.parameters, ".param");
  editor.replace(kernel.name, events::TwinName{kernel.name, parameters, detail == Detail::blocks}.text());
  add_parameter(editor, kernel);
  editor.add_after(kernel.opening_brace, entry_probe(detail));

  // Threads that share a probe wait for each other before it. One that returned early would then never end,
  // and a barrier would wait for it. So where there may be one, each way out gets a probe of its own.
  const bool separates = may_synchronise(kernel);
  const std::set<std::string_view> labels = final_labels(kernel);
  const auto label_of = [](size_t exit) { return "$gpuprof_exit" + std::to_string(exit); };
  size_t last_exit = 0;
  for (const Statement& statement : kernel.body) {
    if (!ends_thread(statement) &&
        (statement.operation() != "bra" || !labels.contains(statement.tokens.back())))
      continue;
    const Tokens tokens = statement.tokens;
    editor.replace({tokens.front().begin(), tokens.back().end()},
                   "bra " + label_of(separates ? ++last_exit : 0));
  }
  // A body may end without a return, and then runs into the first.
  std::string probes;
  for (size_t exit = 0; exit <= last_exit; ++exit) probes += exit_probe(detail, label_of(exit));
  editor.replace(kernel.text.substr(kernel.text.size() - 1), probes + "}");
  return std::move(editor).finish();
}

}  // namespace

std::string_view kernel_of_twin(std::string_view name) {
  return events::TwinName::parse(name).value_or(events::TwinName()).kernel;
}

Twinned add_twins(std::string_view text, Detail detail) {
  const Module module(text);
  Functions functions;
  std::set<std::string_view> twinned;
  for (const Function& function : module.functions()) {
    functions.emplace(function.name, &function);
    twinned.insert(kernel_of_twin(function.name));
  }
  Editor editor(text);
  std::vector<Refusal> refusals;
  for (const Function& kernel : module.functions()) {
    if (!kernel.is_kernel || twinned.contains(kernel.name) || !kernel_of_twin(kernel.name).empty()) continue;
    std::string reason = module.is_for_debugging() ? "it is built with -G" : obstacle(kernel, functions);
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
