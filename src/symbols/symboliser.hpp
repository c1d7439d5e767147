#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <span>
#include <unordered_map>

#include "symbols/module_symbols.hpp"
#include "symbols/names.hpp"

namespace gpuprof::symbols {

struct HostFunction {
  FunctionName name;
  SourceExtent source{};
  // Not the programmer's, and so left out of the trace.
  bool is_hidden = false;
};

// What a sampled address lies in.
struct CodePlace {
  enum class Kind {
    program,
    // The C library or the loader, in a function that programs call or in another.
    system,
    system_internal,
    // Inside CUDA, whose calls are recorded.
    recorded
  };
  struct Function {
    FunctionName name;
    events::SourceLine first{};
    events::SourceLine at{};
  };

  Kind kind = Kind::program;
  // The function, and then those that were inlined there. Some are left out, as from a trace.
  std::vector<Function> functions{};
  // It is named after its library, or is a part of the function that has called it.
  bool may_repeat = false;
  bool is_in_loader = false;
  // See Jumps::follows_pause().
  bool follows_pause = false;
};

// Gives meaning to one process's code addresses. Any thread may call it.
class Symboliser {
 public:
  Symboliser(std::span<const spool::Module> modules, std::span<const spool::KernelStub> kernel_stubs);

  // For a process that is still running. No other thread may be using it.
  void add(const spool::Module& module);
  void add(const spool::KernelStub& stub);

  // An address may belong to one library, and after this time to another.
  uint64_t next_change_after(uint64_t ticks) const;

  HostFunction function_at(uint64_t address, uint64_t ticks);

  CodePlace place_at(uint64_t address, uint64_t ticks);
  // Of the call that ends with this byte, if it goes to another module.
  std::optional<FunctionName> import_called_at(uint64_t address, uint64_t ticks);

  struct Site {
    std::string function{};
    events::SourceLine source{};
    // For one that has no line.
    std::string module{};
    uint64_t offset = 0;
  };
  // Of the call that returns to an address, or of the function that begins there.
  Site site_at(uint64_t address, bool is_start, uint64_t ticks);

  // Whether the tail call there goes to the function that nvcc writes to launch a kernel.
  bool jumps_to_launch_stub(uint64_t tail_call, uint64_t ticks);

  struct Caller {
    // The programmer's innermost line.
    std::optional<events::SourceLine> line;
    // The mangled name of the function that has that line, or that it was inlined into.
    std::string function_with_line;
    // The mangled names of the functions on the stack.
    std::set<std::string> functions;
  };
  // `after_stub` if the first address follows a call of nvcc's launch stub.
  Caller caller_of(std::span<const uint64_t> return_addresses, uint64_t ticks, bool after_stub = false);

  // One line for each module whose functions could not be named.
  std::set<std::string> problems() const { return problems_; }

 private:
  struct Module {
    spool::Module description;
    std::shared_ptr<ModuleSymbols> symbols{};
    std::set<uint64_t> kernel_stubs{};
    std::unordered_map<uint64_t, CodePlace> places{};
  };

  Module* module_at(uint64_t address, uint64_t ticks);
  static ModuleSymbols& symbols_of(Module& module);
  static CodePlace look_up_place(Module& module, uint64_t address);

  std::mutex mutex_;
  // In the order in which they were loaded.
  std::vector<Module> modules_;
  std::set<uint64_t> changes_;
  std::set<std::string> problems_;
};

}  // namespace gpuprof::symbols
