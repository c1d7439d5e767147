#include "report/tables/short_names.hpp"

#include <algorithm>
#include <set>
#include <span>
#include <vector>

namespace gpuprof::report {
namespace {

using std::string;
using std::string_view;

constexpr string_view kGap = "...";
// Deeper brackets go together.
constexpr size_t kMaxNesting = 8;

size_t width_of_byte(char letter) {
  const auto byte = static_cast<uint8_t>(letter);
  return byte >= 0xe1 ? 2 : (byte & 0xc0U) == 0x80 ? 0 : 1;
}

bool is_in_word(char letter) {
  return std::isalnum(static_cast<uint8_t>(letter)) != 0 || letter == '_' ||
         static_cast<uint8_t>(letter) >= 0x80;
}

string shortened(string_view name, size_t width) {
  if (width_of(name) <= width) return string(name);
  if (!is_code(name)) return cut_to(name, width);
  string form = without_filler(name);
  if (width_of(form) <= width) return form;
  form = collapsed(form, "(", ")", 0);
  for (size_t depth = kMaxNesting; depth-- > 0 && width_of(form) > width;)
    form = collapsed(form, "<", ">", depth);
  return width_of(form) <= width ? form : cut_to(unqualified(form), width);
}

size_t common_length(string_view one, string_view other) {
  return std::ranges::mismatch(one, other).in1 - one.begin();
}

// Where the name at `index` parts from the others of a sorted list, in rising order. `shared` has the length
// that each name has in common with the next.
std::set<size_t> forks_of(std::span<const size_t> shared, size_t index) {
  std::set<size_t> forks;
  for (size_t i = index, least = SIZE_MAX; i-- > 0;) {
    if (shared[i] < least) forks.insert(least = shared[i]);
  }
  for (size_t i = index, least = SIZE_MAX; i < shared.size(); ++i) {
    if (shared[i] < least) forks.insert(least = shared[i]);
  }
  return forks;
}

// The bare name, and then the words at as many of the last forks as there is room for.
string by_difference(string_view name, std::set<size_t> forks, size_t width) {
  while (forks.size() > 1 && width / (forks.size() + 1) < 2 * kGap.size()) forks.erase(forks.begin());
  const size_t share = width / (forks.size() + 1);
  const size_t word_width = share - kGap.size();
  string form(start_of(bare_name(name), share));
  size_t shown = name.starts_with(form) ? form.size() : 0;
  for (const size_t fork : forks) {
    size_t from = std::min(fork, name.size() - 1);
    const size_t nearest = from - std::min(from, word_width / 2);
    while (from > nearest && is_in_word(name[from - 1])) --from;
    while (from > 0 && width_of_byte(name[from]) == 0) --from;
    if (from > shown) form += kGap;
    const string_view rest = name.substr(shown = std::max(from, shown));
    const string_view piece = fork == *forks.rbegin() ? rest : start_of(rest, word_width);
    form += piece;
    shown += piece.size();
  }
  return cut_to(form, width);
}

std::map<string, string> distinct_forms(const std::map<string, size_t>& widths) {
  std::map<string, string> forms;
  // Each list is sorted.
  std::map<string, std::vector<const string*>> names_by_form;
  for (const auto& [name, width] : widths)
    names_by_form[forms[name] = shortened(name, width)].push_back(&name);

  for (const auto& [form, names] : names_by_form) {
    std::vector<size_t> shared(names.size() - 1);
    for (size_t i = 0; i < shared.size(); ++i) shared[i] = common_length(*names[i], *names[i + 1]);
    for (size_t i = 0; i < names.size() && !shared.empty(); ++i) {
      const string& name = *names[i];
      if (form != name) forms[name] = by_difference(name, forks_of(shared, i), widths.at(name));
    }
  }

  // What is still alike gets a number. A name that fits keeps its form.
  std::set<string> taken;
  for (const auto& [name, form] : forms) {
    if (form == name) taken.insert(form);
  }
  size_t number = 0;
  for (auto& [name, form] : forms) {
    for (const string first = form; form != name && !taken.insert(form).second;) {
      const string tag = " #" + std::to_string(++number);
      form = cut_to(first, widths.at(name) - tag.size()) + tag;
    }
  }
  return forms;
}

}  // namespace

size_t width_of(string_view text) {
  size_t width = 0;
  for (const char letter : text) width += width_of_byte(letter);
  return width;
}

string_view start_of(string_view text, size_t width) {
  size_t length = 0;
  for (; length < text.size() && width_of_byte(text[length]) <= width; ++length)
    width -= width_of_byte(text[length]);
  return text.substr(0, length);
}

string cut_to(string_view text, size_t width) {
  if (width_of(text) <= width) return string(text);
  return string(start_of(text, width - std::min(width, kGap.size()))).append(kGap);
}

std::map<string, string> short_names(const std::map<string, size_t>& widths) {
  // Names with different labels cannot be taken for each other.
  std::map<string, std::map<string, size_t>> by_label;
  for (const auto& [name, width] : widths) {
    const string label(outline_label(name));
    by_label[label][name.substr(0, name.size() - label.size())] =
        std::max(width, kMinShortName + label.size()) - label.size();
  }
  std::map<string, string> forms;
  for (const auto& [label, group] : by_label) {
    for (const auto& [name, form] : distinct_forms(group)) forms[name + label] = form + label;
  }
  return forms;
}

}  // namespace gpuprof::report
