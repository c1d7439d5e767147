#include "probes/ptx/module.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <stdexcept>

#include "common/text.hpp"

namespace gpuprof::ptx {
namespace {

constexpr size_t kNowhere = std::string_view::npos;

bool is_in_word(char letter) {
  return std::isalnum(static_cast<unsigned char>(letter)) != 0 || contains("_$%.", {&letter, 1});
}

size_t length_of_word(std::string_view text) {
  size_t length = 0;
  while (length < text.size()) {
    // As in .shared::cta.
    const size_t step = is_in_word(text[length]) ? 1 : text.substr(length).starts_with("::") ? 2 : 0;
    if (step == 0) break;
    length += step;
  }
  return length;
}

size_t length_of_string(std::string_view text) {
  size_t last = 1;
  while (last < text.size() && text[last] != '"') last += text[last] == '\\' ? 2 : 1;
  return last + 1;
}

size_t length_through(std::string_view text, std::string_view end) {
  const size_t found = text.find(end, 2);
  return found == kNowhere ? text.size() : found + end.size();
}

}  // namespace

std::vector<std::string_view> tokens_of(std::string_view text, std::vector<std::string_view>* locations) {
  std::vector<std::string_view> tokens;
  while (!text.empty()) {
    std::string_view token = text.substr(0, std::max<size_t>(length_of_word(text), 1));
    if (token == ".loc" || text.starts_with("//")) {
      token = text.substr(0, length_through(text, "\n"));
      if (locations != nullptr && token.starts_with('.')) locations->push_back(token);
    } else if (text.starts_with("/*")) {
      token = text.substr(0, length_through(text, "*/"));
    } else if (std::isspace(static_cast<unsigned char>(text.front())) == 0) {
      if (token == "\"") token = text.substr(0, length_of_string(text));
      tokens.push_back(token);
    }
    text.remove_prefix(token.size());
  }
  return tokens;
}

std::string_view Statement::operation() const {
  return is_label || tokens.empty() ? "" : tokens.front().substr(0, tokens.front().find('.', 1));
}

bool Statement::has_modifier(std::string_view modifier) const {
  return is_instruction() && std::ranges::count(split(tokens.front(), '.'), modifier) > 0;
}

std::vector<Tokens> Statement::operands() const {
  std::vector<Tokens> operands;
  int depth = 0;
  for (size_t first = 1, i = 1; i <= tokens.size(); ++i) {
    if (i == tokens.size() || (depth == 0 && tokens[i] == ",")) {
      if (i > first) operands.push_back(tokens.subspan(first, i - first));
      first = i + 1;
    } else if (tokens[i].size() == 1) {
      depth += (contains("([{", tokens[i]) ? 1 : 0) - (contains(")]}", tokens[i]) ? 1 : 0);
    }
  }
  return operands;
}

Module::Module(std::string_view text) : tokens_(tokens_of(text, &locations_)) {
  while (next_ < tokens_.size()) {
    if (tokens_[next_] == ".entry" || tokens_[next_] == ".func") {
      take_function();
    } else if (const std::string_view token = take(); token == ".target") {
      take_target();
    } else if (token == ".file") {
      const std::string_view number = take();
      const std::string_view quoted = take();
      files_[number] = quoted.substr(1, quoted.size() - 2);
    } else if (token.size() > 3 || std::isalpha(static_cast<unsigned char>(token.front())) != 0) {
      data_tokens_.insert(token);
    }
  }
  resolve_locations();
}

const Function* Module::definition_of(std::string_view name) const {
  const auto found = definitions_.find(name);
  return found != definitions_.end() ? &functions_[found->second] : nullptr;
}

const Function* Module::declaration_of(std::string_view name) const {
  const auto found = declarations_.find(name);
  return found != declarations_.end() ? &found->second : nullptr;
}

SourceLine Module::line_of(const Statement& statement) const {
  const auto later = lines_.upper_bound(statement.text.data());
  return later != lines_.begin() ? std::prev(later)->second : SourceLine();
}

// Each is ".loc FILE LINE COLUMN", and may end with "inlined_at FILE LINE COLUMN" of an earlier one.
void Module::resolve_locations() {
  std::map<std::vector<std::string_view>, SourceLine> resolved;
  for (const Function& function : functions_) lines_[function.text.data()] = {};
  for (const std::string_view location : locations_) {
    const std::vector<std::string_view> words = tokens_of(location.substr(std::string_view(".loc").size()));
    if (words.size() < 3) continue;
    const auto line_at = [&](auto word) {
      return SourceLine{files_[word[0]], static_cast<uint32_t>(parse_unsigned(word[1]).value_or(0))};
    };
    SourceLine line = line_at(words.begin());
    if (const auto caller = words.end() - 3;
        words.size() > 6 && caller[-1] == "inlined_at" && (line.line == 0 || is_system_header(line.file)))
      line = resolved.try_emplace({caller, words.end()}, line_at(caller)).first->second;
    resolved[{words.begin(), words.begin() + 3}] = line;
    if (line.line != 0) lines_[location.data()] = line;
  }
}

void Module::take_target() {
  const std::string_view target = take();
  std::from_chars(target.begin() + (target.find('_') + 1), target.end(), target_);
  while (next_ < tokens_.size() && tokens_[next_] == ",") {
    take();
    is_for_debugging_ |= take() == "debug";
  }
}

std::string_view Module::take() {
  if (next_ == tokens_.size()) throw std::runtime_error("the PTX is cut short");
  return tokens_[next_++];
}

// Empty if none begin here.
Tokens Module::take_parentheses() {
  const size_t first = next_;
  if (first == tokens_.size() || tokens_[first] != "(") return {};
  for (size_t depth = 0; next_ == first || depth > 0;) {
    const std::string_view token = take();
    depth += token == "(" ? 1 : 0;
    depth -= token == ")" ? 1 : 0;
  }
  return Tokens(tokens_).subspan(first, next_ - first);
}

void Module::take_function() {
  const bool has_linkage = next_ > 0 && (tokens_[next_ - 1] == ".visible" || tokens_[next_ - 1] == ".weak");
  const char* const begin = tokens_[next_ - (has_linkage ? 1 : 0)].data();
  Function function;
  if (has_linkage) function.linkage = tokens_[next_ - 1];
  function.is_kernel = take() == ".entry";
  // Attributes and the result come before the name.
  do {
    while (!take_parentheses().empty()) continue;
    function.name = take();
  } while (function.name.starts_with('.'));
  function.parameters = take_parentheses();
  for (std::string_view token; (token = take()) != "{";) {
    if (token == ";") {
      function.text = {begin, token.data()};
      declarations_.emplace(function.name, function);
      return;
    }
    if (token != ".pragma") continue;
    while (take() != ";") continue;
  }
  function.opening_brace = tokens_[next_ - 1];
  take_body(function);
  function.text = {begin, tokens_[next_ - 1].data() + 1};
  definitions_.emplace(function.name, functions_.size());
  functions_.push_back(std::move(function));
}

void Module::take_body(Function& function) {
  function.scopes = {{function.opening_brace}};
  for (size_t scope = 0;;) {
    const std::string_view token = take();
    if (token == "{") {
      function.scopes.push_back({token, scope});
      scope = function.scopes.size() - 1;
    } else if (token == "}") {
      function.scopes[scope].text = {function.scopes[scope].text.begin(), token.end()};
      if (scope == 0) return;
      scope = function.scopes[scope].parent;
    } else {
      --next_;
      function.body.push_back(take_statement());
      function.body.back().scope = scope;
    }
  }
}

Statement Module::take_statement() {
  Statement statement;
  const char* const begin = tokens_[next_].data();
  if (tokens_[next_] == "@") {
    take();
    statement.guard = take();
    if (statement.guard == "!") statement.guard += take();
  }
  const size_t first = next_;
  for (std::string_view token; !statement.is_label && (token = take()) != ";";)
    statement.is_label = token == ":" && next_ == first + 2;
  statement.tokens = Tokens(tokens_).subspan(first, next_ - 1 - first);
  statement.text = {begin, tokens_[next_ - 1].end()};
  return statement;
}

}  // namespace gpuprof::ptx
