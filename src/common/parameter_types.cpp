#include "common/parameter_types.hpp"

#include <algorithm>
#include <cctype>
#include <vector>

#include "common/text.hpp"

namespace gpuprof {
namespace {

using Pieces = std::vector<std::string_view>;

constexpr std::pair<std::string_view, std::string_view> kAliases[] = {
    {"size_t", "unsigned long"},  {"ptrdiff_t", "long"},        {"ssize_t", "long"},
    {"int8_t", "signed char"},    {"int16_t", "short"},         {"int32_t", "int"},
    {"int64_t", "long"},          {"uint8_t", "unsigned char"}, {"uint16_t", "unsigned short"},
    {"uint32_t", "unsigned int"}, {"uint64_t", "unsigned long"}};

bool is_one_of(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::count(words, word) > 0;
}
bool is_word(std::string_view piece) {
  return std::isalpha(static_cast<unsigned char>(piece.front())) != 0 || piece.front() == '_';
}

bool is_fundamental(std::string_view word) {
  return is_one_of(word, {"void", "bool", "char", "short", "int", "long", "float", "double", "signed",
                          "unsigned", "__int128", "_Complex"});
}

// Of each parameter: its words, which keep their scopes and template arguments, and its other signs one by
// one.
std::vector<Pieces> pieces_of(std::string_view text) {
  std::vector<Pieces> parameters(1);
  for (size_t at = 0, end = 0; at < text.size(); at = end) {
    int depth = 0;
    for (; end < text.size(); ++end) {
      const char letter = text[end];
      if (depth == 0 && std::isalnum(static_cast<unsigned char>(letter)) == 0 &&
          !contains("_:#<(", {&letter, 1}))
        break;
      depth += contains("<(", {&letter, 1}) ? 1 : contains(">)", {&letter, 1}) ? -1 : 0;
    }
    end = std::max(end, at + 1);
    if (text[at] == ',') parameters.emplace_back();
    if (!contains(", \t", text.substr(at, 1))) parameters.back().push_back(text.substr(at, end - at));
  }
  return parameters;
}

std::string type_of(Pieces pieces) {
  pieces.erase(std::ranges::find(pieces, "="), pieces.end());
  std::erase_if(pieces, [](std::string_view piece) {
    return is_one_of(
        piece, {"struct", "class", "enum", "union", "typename", "restrict", "__restrict", "__restrict__"});
  });
  const bool is_array =
      pieces.size() > 2 && pieces.back() == "]" && std::ranges::count(pieces, "[") == 1 &&
      std::ranges::none_of(pieces, [](std::string_view piece) { return contains(piece, "("); });
  if (is_array) pieces.erase(std::ranges::find(pieces, "["), pieces.end());
  const auto first_sign =
      std::ranges::find_if(pieces, [](std::string_view piece) { return piece == "*" || piece == "&"; });
  Pieces base(pieces.begin(), first_sign);
  Pieces rest(first_sign, pieces.end());
  const bool is_constant = std::erase(base, "const") > 0;
  Pieces& last = rest.empty() ? base : rest;
  if (last.size() > 1 && is_word(last.back()) && !is_fundamental(last.back()) &&
      !contains_any(last.back(), {"#", "(", ":"}) && last.back() != "volatile")
    last.pop_back();
  if (is_array) rest.emplace_back("*");
  // What is constant itself is so only inside the function.
  if (!rest.empty() && rest.back() == "const") rest.pop_back();
  if (base.size() > 1 && base.back() == "int" && is_one_of(base.end()[-2], {"long", "short"}))
    base.pop_back();
  if (base == Pieces{"unsigned"}) base.emplace_back("int");
  if (base.size() == 1) {
    const auto* const alias =
        std::ranges::find(kAliases, base[0].substr(base[0].starts_with("std::") ? 5 : 0),
                          &std::pair<std::string_view, std::string_view>::first);
    if (alias != std::end(kAliases)) base[0] = alias->second;
  }
  std::string type;
  for (const std::string_view piece : base) type.append(type.empty() ? "" : " ").append(piece);
  if (is_constant && !rest.empty()) type += " const";
  for (const std::string_view piece : rest) type += piece;
  return type;
}

}  // namespace

std::string parameter_types(std::string_view parameters) {
  std::vector<std::string> types;
  for (const Pieces& pieces : pieces_of(parameters)) types.push_back(type_of(pieces));
  return joined(types, ",");
}

}  // namespace gpuprof
