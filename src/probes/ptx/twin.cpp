#include "probes/ptx/twin.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "common/text.hpp"
#include "probes/abi/stamps.hpp"
#include "probes/ptx/editor.hpp"

namespace gpuprof::ptx {
namespace {

bool ends_thread(const Statement& statement) {
  return statement.operation() == "ret" || statement.operation() == "exit";
}

// Those after which a thread does nothing but end.
std::set<std::string_view> final_labels(const Function& kernel) {
  std::set<std::string_view> shadowed;
  for (const Statement& statement : kernel.body) {
    if (statement.is_label && statement.scope > 0) shadowed.insert(statement.tokens.front());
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
        ends |= statement.guard.empty();
      } else {
        ends = false;
      }
    }
  }
  return labels;
}

std::set<size_t> call_scopes(const Function& function) {
  std::set<size_t> scopes;
  for (const Statement& statement : function.body) {
    if (statement.operation() == "call" && statement.scope > 0) scopes.insert(statement.scope);
  }
  for (size_t i = 0; i < function.body.size(); ++i) {
    const Statement& statement = function.body[i];
    const bool names_prototype =
        i + 1 < function.body.size() && function.body[i + 1].operation() == ".callprototype";
    if (statement.is_label ? !names_prototype
                           : statement.is_instruction() && statement.operation() != "call" &&
                                 !statement.has_modifier("param"))
      scopes.erase(statement.scope);
  }
  return scopes;
}

}  // namespace

bool may_synchronise(const Statement& statement) {
  return starts_with_any(statement.operation(), {"bar", "mbarrier", "call"}) ||
         (!statement.tokens.empty() && contains(statement.tokens.front(), ".sync"));
}

size_t parameters_of(const Function& function) { return std::ranges::count(function.parameters, ".param"); }

Twin::Twin(const Function& function, std::string name)
    : function_(function),
      name_(std::move(name)),
      final_labels_(final_labels(function)),
      call_scopes_(call_scopes(function)) {}

bool Twin::leaves(const Statement& statement) const {
  return ends_thread(statement) ||
         (statement.operation() == "bra" && final_labels_.contains(statement.tokens.back()));
}

void Twin::join_exits_behind_barriers() {
  const std::vector<Statement>& body = function_.body;
  const auto last = std::find_if(body.rbegin(), body.rend(), may_synchronise);
  if (last == body.rend() || !last->guard.empty() || last->tokens.front() != "bar.sync" ||
      last->operands().size() != 1)
    return;
  std::set<std::string_view> behind;
  std::set<std::string_view> ahead;
  for (const Statement& statement : body) {
    if (statement.is_label) (&statement > &*last ? behind : ahead).insert(statement.tokens.front());
  }
  const auto may_cross = [&](const Statement& statement) {
    return statement.operation() == "brx" ||
           (statement.operation() == "bra" && !leaves(statement) &&
            (&statement > &*last ? ahead : behind).contains(statement.tokens.back()));
  };
  if (std::ranges::none_of(body, may_cross)) last_barrier_ = &*last;
}

const Scope* Twin::call_around(const Statement& statement) const {
  return call_scopes_.contains(statement.scope) ? &function_.scopes[statement.scope] : nullptr;
}

void Twin::at_entry(Code code) {
  edits_.push_back({function_.opening_brace.substr(1), Order::after, std::move(code)});
}

void Twin::before(const Statement& statement, Code code) {
  const Scope* const call = call_around(statement);
  edits_.push_back(
      {(call != nullptr ? call->text : statement.text).substr(0, 0), Order::before, std::move(code)});
}

void Twin::after(const Statement& statement, Code code) {
  const Scope* const call = call_around(statement);
  const std::string_view text = call != nullptr ? call->text : statement.text;
  edits_.push_back({text.substr(text.size()), Order::after, std::move(code)});
}

void Twin::replace(std::string_view part, Code code) {
  edits_.push_back({part, Order::instead, std::move(code)});
}

std::string Twin::header() const {
  const std::string parameter = function_.is_kernel ? fmt::format(".param .align 8 .b8 {}[{}]", kParameter,
                                                                  sizeof(events::ProbeArgument))
                                                    : fmt::format(".param .b64 {}", kParameter);
  Editor editor(function_.header());
  if (!function_.is_kernel && function_.linkage == ".weak") editor.replace(function_.linkage, "");
  editor.replace(function_.name, name_);
  if (const Tokens parameters = function_.parameters; parameters.empty()) {
    editor.add_after(function_.name, "(" + parameter + ")");
  } else {
    editor.replace(parameters.back(), (parameters.size() > 2 ? "\t, " : "") + parameter + "\n)");
  }
  return std::move(editor).finish();
}

std::string Twin::text() const {
  // Threads that share a probe wait for each other before it. One that returned early would then never end,
  // and a barrier would wait for it. So where there may be one, each way out gets a probe of its own.
  const bool separates = std::ranges::any_of(function_.body, may_synchronise);
  const auto label_of = [](size_t exit) { return "$gpuprof_exit" + std::to_string(exit); };
  std::vector<Edit> edits = edits_;
  size_t last_exit = 0;
  for (const Statement& statement : function_.body) {
    const bool is_apart = separates && (last_barrier_ == nullptr || &statement < last_barrier_);
    if (leaves(statement))
      edits.push_back(
          {text_of(statement.tokens), Order::instead, fixed("bra " + label_of(is_apart ? ++last_exit : 0))});
  }
  std::ranges::stable_sort(edits, {},
                           [](const Edit& edit) { return std::pair(edit.part.data(), edit.order); });

  const std::string_view body = function_.scopes.front().text;
  Editor editor(body);
  for (const Edit& edit : edits) editor.replace(edit.part, edit.code());
  // A body may end without a return, and then runs into the first.
  std::string exits;
  const char* const ending = contains(function_.header(), ".noreturn") ? "\ttrap;\n" : "\tret;\n";
  for (size_t exit = 0; exit <= last_exit; ++exit) {
    exits += label_of(exit) + ":\n";
    for (const ExitCode& code : exit_code_) exits += code(label_of(exit));
    exits += ending;
  }
  editor.replace(body.substr(body.size() - 1), exits + "}");
  return header() + std::move(editor).finish();
}

}  // namespace gpuprof::ptx
