// Reads PTX text as far as its functions and their statements. Every view points into that text.
#pragma once

#include <span>
#include <string_view>
#include <vector>

namespace gpuprof::ptx {

using Tokens = std::span<const std::string_view>;

struct Statement {
  // Without its guard, and without the colon or semicolon that ends it.
  Tokens tokens;
  bool is_label = false;
  bool is_guarded = false;
  // 0 outside the braces of calls and inline assembly.
  unsigned depth = 0;

  // Such as "bra" for `bra.uni`, or ".reg".
  std::string_view operation() const;
};

struct Function {
  bool is_kernel = false;
  // From its linkage to its closing brace.
  std::string_view text;
  std::string_view name;
  // With their parentheses. Empty if it has no list.
  Tokens parameters;
  std::string_view opening_brace;
  std::vector<Statement> body;
};

class Module {
 public:
  // Throws std::runtime_error if the text ends inside a function.
  explicit Module(std::string_view text);
  Module(const Module&) = delete;
  Module& operator=(const Module&) = delete;

  // Those that it defines.
  const std::vector<Function>& functions() const { return functions_; }
  bool is_for_debugging() const { return is_for_debugging_; }

 private:
  std::string_view take();
  Tokens take_parentheses();
  void take_function();
  void take_body(Function& function);
  Statement take_statement();

  std::vector<std::string_view> tokens_;
  size_t next_ = 0;
  std::vector<Function> functions_;
  bool is_for_debugging_ = false;
};

}  // namespace gpuprof::ptx
