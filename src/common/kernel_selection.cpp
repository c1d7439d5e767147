#include "common/kernel_selection.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <stdexcept>

#include "common/text.hpp"

namespace gpuprof {
namespace {

// The pieces between the separators that are not inside <> or ().
std::vector<std::string_view> split_outside_brackets(std::string_view text, std::string_view separator) {
  std::vector<std::string_view> pieces;
  size_t start = 0;
  for (size_t at = 0, depth = 0; at < text.size(); ++at) {
    if (depth == 0 && at >= start && text.substr(at).starts_with(separator)) {
      pieces.push_back(text.substr(start, at - start));
      start = at + separator.size();
    }
    if (text[at] == '<' || text[at] == '(') ++depth;
    if ((text[at] == '>' || text[at] == ')') && depth > 0) --depth;
  }
  pieces.push_back(text.substr(start));
  return pieces;
}

// Without a last part in these brackets.
std::string_view without_tail(std::string_view name, char open, char close) {
  if (!name.ends_with(close)) return name;
  for (size_t at = name.size() - 1, depth = 0; at > 0; --at) {
    if (name[at] == close) ++depth;
    if (name[at] == open && --depth == 0) return name.substr(0, at);
  }
  return name;
}

KernelSelection::Launches parse_launches(std::string_view text) {
  const std::vector<std::string_view> ends = split(text, '-');
  const auto first = ends.size() == 1 ? 1 : parse_unsigned(trimmed(ends.front()));
  const auto last =
      ends.size() == 2 && trimmed(ends.back()).empty() ? UINT64_MAX : parse_unsigned(trimmed(ends.back()));
  if (ends.size() > 2 || !first || !last || *first == 0 || *last < *first)
    throw std::invalid_argument(
        "after a kernel's name give :N for its first N launches, or :FIRST-LAST, from 1 up");
  return {*first, *last};
}

}  // namespace

bool matches_kernel(std::string_view pattern, std::string_view name) {
  std::string escaped;
  for (const char letter : pattern)
    escaped += letter == '[' || letter == '\\' ? std::string{'\\', letter} : std::string{letter};
  const std::string_view untyped = split_outside_brackets(name, " ").back();
  for (const std::string_view start : {name, untyped, split_outside_brackets(untyped, "::").back()}) {
    const std::string_view head = without_tail(start, '(', ')');
    for (const std::string_view form : {start, head, without_tail(head, '<', '>')}) {
      if (fnmatch(escaped.c_str(), std::string(form).c_str(), 0) == 0) return true;
    }
  }
  return false;
}

KernelSelection::KernelSelection(std::string_view text) : text_(text) {
  for (const std::string_view piece : split_outside_brackets(text, ",")) {
    const std::string_view item = trimmed(piece);
    if (item.empty()) continue;
    const size_t colon = item.rfind(':');
    if (item.find_first_not_of("0123456789- ") == item.npos) {
      items_.push_back({"*", parse_launches(item)});
    } else if (colon == item.npos || (colon > 0 && item[colon - 1] == ':')) {
      items_.push_back({std::string(item), {}});
    } else {
      items_.push_back({colon == 0 ? "*" : std::string(trimmed(item.substr(0, colon))),
                        parse_launches(item.substr(colon + 1))});
    }
  }
  if (items_.empty()) items_.push_back({"*", {}});
}

bool KernelSelection::Picked::includes(uint64_t number) const {
  return std::ranges::any_of(
      ranges, [&](const Launches& each) { return number >= each.first && number <= each.last; });
}

KernelSelection::Picked KernelSelection::launches_of(std::string_view name) const {
  Picked picked;
  for (const Item& item : items_) {
    if (matches_kernel(item.pattern, name)) picked.ranges.push_back(item.launches);
  }
  return picked;
}

}  // namespace gpuprof
