#include "probes/ptx/module.hpp"

#include <algorithm>
#include <cctype>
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

// Comments and line information, which has no semicolon, are left out.
std::vector<std::string_view> tokens_of(std::string_view text) {
  std::vector<std::string_view> tokens;
  while (!text.empty()) {
    std::string_view token = text.substr(0, std::max<size_t>(length_of_word(text), 1));
    if (token == ".loc" || text.starts_with("//")) {
      token = text.substr(0, length_through(text, "\n"));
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

}  // namespace

std::string_view Statement::operation() const {
  return is_label || tokens.empty() ? "" : tokens.front().substr(0, tokens.front().find('.', 1));
}

Module::Module(std::string_view text) : tokens_(tokens_of(text)) {
  while (next_ < tokens_.size()) {
    if (tokens_[next_] == ".entry" || tokens_[next_] == ".func") {
      take_function();
    } else if (take() == ".target") {
      for (take(); next_ < tokens_.size() && tokens_[next_] == ",";) {
        take();
        is_for_debugging_ |= take() == "debug";
      }
    }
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
  function.is_kernel = take() == ".entry";
  // Attributes and the result come before the name.
  do {
    while (!take_parentheses().empty()) continue;
    function.name = take();
  } while (function.name.starts_with('.'));
  function.parameters = take_parentheses();
  for (std::string_view token; (token = take()) != "{";) {
    if (token == ";") return;
    if (token != ".pragma") continue;
    while (take() != ";") continue;
  }
  function.opening_brace = tokens_[next_ - 1];
  take_body(function);
  function.text = {begin, tokens_[next_ - 1].data() + 1};
  functions_.push_back(std::move(function));
}

void Module::take_body(Function& function) {
  for (unsigned depth = 0;;) {
    const std::string_view token = take();
    if (token == "{") {
      ++depth;
    } else if (token == "}") {
      if (depth-- == 0) return;
    } else {
      --next_;
      function.body.push_back(take_statement());
      function.body.back().depth = depth;
    }
  }
}

Statement Module::take_statement() {
  Statement statement;
  if (tokens_[next_] == "@") {
    statement.is_guarded = true;
    take();
    if (take() == "!") take();
  }
  const size_t first = next_;
  for (std::string_view token; !statement.is_label && (token = take()) != ";";)
    statement.is_label = token == ":" && next_ == first + 2;
  statement.tokens = Tokens(tokens_).subspan(first, next_ - 1 - first);
  return statement;
}

}  // namespace gpuprof::ptx
