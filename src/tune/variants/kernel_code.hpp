// One kernel's PTX, with the functions and variables that it needs.
#pragma once

#include "probes/ptx/module.hpp"

namespace gpuprof::tune {

struct Variable {
  std::string_view name;
  // ".global", ".const" or ".shared".
  std::string_view space;
  // Without the semicolon.
  std::string_view declaration;

  // Such as a string or a table of the maths library, which nothing writes.
  bool is_compilers() const;
};

// Those outside its functions.
std::vector<Variable> variables_of(const ptx::Module& module, std::string_view text);

// It points into the module and its text.
class KernelCode {
 public:
  // Throws std::runtime_error if there is no such kernel.
  KernelCode(const ptx::Module& module, std::string_view text, std::string_view symbol);

  const ptx::Function& kernel() const { return *functions_.front(); }
  // The kernel, and then those that it may call.
  const std::vector<const ptx::Function*>& functions() const { return functions_; }
  const std::vector<Variable>& variables() const { return variables_; }
  unsigned target() const { return module_.target(); }

  // The same for the same code, wherever it lies in its file.
  std::string hash() const;
  // Why a launch of it cannot be repeated, or "".
  std::string obstacle() const;
  // The size of the floating-point numbers that its results are compared as.
  uint32_t float_bytes() const;
  bool adds_floats_atomically() const;

  // A module of its own. With `kernel_text` that takes the kernel's place. Global variables that have an
  // address are those of the program's module.
  std::string alone(std::string_view kernel_text = "",
                    const std::map<std::string_view, uint64_t>& addresses = {}) const;

 private:
  const ptx::Module& module_;
  const std::string_view text_;
  std::vector<const ptx::Function*> functions_;
  std::vector<const ptx::Function*> declared_;
  std::vector<Variable> variables_;
};

// The name of the function that a call names, or "" for one through a pointer.
std::string_view callee_of(const ptx::Statement& call);
// Whether it is a store, an atomic or the like to memory that may be global.
bool may_write_global_memory(const ptx::Statement& statement);

}  // namespace gpuprof::tune
