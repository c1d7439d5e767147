#include "common/select_file.hpp"

#include <fcntl.h>
#include <fnmatch.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <stdexcept>
#include <system_error>

#include "common/file.hpp"
#include "common/parameter_types.hpp"
#include "common/text.hpp"

namespace gpuprof {
namespace {

using std::string_view;

struct Section {
  string_view begin;
  string_view end;
  std::vector<std::string> SelectFile::Lists::*entries;
};

constexpr std::array kSections = {
    Section{"BEGIN_EXCLUDE_LIST", "END_EXCLUDE_LIST", &SelectFile::Lists::excluded_functions},
    Section{"BEGIN_INCLUDE_LIST", "END_INCLUDE_LIST", &SelectFile::Lists::included_functions},
    Section{"BEGIN_FILE_EXCLUDE_LIST", "END_FILE_EXCLUDE_LIST", &SelectFile::Lists::excluded_files},
    Section{"BEGIN_FILE_INCLUDE_LIST", "END_FILE_INCLUDE_LIST", &SelectFile::Lists::included_files},
    Section{"BEGIN_INSTRUMENT_SECTION", "END_INSTRUMENT_SECTION", nullptr},
    Section{"BEGIN_LOOPS_LIST", "END_LOOPS_LIST", nullptr}};

// Without white space around it, no-break spaces included.
string_view stripped(string_view line) {
  constexpr string_view kNoBreakSpace = "\xc2\xa0";
  for (;;) {
    line = trimmed(line);
    if (line.starts_with(kNoBreakSpace)) {
      line.remove_prefix(kNoBreakSpace.size());
    } else if (line.ends_with(kNoBreakSpace)) {
      line.remove_suffix(kNoBreakSpace.size());
    } else {
      return line;
    }
  }
}

// A wildcard that ends an entry has no space before it, and a comment has one on either side.
string_view without_comment(string_view line) {
  if (line.starts_with('#')) return "";
  for (size_t at = line.starts_with('"') ? line.rfind('"') : 0; (at = line.find('#', at + 1)) != line.npos;) {
    const auto is_blank = [&](size_t i) { return i < line.size() && (line[i] == ' ' || line[i] == '\t'); };
    const string_view before = stripped(line.substr(0, at));
    const bool is_complete =
        before.ends_with('"') || (starts_with_any(lower_case(before), {"begin_", "end_"}) &&
                                  contains_any(lower_case(before), {"_list", "_section"}));
    const bool in_parameters = std::ranges::count(before, '(') > std::ranges::count(before, ')');
    if (is_blank(at - 1) && !in_parameters && (is_blank(at + 1) || is_complete)) return before;
  }
  return line;
}

const Section* section_with(string_view Section::*marker, string_view line) {
  const auto found = std::ranges::find_if(
      kSections, [&](const Section& each) { return lower_case(each.*marker) == lower_case(line); });
  return found != kSections.end() ? &*found : nullptr;
}

std::string expected_begin(string_view line) {
  std::array<string_view, kSections.size()> markers;
  std::ranges::transform(kSections, markers.begin(), &Section::begin);
  return "expected a line such as " + std::string(nearest(line.substr(0, 100), markers));
}

std::string without_spaces(string_view text) {
  std::string result(text);
  std::erase_if(result, [](char letter) { return letter == ' ' || letter == '\t'; });
  if (const size_t found = result.find("(void)"); found != result.npos) result.replace(found, 6, "()");
  return result;
}

// Where the parameters begin, or the end.
size_t parameters_of(string_view name) {
  const size_t last = name.rfind(')');
  if (last == name.npos || contains(name.substr(last), "::")) return name.size();
  for (size_t at = last, depth = 0; at > 0; --at) {
    if (name[at] == ')') ++depth;
    if (name[at] == '(' && --depth == 0) return at;
  }
  return name.size();
}

string_view without_return_type(string_view name) {
  const string_view head = trimmed(name.substr(0, parameters_of(name)));
  size_t start = 0;
  for (size_t at = 0, depth = 0; at < head.size() && !head.substr(at).starts_with("operator"); ++at) {
    if (head[at] == '(' || head[at] == '<') ++depth;
    if ((head[at] == ')' || head[at] == '>') && depth > 0) --depth;
    if (depth == 0 && (head[at] == ' ' || head[at] == '*' || head[at] == '&')) start = at + 1;
  }
  // "int #" must not come to mean every function.
  return head.find_first_not_of('#', start) == head.npos ? name : name.substr(start);
}

// TAU's own lists have the language and the source position after a name.
string_view without_tau_suffixes(string_view entry) {
  entry = trimmed(entry.substr(0, entry.find(" [{")));
  return entry.ends_with(") C") ? entry.substr(0, entry.size() - 2) : entry;
}

bool matches_wildcards(string_view pattern, string_view text) {
  const std::vector<string_view> pieces = split(pattern, '#');
  if (pieces.size() == 1) return pattern == text;
  if (!text.starts_with(pieces.front())) return false;
  size_t at = pieces.front().size();
  for (size_t i = 1; i + 1 < pieces.size(); ++i) {
    at = text.find(pieces[i], at);
    if (at == text.npos) return false;
    at += pieces[i].size();
  }
  return text.substr(at).ends_with(pieces.back());
}

// Without spaces, and with its parameters' types as the demangler spells them.
std::string normal_form(string_view name) {
  const size_t open = parameters_of(name);
  if (open == name.size()) return without_spaces(name);
  const size_t close = name.rfind(')');
  return without_spaces(std::string(name.substr(0, open + 1)) +
                        parameter_types(name.substr(open + 1, close - open - 1)) +
                        std::string(name.substr(close)));
}

}  // namespace

SelectFile SelectFile::read(const std::filesystem::path& path) {
  try {
    const File file(path, O_RDONLY | O_NONBLOCK);
    // Every process of a run reads it anew.
    if (!std::filesystem::is_regular_file(path))
      throw std::invalid_argument(path.string() + " is not a file");
    if (file.size() > kMaxBytes)
      throw std::invalid_argument(path.string() + " is larger than " + readable_bytes(kMaxBytes));
    return {read_to_end(file.descriptor()), path};
  } catch (const std::system_error& error) {
    throw std::invalid_argument(error.what());
  }
}

SelectFile::SelectFile(string_view text, const std::string& file_name) {
  const auto refuse = [&](size_t line, const std::string& why) {
    throw std::invalid_argument(file_name + ", line " + std::to_string(line) + ": " + why);
  };
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  if (text.find('\0') != text.npos) refuse(1, "this is UTF-16 or not text; save it as UTF-8");

  const Section* open = nullptr;
  size_t opened_at = 0;
  size_t number = 0;
  for (const string_view raw : split(text, contains(text, "\n") ? '\n' : '\r')) {
    ++number;
    const string_view line = without_comment(stripped(raw));
    if (line.empty()) continue;
    const Section* const begun = section_with(&Section::begin, line);
    if (open == nullptr) {
      if (begun == nullptr) refuse(number, expected_begin(line));
      open = begun;
      opened_at = number;
    } else if (section_with(&Section::end, line) == open) {
      open = nullptr;
    } else if (begun != nullptr || section_with(&Section::end, line) != nullptr) {
      refuse(number, "expected " + std::string(open->end) + " first");
    } else if (open->entries == nullptr) {
      has_instrument_section_ = true;
    } else if (!line.starts_with('"')) {
      (lists_.*open->entries).emplace_back(line);
    } else if (line.size() > 2 && line.ends_with('"')) {
      (lists_.*open->entries).emplace_back(trimmed(line.substr(1, line.size() - 2)));
    } else {
      refuse(number, "the quotes are empty or not closed");
    }
  }
  if (open != nullptr) refuse(opened_at, std::string(open->begin) + " has no " + std::string(open->end));
  excluded_ = Patterns(lists_.excluded_functions);
  included_ = Patterns(lists_.included_functions);
  excluded_files_ = FilePatterns(lists_.excluded_files);
  included_files_ = FilePatterns(lists_.included_files);
}

void SelectFile::Forms::add(const std::string& form, size_t entry) {
  const size_t wildcard = form.find('#');
  if (wildcard != form.npos) lengths_before_wildcards_.insert(wildcard);
  by_beginning_.emplace(form.substr(0, wildcard), std::pair(form, entry));
}

void SelectFile::Forms::find(const std::string& text, std::vector<size_t>& entries) const {
  const auto look_up = [&](size_t length) {
    for (auto [form, end] = by_beginning_.equal_range(text.substr(0, length)); form != end; ++form) {
      if (matches_wildcards(form->second.first, text)) entries.push_back(form->second.second);
    }
  };
  for (auto length = lengths_before_wildcards_.begin();
       length != lengths_before_wildcards_.end() && *length < text.size(); ++length)
    look_up(*length);
  look_up(text.size());
}

SelectFile::Patterns::Patterns(const std::vector<std::string>& entries) {
  for (size_t i = 0; i < entries.size(); ++i) {
    const string_view typed = without_tau_suffixes(entries[i]);
    const string_view name = without_return_type(typed);
    for (const std::string& form : std::set{normal_form(typed), normal_form(name), without_spaces(name)})
      whole.add(form, i);
    const std::string bare = without_spaces(name.substr(0, parameters_of(name)));
    if (bare.find_first_not_of('#') != bare.npos) without_parameters.add(bare, i);
  }
}

std::vector<size_t> SelectFile::Patterns::matching(string_view name) const {
  std::vector<size_t> entries;
  const string_view untyped = without_return_type(name);
  const string_view bare = untyped.substr(0, parameters_of(untyped));
  for (const string_view form : std::set{name, untyped, bare}) whole.find(without_spaces(form), entries);
  if (bare.size() < name.size()) return entries;
  without_parameters.find(std::string(name), entries);
  // TAU has Fortran's names in capitals, and without the compiler's underscore.
  std::string fortran(name.substr(0, name.size() - (name.ends_with('_') ? 1 : 0)));
  if (fortran.size() == name.size() && !contains(name, "::")) return entries;
  without_parameters.find(fortran, entries);
  for (char& letter : fortran) letter = static_cast<char>(std::toupper(static_cast<unsigned char>(letter)));
  without_parameters.find(fortran, entries);
  return entries;
}

SelectFile::FilePatterns::FilePatterns(const std::vector<std::string>& entries) {
  for (const std::string& entry : entries) {
    const std::string pattern = entry.substr(entry.starts_with("./") ? 2 : 0);
    if (contains_any(pattern, {"*", "?", "["})) {
      wild.push_back(pattern);
    } else {
      exact.insert(pattern);
    }
  }
}

// An entry may name the whole path, or its end from any folder on.
bool SelectFile::FilePatterns::match(string_view path) const {
  for (std::string rest(path);; rest.erase(0, rest.find('/') + 1)) {
    const auto matches = [&](const std::string& pattern) {
      return fnmatch(pattern.c_str(), rest.c_str(), FNM_NOESCAPE) == 0;
    };
    if (exact.contains(rest) || std::ranges::any_of(wild, matches)) return true;
    if (!contains(rest, "/")) return false;
  }
}

bool SelectFile::selects_function(string_view name) const {
  return excluded_.matching(name).empty() &&
         (lists_.included_functions.empty() || !included_.matching(name).empty());
}

bool SelectFile::selects_file(string_view path) const {
  return !excluded_files_.match(path) && (lists_.included_files.empty() || included_files_.match(path));
}

std::vector<std::string> SelectFile::idle_entries(const std::vector<std::string>& names) const {
  std::vector<std::string> idle;
  for (const auto& [patterns, entries] :
       {std::pair(&excluded_, &lists_.excluded_functions), {&included_, &lists_.included_functions}}) {
    std::vector<bool> has_matched(entries->size());
    for (const std::string& name : names) {
      for (const size_t entry : patterns->matching(name)) has_matched[entry] = true;
    }
    for (size_t i = 0; i < entries->size(); ++i) {
      if (!has_matched[i]) idle.push_back((*entries)[i]);
    }
  }
  return idle;
}

std::string idle_entries_notice(const std::string& file_name, const std::vector<std::string>& entries) {
  constexpr size_t kNamed = 3;
  std::string notice =
      file_name + " has entries that match no function, or only one that is always inlined: ";
  for (size_t i = 0; i < std::min(entries.size(), kNamed); ++i)
    notice += (i > 0 ? "; " : "") + printable(entries[i].substr(0, 200));
  return entries.size() > kNamed ? notice + "; and " + std::to_string(entries.size() - kNamed) + " more"
                                 : notice;
}

}  // namespace gpuprof
