// Finds out what makes the host code behind a command: through nvcc, MPI's wrappers and Cray's drivers.
#pragma once

#include "gpucc/arguments.hpp"

namespace gpuprof::gpucc {

enum class Family { unknown, gcc, clang, nvhpc, cray_fortran };

struct HostCompiler {
  Family family = Family::unknown;
  // As a target triple begins, or "" if it is not known.
  std::string machine{};
  // Known only of GCC.
  unsigned major_version = 0;

  bool operator==(const HostCompiler&) const = default;
};

struct Compiler {
  // That of the command itself, which is nvcc's whatever its host compiler.
  Dialect dialect = Dialect::gnu;
  HostCompiler host{};
  std::string host_program{};
  // What an MPI wrapper or Cray's driver adds to a link.
  Words implied_arguments{};
  // As MPICH's wrappers are, which start a process for each argument.
  bool is_script = false;
  // It is a script such as nvcc_wrapper, or an MPI wrapper around one.
  bool runs_nvcc = false;
};

Compiler identify(const std::string& program, const Words& arguments);

// From what a compiler prints for -v.
HostCompiler host_from_version(std::string_view text);

// From a program's name, which saves starting it. Clang takes tens of milliseconds.
HostCompiler host_from_name(std::string_view name);

// The arguments of nvcc, with those that it takes from the environment.
Words with_flags_from_environment(Dialect dialect, const Words& arguments);

}  // namespace gpuprof::gpucc
