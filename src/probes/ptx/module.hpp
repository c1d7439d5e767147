// Reads PTX text as far as its functions and their statements. Every view points into that text.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace gpuprof::ptx {

using Tokens = std::span<const std::string_view>;

// From the first to the last, of which there must be one.
inline std::string_view text_of(Tokens tokens) { return {tokens.front().begin(), tokens.back().end()}; }

// Comments and line information, which has no semicolon, are left out. The latter goes to `locations`.
std::vector<std::string_view> tokens_of(std::string_view text,
                                        std::vector<std::string_view>* locations = nullptr);

struct Statement {
  // Without its guard, and without the colon or semicolon that ends it.
  Tokens tokens;
  // With both.
  std::string_view text;
  bool is_label = false;
  // Such as "%p1" or "!%p1", or "".
  std::string guard;
  // An index of its function's scopes. 0 outside the braces of calls and inline assembly.
  size_t scope = 0;

  // Such as "bra" for `bra.uni`, or ".reg".
  std::string_view operation() const;
  bool is_instruction() const { return !operation().empty() && !operation().starts_with('.'); }
  bool has_modifier(std::string_view modifier) const;
  std::vector<Tokens> operands() const;
};

struct Scope {
  // With its braces.
  std::string_view text;
  size_t parent = 0;
};

struct Function {
  bool is_kernel = false;
  // From its linkage to its closing brace, or to before the semicolon of a declaration.
  std::string_view text;
  // Such as ".visible", or "".
  std::string_view linkage;
  std::string_view name;
  // With their parentheses. Empty if it has no list.
  Tokens parameters;
  std::string_view opening_brace;
  std::vector<Statement> body;
  std::vector<Scope> scopes;

  // All before its body.
  std::string_view header() const {
    return opening_brace.empty() ? text : std::string_view(text.begin(), opening_brace.begin());
  }
};

struct SourceLine {
  // "" and 0 without line information.
  std::string_view file;
  uint32_t line = 0;
  auto operator<=>(const SourceLine&) const = default;
};

class Module {
 public:
  // Throws std::runtime_error if the text ends inside a function.
  explicit Module(std::string_view text);
  Module(const Module&) = delete;
  Module& operator=(const Module&) = delete;

  // Those that it defines.
  const std::vector<Function>& functions() const { return functions_; }
  // These two give null if there is none.
  const Function* definition_of(std::string_view name) const;
  const Function* declaration_of(std::string_view name) const;
  // Whether it stands outside functions and their headers, as in a table of virtual functions.
  bool names_in_data(std::string_view name) const { return data_tokens_.contains(name); }

  bool is_for_debugging() const { return is_for_debugging_; }
  // As 90 for sm_90a.
  unsigned target() const { return target_; }
  // Code that is inlined from the toolkit's and the system's headers belongs to the line that uses it.
  SourceLine line_of(const Statement& statement) const;

 private:
  std::string_view take();
  Tokens take_parentheses();
  void take_target();
  void take_function();
  void take_body(Function& function);
  Statement take_statement();
  void resolve_locations();

  std::vector<std::string_view> locations_;
  std::vector<std::string_view> tokens_;
  size_t next_ = 0;
  std::vector<Function> functions_;
  std::map<std::string_view, size_t> definitions_;
  std::map<std::string_view, Function> declarations_;
  std::set<std::string_view> data_tokens_;
  std::map<std::string_view, std::string_view> files_;
  // By where they begin to hold.
  std::map<const char*, SourceLine> lines_;
  bool is_for_debugging_ = false;
  unsigned target_ = 0;
};

}  // namespace gpuprof::ptx
