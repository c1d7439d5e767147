#include "probes/ptx/operands.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

namespace gpuprof::ptx {

Operands::Operands(const Function& function) : function_(function) {
  for (const Statement& statement : function.body) {
    if (statement.operation() != ".reg") continue;
    // Its words may be written without spaces between them.
    const Tokens tokens = statement.tokens;
    const auto name =
        std::ranges::find_if(tokens, [](std::string_view word) { return !word.starts_with('.'); });
    const uint32_t bits = bits_of_type(name[-1].substr(name[-1].rfind('.') + 1));
    for (auto word = name; word != tokens.end(); ++word) {
      if (word != name && word[-1] != ",") continue;
      const bool is_range = word + 1 != tokens.end() && word[1] == "<";
      registers_[{statement.scope, std::string(*word) + (is_range ? "<" : "")}] = bits;
    }
  }
}

uint32_t Operands::bits_of_register(size_t scope, std::string_view name) const {
  const std::string_view stem = name.substr(0, name.find_last_not_of("0123456789") + 1);
  for (;; scope = function_.scopes[scope].parent) {
    auto found = registers_.find({scope, std::string(name)});
    if (found == registers_.end() && stem != name) found = registers_.find({scope, std::string(stem) + "<"});
    if (found != registers_.end()) return found->second;
    if (scope == 0) return 0;
  }
}

std::string Operands::copy_address(const Statement& statement, Tokens address,
                                   std::string_view target) const {
  const std::string_view base = address[1];
  const Tokens rest = address.subspan(2, address.size() - 3);
  const std::string offset = "0" + std::string(rest.empty() ? "" : text_of(rest));
  if (bits_of_register(statement.scope, base) == 32)
    return fmt::format(
        "\t{{ .reg .b32 %gpuprof_near; add.s32 %gpuprof_near, {}, {}; cvt.u64.u32 {}, %gpuprof_near; }}\n",
        base, offset, target);
  return fmt::format("\tmov.u64 {0}, {1};\n\tadd.s64 {0}, {0}, {2};\n", target, base, offset);
}

std::string Operands::copy_bits(const Statement& statement, Tokens operand, std::string_view type,
                                std::string_view target) const {
  if (operand.front() == "{") operand = operand.subspan(1, 1);
  std::string_view source = operand.front();
  uint32_t bits = bits_of_register(statement.scope, source);
  std::string moved_as = "b" + std::to_string(bits);
  if (source == "-" || std::isdigit(static_cast<unsigned char>(source.front())) != 0) {
    source = text_of(operand);
    const bool is_single = type == "f32" || source.starts_with("0f") || source.starts_with("0F");
    const bool is_double = type == "f64" || source.starts_with("0d") || source.starts_with("0D");
    bits = is_single ? 32 : 64;
    moved_as = is_single ? "f32" : is_double ? "f64" : "b64";
  }
  if (bits == 64) return fmt::format("\tmov.{} {}, {};\n", moved_as, target, source);
  if (bits != 16 && bits != 32) return fmt::format("\tmov.b64 {}, 0;\n", target);
  return fmt::format(
      "\t{{ .reg .b{0} %gpuprof_narrow; mov.{1} %gpuprof_narrow, {2}; cvt.u64.u{0} {3}, %gpuprof_narrow; "
      "}}\n",
      bits, moved_as, source, target);
}

std::string copy_guard(std::string_view guard, std::string_view target) {
  if (guard.starts_with('!')) return fmt::format("\tnot.pred {}, {};\n", target, guard.substr(1));
  return fmt::format("\tmov.pred {}, {};\n", target, guard.empty() ? "1" : guard);
}

std::string require_space(Space space, std::string_view address, std::string_view target) {
  return fmt::format(
      "\t{{ .reg .pred %gpuprof_is_in; isspacep.{0} %gpuprof_is_in, {1}; and.pred {2}, {2}, %gpuprof_is_in; "
      "}}\n",
      space == Space::constant ? "const" : name_of(space), address, target);
}

}  // namespace gpuprof::ptx
