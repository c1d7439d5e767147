// What a function is called, and whether it is the programmer's.
#pragma once

#include <string>
#include <string_view>

#include "common/demangle.hpp"

namespace gpuprof::symbols {

struct FunctionName {
  std::string readable;
  // Without the suffix that marks a compiler's copy or piece of the function.
  std::string mangled;
  // GCC split it off the function, which calls it.
  bool is_part = false;
  // With it a library calls what the programmer has handed over, as std::function, std::thread and TBB do.
  // The compiler often inlines that, so this has the name of the lambda if it is one.
  bool is_invoker = false;
};

FunctionName name_of_function(std::string_view symbol);

// The compiler has made it of a construct of OpenMP or OpenACC.
bool is_body_of_construct(std::string_view mangled);
// Written by nvcc or the host compiler.
bool is_generated_function(std::string_view name);
// The innermost of the functions that nvcc writes between a launch and the CUDA runtime.
bool is_launch_stub(std::string_view name);
// What is_foreign_file() tells, judged by its namespace, for a function with no line information.
bool is_foreign_function(std::string_view mangled);

// It only passes a call on, for the C++ library, pybind11 or PyTorch's dispatcher.
bool is_plumbing(std::string_view mangled);

// Such a module never holds the programmer's code, and some are too large to open for nothing.
bool is_tool_or_vendor(const std::string& path);

}  // namespace gpuprof::symbols
