// Reads a compiler's arguments far enough to know what it is asked to do. They are passed on unchanged.
#pragma once

#include <filesystem>
#include <span>

#include "gpucc/grammar.hpp"
#include "gpucc/language.hpp"
#include "gpucc/words.hpp"

namespace gpuprof::gpucc {

// In the order in which they override each other.
enum class Goal { link, compile, no_host_code, incomplete };

struct Input {
  std::string path;
  Language language = Language::none;
  bool is_preprocessed = false;

  bool is_source() const { return language >= Language::header; }
};

struct Request {
  Goal goal = Goal::link;
  std::vector<Input> inputs;
  // The options that have no value, the compiler's own and those for its host compiler.
  Words flags;
  std::string output;
  // nvcc's -odir.
  std::string output_folder;
  // The values of -l, and the paths that are given to the linker directly.
  Words libraries;
  Words library_folders;
  // nvcc's -ccbin.
  std::string host_compiler;
  // Clang's.
  std::string target;
  bool sets_debug_level = false;
  bool sets_build_id = false;
  bool links_statically = false;
  bool has_options_of_nvcc = false;
  // Where more options may go: before Clang's `--`, or at the end.
  size_t end_of_options = 0;

  bool has_flag(std::string_view list) const;
  bool has_input(Language language) const;
  bool has_source() const;
  bool counts_for_gprof() const;
  bool makes_device_code() const;
  bool optimises() const;
  bool optimises_at_link_time() const;
};

// What -lNAME may stand for, and the first of those in these folders, or "".
Words files_of_library(const std::string& name);
std::filesystem::path library_in(const Words& folders, const std::string& name);

// Follows @file and --options-file. Throws if they nest more than 32 deep or number more than 2000.
Request read_request(Dialect dialect, std::span<const std::string> arguments);

}  // namespace gpuprof::gpucc
