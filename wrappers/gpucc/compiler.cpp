#include "gpucc/compiler.hpp"

#include <filesystem>

#include "common/text.hpp"
#include "gpucc/invocation.hpp"
#include "gpucc/mapped_file.hpp"
#include "gpucc/process.hpp"

namespace gpuprof::gpucc {
namespace {

namespace fs = std::filesystem;

// An MPI wrapper may be set to run itself.
constexpr int kMaxWrapperNesting = 4;

std::string name_of(const std::string& program) { return fs::path(program).filename(); }

std::string_view text_after(std::string_view text, std::string_view label) {
  const size_t found = text.find(label);
  return found == std::string_view::npos ? "" : text.substr(found + label.size());
}

std::string machine_in(std::string_view triple) { return std::string(triple.substr(0, triple.find('-'))); }

Compiler direct(const std::string& program, const HostCompiler& host) {
  const Dialect dialect = host.family == Family::nvhpc          ? Dialect::nvhpc
                          : host.family == Family::cray_fortran ? Dialect::cray_fortran
                                                                : Dialect::gnu;
  return {dialect, host, program};
}

Compiler identify(const std::string& program, const Words& arguments, int nesting);

Compiler behind_nvcc(const Words& arguments, int nesting) {
  std::string host =
      read_request(Dialect::nvcc, with_flags_from_environment(Dialect::nvcc, arguments)).host_compiler;
  if (host.empty()) host = variable("NVCC_CCBIN");
  std::error_code error;
  if (host.empty() || fs::is_directory(host, error)) host = fs::path(host) / "gcc";
  Compiler compiler = identify(host, {}, nesting + 1);
  compiler.dialect = Dialect::nvcc;
  return compiler;
}

// Every MPI's wrapper prints its command for -show.
Compiler behind_mpi_wrapper(const std::string& program, const Words& arguments, int nesting) {
  Words question = {program, "-show"};
  for (const std::string& word : arguments) {
    if (listed("-cc=* -cxx=* -CC=* -fc=* -f77=* -f90=* -config=*", word)) question.push_back(word);
  }
  // Warnings may come first.
  const std::string answer = output_of(question);
  const Words shown = words_of(split(trimmed(answer), '\n').back());
  if (shown.empty()) return {.host_program = program};
  const Invocation inner = split_command(shown);
  Compiler compiler = identify(inner.compiler, arguments, nesting + 1);
  append(compiler.implied_arguments, inner.arguments);
  compiler.is_script = MappedFile(find_program(program)).bytes().starts_with("#!");
  return compiler;
}

bool is_cray_driver(const std::string& program) {
  return listed("cc CC ftn", name_of(program)) &&
         contains(find_program(program) + real_path_of(program), "craype");
}

// The loaded PrgEnv module sets PE_ENV, and cray-mpich sets CRAY_MPICH_DIR.
Compiler behind_cray_driver(const std::string& program) {
  const std::string environment = variable("PE_ENV");
  const bool is_fortran = name_of(program) == "ftn";
  HostCompiler host;
  if (environment == "GNU") host = host_from_version(output_of({is_fortran ? "gfortran" : "gcc", "-v"}));
  if (listed("NVIDIA NVHPC PGI", environment)) host.family = Family::nvhpc;
  if (listed("CRAY AMD AOCC", environment) && !is_fortran) host.family = Family::clang;
  if (environment == "CRAY" && is_fortran) host.family = Family::cray_fortran;
  Compiler compiler = direct(program, host);
  if (const std::string mpi = variable("CRAY_MPICH_DIR"); !mpi.empty())
    compiler.implied_arguments = {"-L" + mpi + "/lib", "-lmpich"};
  return compiler;
}

Compiler identify(const std::string& program, const Words& arguments, int nesting) {
  if (nesting > kMaxWrapperNesting || find_program(program).empty()) return {.host_program = program};
  const std::string name = name_of(program);
  const std::string real_name = name_of(real_path_of(program));
  if (name == "nvcc" || real_name == "nvcc") return behind_nvcc(arguments, nesting);
  if (name.starts_with("mpi") || real_name == "opal_wrapper")
    return behind_mpi_wrapper(program, arguments, nesting);
  if (is_cray_driver(program)) return behind_cray_driver(program);
  // Clang takes its target from the name that it is called by.
  for (const std::string& telling : {contains(name, "clang") ? name : real_name, real_name}) {
    if (const HostCompiler host = host_from_name(telling); host.family != Family::unknown)
      return direct(program, host);
  }
  if (const MappedFile file(find_program(program)); file.bytes().starts_with("#!") && file.holds("nvcc"))
    return {.host_program = program, .runs_nvcc = true};
  return direct(program, host_from_version(output_of({program, "-v"})));
}

}  // namespace

Compiler identify(const std::string& program, const Words& arguments) {
  return identify(program, arguments, 0);
}

HostCompiler host_from_version(std::string_view text) {
  const std::string machine = machine_in(text_after(text, "\nTarget: "));
  if (contains(text, "clang version ")) return {Family::clang, machine};
  const std::string_view version = text_after(text, "\ngcc version ");
  const std::optional<uint64_t> major = parse_unsigned(version.substr(0, version.find_first_of(".-")));
  return major ? HostCompiler{Family::gcc, machine, static_cast<unsigned>(*major)} : HostCompiler{};
}

HostCompiler host_from_name(std::string_view name) {
  if (listed("nvc nvc++ nvfortran pgcc pgc++ pgfortran pgf77 pgf90 pgf95", name)) return {Family::nvhpc};
  if (name == "crayftn") return {Family::cray_fortran};
  // [TRIPLE-]DRIVER[-VERSION], as in x86_64-linux-gnu-g++-12.
  std::vector<std::string_view> parts = split(name, '-');
  const std::optional<uint64_t> version = parts.size() > 1 ? parse_unsigned(parts.back()) : std::nullopt;
  if (version) parts.pop_back();
  const std::string machine = contains(name, "-linux-") ? machine_in(name) : "";
  if (listed("clang clang++ amdclang amdclang++ armclang armclang++ craycc crayCC craycxx", parts.back()))
    return {Family::clang, machine};
  if (listed("gcc g++ gfortran", parts.back()) && version && !machine.empty())
    return {Family::gcc, machine, static_cast<unsigned>(*version)};
  return {};
}

Words with_flags_from_environment(Dialect dialect, const Words& arguments) {
  if (dialect != Dialect::nvcc) return arguments;
  Words all = words_of(variable("NVCC_PREPEND_FLAGS"));
  append(all, arguments);
  append(all, words_of(variable("NVCC_APPEND_FLAGS")));
  return all;
}

}  // namespace gpuprof::gpucc
