#include "tune/variants/parameters.hpp"

#include <algorithm>
#include <utility>

#include "common/text.hpp"

namespace gpuprof::tune {
namespace {

using ptx::Statement;
using ptx::Tokens;

// What a register's value may be made of.
struct Origins {
  std::set<Slot> slots;
  bool has_loaded_value = false;
  bool has_global_variable = false;
  bool has_private_variable = false;
  bool operator==(const Origins&) const = default;

  void add(const Origins& other, bool with_loaded_value) {
    slots.insert(other.slots.begin(), other.slots.end());
    has_loaded_value |= other.has_loaded_value && with_loaded_value;
    has_global_variable |= other.has_global_variable;
    has_private_variable |= other.has_private_variable;
  }
};

std::map<std::string_view, uint32_t> parameters_by_name(const ptx::Function& kernel) {
  std::map<std::string_view, uint32_t> indexes;
  uint32_t index = 0;
  for (const std::string_view token : kernel.parameters) {
    if (token == ",") ++index;
    if (contains(token, "_param_")) indexes[token] = index;
  }
  std::map<std::string_view, size_t> definitions;
  for (const Statement& statement : kernel.body) {
    if (statement.tokens.size() > 1) ++definitions[statement.tokens[1]];
  }
  // A structure may be read through a register that has its address.
  for (const Statement& statement : kernel.body) {
    if (statement.operation() == "mov" && statement.tokens.size() == 4 &&
        indexes.contains(statement.tokens[3]) && definitions[statement.tokens[1]] == 1)
      indexes[statement.tokens[1]] = indexes[statement.tokens[3]];
  }
  return indexes;
}

// The first that it has.
Tokens address_of(const Statement& statement) {
  for (const Tokens operand : statement.operands()) {
    if (operand.front() == "[") return operand;
  }
  return {};
}

// The order of the instructions is ignored, so a register has the origins of all its values.
std::map<std::string_view, Origins> origins_in(const KernelCode& code) {
  std::map<std::string_view, Origins> origins;
  for (const Variable& variable : code.variables())
    (variable.space == ".global" ? origins[variable.name].has_global_variable
                                 : origins[variable.name].has_private_variable) = true;
  std::set<const Statement*> of_arguments;
  for (const ParameterLoad& load : parameter_loads(code.kernel())) {
    of_arguments.insert(load.statement);
    if (load.slot.bytes == sizeof(uint64_t) && load.type != "f64")
      origins[load.target].slots.insert(load.slot);
  }
  for (bool has_grown = true; std::exchange(has_grown, false);) {
    for (const Statement& statement : code.kernel().body) {
      const std::string_view operation = statement.operation();
      if (operation == ".local" || operation == ".shared")
        origins[std::ranges::find(statement.tokens, "[")[-1]].has_private_variable = true;
      const std::vector<Tokens> operands =
          statement.is_instruction() ? statement.operands() : std::vector<Tokens>();
      if (operands.empty() || operands.front().front() == "[" || operation == "setp" ||
          of_arguments.contains(&statement))
        continue;
      Origins made;
      const bool loads = !address_of(statement).empty();
      made.has_loaded_value =
          loads && contains_any(statement.tokens.front(), {"64", "128"}) && !statement.has_modifier("f64");
      // A pointer may be put together from its halves.
      made.has_loaded_value |=
          operation == "mov" && operands.back().front() == "{" && statement.has_modifier("b64");
      for (size_t i = 1; i < operands.size() && !loads; ++i) {
        // What is multiplied is an index.
        const bool is_scaled = operation == "mul" || operation == "shl" || (operation == "mad" && i < 3);
        for (const std::string_view source : operands[i]) {
          if (const auto known = origins.find(source); known != origins.end())
            made.add(known->second, !is_scaled);
        }
      }
      for (const std::string_view result : operands.front()) {
        if (result.size() == 1) continue;
        const Origins before = origins[result];
        origins[result].add(made, true);
        has_grown |= origins[result] != before;
      }
    }
  }
  return origins;
}

bool is_plain_global_load(const Statement& statement) {
  const std::vector<std::string_view> parts = split(statement.tokens.front(), '.');
  return parts.size() >= 3 && parts[0] == "ld" && parts[1] == "global" &&
         (parts.size() == 3 || (parts.size() == 4 && parts[2].size() == 2 && parts[2][0] == 'v'));
}

}  // namespace

std::vector<ParameterLoad> parameter_loads(const ptx::Function& kernel) {
  const auto parameters = parameters_by_name(kernel);
  std::vector<ParameterLoad> loads;
  for (const Statement& statement : kernel.body) {
    if (statement.operation() != "ld" || !contains(statement.tokens.front(), ".param")) continue;
    const Tokens address = address_of(statement);
    const auto parameter = address.size() > 2 ? parameters.find(address[1]) : parameters.end();
    const std::optional<uint64_t> offset =
        address.size() == 5 && address[2] == "+" ? parse_unsigned(address[3]) : std::nullopt;
    const std::string_view type = split(statement.tokens.front(), '.').back();
    const auto bytes = static_cast<uint32_t>(parse_unsigned(type.substr(1)).value_or(0) / 8);
    if (parameter == parameters.end() || (address.size() != 3 && !offset) || bytes == 0 ||
        bytes > sizeof(uint64_t))
      continue;
    Slot slot{parameter->second, static_cast<uint32_t>(offset.value_or(0)), bytes};
    const Tokens targets = statement.operands().front();
    for (const std::string_view target : targets) {
      if (contains("{,}", target)) continue;
      loads.push_back({&statement, target, slot, type});
      slot.offset += bytes;
    }
  }
  return loads;
}

PointerUses::PointerUses(const KernelCode& code) {
  std::map<std::string_view, Origins> origins = origins_in(code);
  for (const Statement& statement : code.kernel().body) {
    const Tokens address = statement.is_instruction() ? address_of(statement) : Tokens();
    if (address.size() < 3) continue;
    const Origins& made_of = origins[address[1]];
    const bool is_known = !made_of.has_loaded_value && !made_of.slots.empty();
    if (may_write_global_memory(statement)) {
      written.insert(made_of.slots.begin(), made_of.slots.end());
      writes_variables |= made_of.has_global_variable;
      writes_anywhere |= statement.operation() == "cp" || made_of.has_loaded_value ||
                         (!is_known && !made_of.has_global_variable && !made_of.has_private_variable);
    } else if (is_known && !made_of.has_global_variable && is_plain_global_load(statement)) {
      loads[&statement] = made_of.slots;
    }
  }
  for (const ptx::Function* callee : std::span(code.functions()).subspan(1))
    writes_anywhere |= std::ranges::any_of(callee->body, may_write_global_memory);
}

}  // namespace gpuprof::tune
