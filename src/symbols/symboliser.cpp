#include "symbols/symboliser.hpp"

#include <fmt/format.h>

#include <filesystem>
#include <utility>

#include "common/function_names.hpp"
#include "common/source_files.hpp"
#include "common/text.hpp"

namespace gpuprof::symbols {
namespace {

constexpr uint64_t kDirectCallBytes = 5;

std::string file_name(const std::string& path) { return std::filesystem::path(path).filename(); }

// Forked processes have their modules at the same addresses, and are converted one after another.
std::shared_ptr<ModuleSymbols> read_or_reuse(const spool::Module& module) {
  static std::mutex mutex;
  static std::map<std::string, std::pair<uint64_t, std::shared_ptr<ModuleSymbols>>> last_by_copy;
  if (module.copy.empty()) return std::make_shared<ModuleSymbols>(module);
  const std::lock_guard lock(mutex);
  auto& [load_bias, symbols] = last_by_copy[module.copy];
  if (load_bias != module.load_bias) symbols.reset();
  if (symbols == nullptr) symbols = std::make_shared<ModuleSymbols>(module);
  load_bias = module.load_bias;
  return symbols;
}

bool is_loader(std::string_view file) { return starts_with_any(file, {"ld-linux", "ld-2"}); }

HostFunction unnamed(const std::string& where) { return {{where, where}}; }

std::string_view name_of_target(const ModuleSymbols& symbols, const Jumps::Target& target) {
  const Symbol* symbol = symbols.symbol_at(target.address);
  return symbol != nullptr ? symbol->name : target.import;
}

// Then the kernel's function has left the stack, by a tail call of nvcc's stub.
bool calls_other_than_stub(ModuleSymbols& symbols, uint64_t return_address) {
  const std::optional<Jumps::Target> target = symbols.target_of(return_address - kDirectCallBytes);
  return target && !is_launch_stub(name_of_target(symbols, *target));
}

// The invoker stays, as its hooks know it.
void join_invoker_and_lambda(CodePlace& place) {
  auto& functions = place.functions;
  if (functions.size() < 2 || !functions[0].name.is_invoker || is_code(functions[0].name.readable) ||
      !contains_any(functions[1].name.readable, {"operator()", "{lambda"}))
    return;
  functions[1].name = functions[0].name;
  functions.erase(functions.begin());
}

}  // namespace

Symboliser::Symboliser(std::span<const spool::Module> modules,
                       std::span<const spool::KernelStub> kernel_stubs) {
  for (const spool::Module& module : modules) add(module);
  for (const spool::KernelStub& stub : kernel_stubs) add(stub);
}

void Symboliser::add(const spool::Module& module) {
  modules_.push_back({module});
  changes_.insert(module.ticks);
}

void Symboliser::add(const spool::KernelStub& stub) {
  if (Module* module = module_at(stub.address, stub.ticks)) module->kernel_stubs.insert(stub.address);
}

uint64_t Symboliser::next_change_after(uint64_t ticks) const {
  const auto next = changes_.upper_bound(ticks);
  return next != changes_.end() ? *next : UINT64_MAX;
}

// A module that gpucc did not link is noticed some time after it is loaded.
Symboliser::Module* Symboliser::module_at(uint64_t address, uint64_t ticks) {
  Module* found = nullptr;
  for (Module& module : modules_) {
    const spool::Module& file = module.description;
    if (address >= file.begin && address < file.end && (found == nullptr || file.ticks <= ticks))
      found = &module;
  }
  return found;
}

ModuleSymbols& Symboliser::symbols_of(Module& module) {
  if (module.symbols == nullptr) module.symbols = read_or_reuse(module.description);
  return *module.symbols;
}

HostFunction Symboliser::function_at(uint64_t address, uint64_t ticks) {
  const std::lock_guard lock(mutex_);
  Module* module = module_at(address, ticks);
  if (module == nullptr) return unnamed(fmt::format("{:#x}", address));
  ModuleSymbols& symbols = symbols_of(*module);
  const Symbol* symbol = symbols.symbol_at(address);
  if (symbol == nullptr) {
    const spool::Module& file = module->description;
    problems_.insert(fmt::format("functions of {} are named by address: {}", file.path,
                                 symbols.problem().empty() ? "it was stripped" : symbols.problem()));
    return unnamed(fmt::format("{}+{:#x}", file_name(file.path), address - file.load_bias));
  }
  HostFunction function{name_of_function(symbol->name),
                        symbols.debug_info().extent_of_function(symbol->begin, symbol->end)};
  if (function.name.is_invoker) {
    const SourceExtent inlined = symbols.debug_info().extent_of_inlined_function(symbol->begin, symbol->end);
    if (inlined.first.line != 0) function.source = inlined;
  }
  const std::string& file = function.source.first.file;
  function.is_hidden = module->kernel_stubs.contains(symbol->begin) || is_generated_function(symbol->name) ||
                       (file.empty() ? is_foreign_function(symbol->name) : is_foreign_file(file));
  return function;
}

CodePlace Symboliser::place_at(uint64_t address, uint64_t ticks) {
  const std::lock_guard lock(mutex_);
  Module* module = module_at(address, ticks);
  if (module == nullptr)
    return {.functions = {{{"[generated code]", "[generated code]"}}}, .may_repeat = true};
  const auto [entry, is_new] = module->places.try_emplace(address);
  if (is_new) {
    entry->second = look_up_place(*module, address);
    entry->second.follows_pause = !entry->second.functions.empty() && symbols_of(*module).problem().empty() &&
                                  symbols_of(*module).follows_pause(address);
    entry->second.is_in_loader = is_loader(file_name(module->description.path));
  }
  return entry->second;
}

CodePlace Symboliser::look_up_place(Module& module, uint64_t address) {
  using enum CodePlace::Kind;
  const std::string file = file_name(module.description.path);
  if (starts_with_any(file, {"libcuda.", "libcudart.", "libcudart-", "libcupti.", "libnvidia-"}))
    return {recorded};
  // Constructs stand for these.
  if (starts_with_any(file, {"libgpuprof.", "libgomp.", "libgomp-", "libomp.", "libomp-", "libiomp5.",
                             "libomptarget.", "libkokkoscore.", "libtrilinos_kokkoscore."}))
    return {};
  const bool is_system =
      is_loader(file) || starts_with_any(file, {"libc.", "libc-2", "libm.", "libm-2", "libpthread.",
                                                "libpthread-2", "linux-vdso"});
  ModuleSymbols& symbols = symbols_of(module);
  const Symbol* const symbol = symbols.symbol_at(address);
  // An entry of the PLT is part of the call.
  if (symbol == nullptr && symbols.problem().empty() && symbols.jumps_to_import(address)) return {};
  if (symbol == nullptr)
    return {is_system ? system_internal : program, {{{"[" + file + "]", "[" + file + "]"}}}, true};

  // The C library's have their versions.
  const std::string_view name = split(symbol->name, '@').front();
  if (starts_with_any(name, {"libcudart_static_", "_ZN6cudart", "__cudart"})) return {recorded};
  CodePlace place{.functions = {{name_of_function(name)}}};
  place.may_repeat = place.functions.front().name.is_part;
  if (is_system)
    place.kind = starts_with_any(name, {"__libc_start_", "start_thread", "clone"}) ? system_internal : system;
  if (module.kernel_stubs.contains(symbol->begin) || is_generated_function(name)) return {};
  if (is_system || is_tool_or_vendor(file) || starts_with_any(file, {"python", "libpython3"})) return place;

  const std::vector<SourceFrame> frames = symbols.debug_info().frames_at(address);
  for (auto frame = frames.rbegin(); frame != frames.rend(); ++frame) {
    // Line tables alone do not say where a function begins.
    const events::SourceLine first =
        frame->first.line != 0 || frame != frames.rbegin()
            ? frame->first
            : symbols.debug_info().extent_of_function(symbol->begin, symbol->end).first;
    const std::string& inlined = frame->linkage_name.empty() ? frame->function : frame->linkage_name;
    if (frame == frames.rbegin()) {
      place.functions.front().first = first;
      place.functions.front().at = frame->source;
    } else if (!inlined.empty() && !is_generated_function(inlined) && !is_foreign_file(frame->source.file)) {
      place.functions.push_back({name_of_function(inlined), first, frame->source});
    }
  }
  join_invoker_and_lambda(place);
  // So do Kokkos's labels.
  if (is_foreign_function(name) && contains(name.substr(0, 16), "6Kokkos"))
    place.functions.erase(place.functions.begin());
  return place;
}

std::optional<FunctionName> Symboliser::import_called_at(uint64_t address, uint64_t ticks) {
  const std::lock_guard lock(mutex_);
  Module* module = module_at(address, ticks);
  if (module == nullptr || !symbols_of(*module).problem().empty()) return {};
  const std::optional<Jumps::Target> target = symbols_of(*module).target_of(address + 1 - kDirectCallBytes);
  if (!target || target->import.empty() || target->address != 0) return {};
  return name_of_function(target->import);
}

Symboliser::Site Symboliser::site_at(uint64_t address, bool is_start, uint64_t ticks) {
  const std::lock_guard lock(mutex_);
  const uint64_t inside = is_start ? address : address - 1;
  Module* module = module_at(inside, ticks);
  if (module == nullptr) return {.offset = address};
  Site site{.module = file_name(module->description.path), .offset = address - module->description.load_bias};
  ModuleSymbols& symbols = symbols_of(*module);
  const Symbol* symbol = symbols.symbol_at(inside);
  if (symbol == nullptr) return site;
  site.function = name_of_function(symbol->name).readable;
  if (is_tool_or_vendor(site.module)) return site;
  const std::vector<SourceFrame> frames = symbols.debug_info().frames_at(inside);
  if (frames.empty()) return site;
  site.source = (is_start ? frames.back() : frames.front()).source;
  // A body that needs no prologue has the lines of its directive and of its first statement at one address.
  if (const events::SourceLine first = is_start ? symbols.debug_info().first_line_at(address) : site.source;
      first.line != 0)
    site.source = first;
  const SourceFrame& inlined = frames.front();
  if (const std::string& name = inlined.linkage_name.empty() ? inlined.function : inlined.linkage_name;
      !is_start && frames.size() > 1 && !name.empty() && !is_body_of_construct(name))
    site.function = name_of_function(name).readable;
  return site;
}

bool Symboliser::jumps_to_launch_stub(uint64_t tail_call, uint64_t ticks) {
  const std::lock_guard lock(mutex_);
  Module* module = module_at(tail_call, ticks);
  if (module == nullptr || !symbols_of(*module).problem().empty()) return false;
  const std::optional<Jumps::Target> target = symbols_of(*module).target_of(tail_call);
  return target && is_launch_stub(name_of_target(symbols_of(*module), *target));
}

Symboliser::Caller Symboliser::caller_of(std::span<const uint64_t> return_addresses, uint64_t ticks,
                                         bool after_stub) {
  const std::lock_guard lock(mutex_);
  Caller caller;
  // nvcc's stub is called by a function that has the kernel's name and line, and that by the launch.
  for (const uint64_t return_address : return_addresses) {
    const uint64_t call = return_address - 1;
    Module* module = module_at(call, ticks);
    if (module == nullptr || is_tool_or_vendor(module->description.path)) continue;
    ModuleSymbols& symbols = symbols_of(*module);
    const Symbol* symbol = symbols.symbol_at(call);
    if (symbol == nullptr) continue;
    caller.functions.insert(name_of_function(symbol->name).mangled);
    if (caller.line) continue;

    std::vector<SourceFrame> frames = symbols.debug_info().frames_at(call);
    if (frames.empty()) frames.emplace_back();
    frames.back().function = symbol->name;
    if (module->kernel_stubs.contains(symbol->begin)) {
      after_stub = false;
      continue;
    }
    if (after_stub && calls_other_than_stub(symbols, return_address)) after_stub = false;
    for (const SourceFrame& frame : frames) {
      const bool is_kernel = std::exchange(after_stub, is_launch_stub(frame.function));
      if (is_kernel || frame.source.line == 0 || is_generated_function(frame.function) ||
          is_foreign_file(frame.source.file)) {
        continue;
      }
      caller.line = frame.source;
      caller.function_with_line = name_of_function(symbol->name).mangled;
      break;
    }
  }
  return caller;
}

}  // namespace gpuprof::symbols
