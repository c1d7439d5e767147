#include "common/function_names.hpp"

#include <algorithm>
#include <cstdint>

#include "common/text.hpp"

namespace gpuprof {
namespace {

using std::string;
using std::string_view;

constexpr string_view kGap = "...";
constexpr size_t kMaxLabel = 64;
constexpr string_view kAnonymous = "(anonymous namespace)::";

// The length of a leading "operator<<" or "operator()", whose brackets open nothing.
size_t operator_length(string_view text) {
  constexpr string_view kWord = "operator";
  if (!text.starts_with(kWord)) return 0;
  for (const string_view symbol : {"()", "<=>", "<<=", ">>=", "<<", ">>", "<=", ">=", "->", "<", ">"}) {
    if (text.substr(kWord.size()).starts_with(symbol)) return kWord.size() + symbol.size();
  }
  return 0;
}

string without(string text, std::initializer_list<string_view> parts) {
  for (const string_view part : parts) {
    for (size_t at = 0; (at = text.find(part, at)) != string::npos;) text.erase(at, part.size());
  }
  return text;
}

}  // namespace

string collapsed(string_view name, string_view opening, string_view closing, size_t depth) {
  string result;
  for (size_t level = 0; !name.empty();) {
    const string_view piece = name.substr(0, std::max<size_t>(operator_length(name), 1));
    name.remove_prefix(piece.size());
    if (level > 0 && closing.find(piece) != string_view::npos) --level;
    if (level <= depth) result += piece;
    if (opening.find(piece) == string_view::npos) continue;
    const bool is_empty = !name.empty() && closing.find(name.front()) != string_view::npos;
    if (level++ == depth && !is_empty) result += kGap;
  }
  return result;
}

string without_filler(string_view name) {
  return without(string(name.substr(name.starts_with("void ") ? 5 : 0)), {kAnonymous, "[abi:cxx11]"});
}

string without_parameters(string_view name) {
  if (!is_code(name)) return string(name);
  return without(collapsed(without_filler(name), "(", ")", 0), {"(...) const", "(...)"});
}

string_view unqualified(string_view name) {
  const size_t end = std::min(name.find("operator"), name.rfind('('));
  const size_t last = name.substr(0, end).find_last_of(": ");
  return last == string_view::npos || last + 1 == name.size() ? name : name.substr(last + 1);
}

string_view outline_label(string_view name) {
  // Other tools leave the demangler's own words.
  const size_t start =
      std::min({name.find(" [OpenMP "), name.find(" [OpenACC "), name.find(" [clone ._omp_fn.")});
  return start != string_view::npos && name.ends_with(']') && name.size() - start <= kMaxLabel
             ? name.substr(start)
             : "";
}

bool is_code(string_view name) {
  if (name.starts_with('(') && !name.starts_with(kAnonymous)) return false;
  // Python's, such as <module> and solve.<locals>.<lambda>.
  if (name.starts_with('<') || contains(name, ".<")) return false;
  name.remove_suffix(outline_label(name).size());
  for (const string_view qualifier : {" &&", " &", " volatile", " const"})
    name.remove_suffix(name.ends_with(qualifier) ? qualifier.size() : 0);
  return name.ends_with(')') || name.ends_with('>');
}

string bare_name(string_view name) {
  if (!is_code(name)) return string(name);
  const string_view label = outline_label(name);
  const string form = collapsed(without_filler(name.substr(0, name.size() - label.size())), "<(", ">)", 0);
  const string_view last = unqualified(form);
  return string(last.substr(0, last.find_first_of("<(", std::max<size_t>(operator_length(last), 1))))
      .append(label);
}

bool names_function(string_view given, string_view name) {
  const string whole = without_filler(name);
  const string no_parameters =
      without(collapsed(whole, "(", ")", 0), {"(...) const", "() const", "(...)", "()"});
  const auto no_arguments = [](const string& form) {
    return without(collapsed(form, "<", ">", 0), {"<...>", "<>"});
  };
  return std::ranges::any_of(
      std::initializer_list<string>{whole, no_parameters, no_arguments(whole), no_arguments(no_parameters)},
      [&](string_view form) {
        if (!form.ends_with(given)) return false;
        form.remove_suffix(given.size());
        return form.empty() || form.ends_with("::") || (form.ends_with(' ') && is_code(name));
      });
}

}  // namespace gpuprof
