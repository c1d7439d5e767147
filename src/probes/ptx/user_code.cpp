#include "probes/ptx/user_code.hpp"

#include <algorithm>

#include "common/demangle.hpp"
#include "probes/ptx/editor.hpp"

namespace gpuprof::ptx {
namespace {

constexpr std::string_view kHook = "gpuprof_hook_";
constexpr std::string_view kResult = "gpuprof_result_";
constexpr std::string_view kLabel = "$L__";

// nvcc writes each on a line of its own. Their linkage is left out, so that each file has its own.
std::map<std::string_view, std::string_view> variables_in(std::string_view ptx) {
  std::map<std::string_view, std::string_view> variables;
  for (std::string_view line : split(ptx, '\n')) {
    if (starts_with_any(line, {".visible ", ".weak ", ".common "})) line.remove_prefix(line.find(' ') + 1);
    if (!starts_with_any(line, {".global ", ".const ", ".shared "})) continue;
    const std::vector<std::string_view> tokens = tokens_of(line);
    const auto end = std::ranges::find_if(
        tokens, [](std::string_view token) { return token.size() == 1 && contains("[=;", token); });
    variables[end[-1]] = line;
  }
  return variables;
}

std::string_view without_linkage(const Function& function, std::string_view text) {
  return text.substr(function.linkage.size());
}

std::string with_inputs_named(std::string_view ptx) {
  constexpr std::string_view kPlaceholder = "0 /*for ";
  Editor editor(ptx);
  for (size_t at = 0; (at = ptx.find(kPlaceholder, at)) != std::string_view::npos; ++at) {
    if (!contains(ptx.substr(at + kPlaceholder.size(), 9), "gpuprof_")) continue;
    editor.replace(ptx.substr(at, kPlaceholder.size()), "");
    editor.replace(ptx.substr(ptx.find("*/", at), 2), "");
  }
  return std::move(editor).finish();
}

}  // namespace

UserCode::UserCode(std::string_view compiled) {
  const std::string ptx = with_inputs_named(compiled);
  const Module module(ptx);
  const auto variables = variables_in(ptx);
  const auto rename = [&](std::string_view name) {
    new_names_.emplace(name, "gpuprof_user_" + std::string(name));
  };
  for (const auto& [name, line] : variables) name.starts_with(kResult) ? add_result(line) : rename(name);
  for (const Function& function : module.functions()) rename(function.name);

  std::string variable_text;
  std::string definitions;
  for (const auto& [name, line] : variables) {
    if (!name.starts_with(kResult)) variable_text += renamed(line) + "\n";
  }
  for (const Function& function : module.functions()) {
    if (function.is_kernel)
      throw std::runtime_error("it must not have a kernel: " + demangled(std::string(function.name)));
    for (const Statement& statement : function.body) {
      // A hook may come between two halves of the program's own wide addition.
      if (statement.has_modifier("cc"))
        throw std::runtime_error("it must not use the carry flag, as 128-bit arithmetic does");
      for (const std::string_view name : statement.operation() == "call" ? statement.tokens : Tokens()) {
        const Function* const import =
            module.definition_of(name) == nullptr ? module.declaration_of(name) : nullptr;
        if (import == nullptr) continue;
        if (name != "vprintf" && name != "__assertfail")
          throw std::runtime_error("it calls " + demangled(std::string(name)) + ", which it does not define");
        imports_.emplace(name, ".extern " + std::string(import->text) + ";\n");
      }
    }
    if (const auto words = split(function.name, '_'); function.name.starts_with(kHook) && words.size() > 3) {
      hooks_.push_back({std::string(words[2]), std::string(words[3]), renamed(function.scopes.front().text)});
    } else {
      support_ += renamed(without_linkage(function, function.header())) + ";\n";
      definitions += renamed(without_linkage(function, function.text)) + "\n";
    }
  }
  support_ += variable_text + definitions;
  if (hooks_.empty())
    throw std::runtime_error("it has no hook, such as GPUPROF_ON_INSTRUCTION of <gpuprof_probe.cuh>");
}

// Its bytes are the combination, the name, the bins and the description, with tabs between them.
void UserCode::add_result(std::string_view variable) {
  std::string text;
  for (const std::string_view token : tokens_of(variable.substr(variable.find('=')))) {
    if (const uint64_t byte = parse_unsigned(token).value_or(0); byte != 0)
      text += byte == '\n' ? ' ' : static_cast<char>(byte);
  }
  const std::vector<std::string_view> fields = split(text, '\t');
  const std::string name(fields.at(1));
  const std::string description(fields.size() > 3 ? fields[3] : "");
  const auto combination = static_cast<events::Combination>(parse_unsigned(fields[0]).value_or(0));
  new_names_["gpuprof_word_" + name] = std::to_string(results_.size());
  const auto add = [&](const std::string& full_name) {
    if (std::ranges::count(results_, full_name, &events::ProbeResult::name) > 0)
      throw std::runtime_error("it has two results named " + full_name);
    results_.push_back({combination, full_name, description});
  };
  if (contains(fields.at(2), "="))
    throw std::runtime_error("the bins of " + name + " must not be given values");
  if (fields[2].empty()) add(name);
  for (const std::string_view bin : list_items(fields[2])) add(name + "_" + std::string(bin));
}

std::string UserCode::renamed(std::string_view text) const {
  Editor editor(text);
  for (const std::string_view token : tokens_of(text)) {
    if (const auto found = new_names_.find(token); found != new_names_.end())
      editor.replace(token, found->second);
  }
  return std::move(editor).finish();
}

std::string UserCode::support_for(const Module& module) const {
  std::string text;
  for (const auto& [name, declaration] : imports_)
    text += module.declaration_of(name) == nullptr ? declaration : "";
  return text + support_;
}

std::string UserCode::Hook::inlined(const std::string& label) const {
  Editor editor(body);
  for (const std::string_view token : tokens_of(body)) {
    if (token == "ret") editor.replace(token, "bra " + label);
    if (token.starts_with(kLabel)) editor.replace(token.substr(0, kLabel.size()), label + "_");
  }
  return "\t" + std::move(editor).finish() + "\n" + label + ":\n";
}

}  // namespace gpuprof::ptx
