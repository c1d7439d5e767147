#include "gpucc/prelude.hpp"

#include <algorithm>
#include <cstdint>

#include "common/text.hpp"

namespace gpuprof::gpucc {
namespace {

constexpr size_t kMaxPathBytes = 800;

// Such as ".Lg100=123" for each eight bytes of the path, and then ".Lgend=101".
Words definitions_of(const std::string& path) {
  if (path.size() > kMaxPathBytes) throw std::runtime_error(path + " is longer than 800 bytes");
  Words definitions;
  size_t index = 100;
  for (size_t start = 0; start < path.size(); start += sizeof(uint64_t)) {
    uint64_t number = 0;
    path.copy(reinterpret_cast<char*>(&number), sizeof number, start);
    definitions.push_back(".Lg" + std::to_string(index++) + "=" + std::to_string(number));
  }
  definitions.push_back(".Lgend=" + std::to_string(index));
  return definitions;
}

// The assembler joins the files that it is given. This way the compiler proper sees nothing of ours.
Words for_assembler(const Words& definitions, const Installation& installation) {
  return {"-Wa,--defsym=" + joined(definitions, ",--defsym="), "-Xassembler", installation.part("prelude.s"),
          "-specs=" + installation.part("prelude.specs").string()};
}

// GCC stores -Wa and -Xassembler with the code that it offloads, and would give them to the GPU's assembler.
Words for_hosts_assembler(const Words& definitions, const Installation& installation) {
  Words flags = {"-specs=" + installation.part("prelude.specs").string()};
  for (const std::string& definition : definitions) flags.push_back("-Xgpuprof=--defsym=" + definition);
  flags.push_back("-Xgpuprof=" + installation.part("prelude.s").string());
  return flags;
}

Words for_preprocessor(const Words& definitions, const Installation& installation) {
  return {"-DGPUPROF_PATH=" + joined(definitions, ";"), "-include" + installation.part("prelude.h").string()};
}

bool takes_header(const Input& input) {
  return !input.is_source() ||
         (!input.is_preprocessed && input.language != Language::fortran && !input.path.ends_with(".cppm"));
}

// Nothing may come before the declaration of a C++ module.
bool can_include_header(const Request& request) {
  return std::ranges::all_of(request.inputs, takes_header) &&
         !request.has_flag("-masm=intel -fmodule* -fprebuilt-module-path* --precompile");
}

// GCC would assemble the prelude again while it optimises at link time.
bool goes_by_assembler(const Compiler& compiler, const Request& request) {
  return compiler.host.family == Family::gcc && !request.optimises_at_link_time();
}

}  // namespace

bool takes_prelude(const Compiler& compiler, const Request& request, const Installation& installation) {
  const Family family = compiler.host.family;
  return (family == Family::gcc || family == Family::clang) && !installation.machine.empty() &&
         (goes_by_assembler(compiler, request) || can_include_header(request));
}

Words command_that_adds_prelude(const Compiler& compiler, const Request& request,
                                const Installation& installation) {
  Words command = {compiler.host_program, "-r", "-nostdlib", "-Qunused-arguments"};
  if (!request.target.empty()) command.push_back("--target=" + request.target);
  append(command, for_preprocessor(definitions_of(installation.part("late_link.so")), installation));
  append(command, {"-x", "c", "/dev/null", "-x", "none"});
  return command;
}

Words prelude_flags(const Compiler& compiler, const Request& request, Hooks hooks,
                    const Installation& installation) {
  if (!takes_prelude(compiler, request, installation)) return {};
  Words definitions = definitions_of(installation.part("late_link.so"));
  if (hooks == Hooks::clang_sleds) definitions.emplace_back(".Lgsleds=1");
  const auto assembled = request.has_flag("-fopenmp -fopenacc") ? for_hosts_assembler : for_assembler;
  Words flags =
      (goes_by_assembler(compiler, request) ? assembled : for_preprocessor)(definitions, installation);
  if (request.optimises_at_link_time() && come_after_inlining(hooks))
    flags.emplace_back("-DGPUPROF_HOOKS_AT_LINK");
  // What link_object.c does with --wrap. Link-time optimisation cannot see a function written in assembly.
  if (compiler.dialect == Dialect::nvcc && request.has_input(Language::cuda) &&
      !request.optimises_at_link_time())
    flags.emplace_back("-D__cudaRegisterFunction=gpuprof_register_kernel");
  return flags;
}

}  // namespace gpuprof::gpucc
