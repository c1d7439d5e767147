#include "gpucc/naked_functions.hpp"

#include <algorithm>

#include "gpucc/hook_sites.hpp"
#include "gpucc/stubs.hpp"

namespace gpuprof::gpucc {
namespace {

constexpr std::string_view kEndBranch = "\xf3\x0f\x1e\xfa";
constexpr std::string_view kTrap = "\x0f\x0b";
constexpr std::string_view kInterruptReturn = "\x48\xcf";

// Knows the calls of one hook.
class Hook {
 public:
  Hook(ElfFile& file, std::string_view in_object, std::string_view when_linked)
      : file_(file), symbol_(file.symbol_named(file.is_object() ? in_object : when_linked)) {}

  // The length of the instruction there if it is such a call, or 0.
  size_t call_at(Place place) const {
    const std::string_view code = file_.bytes_from(place);
    const size_t opcode = code.starts_with('\xe8')                                       ? 1
                          : code.starts_with("\x67\xe8") || code.starts_with("\xff\x15") ? 2
                                                                                         : 0;
    const size_t length = opcode + sizeof(int32_t);
    if (!symbol_ || opcode == 0 || code.size() < length) return 0;
    if (file_.is_object()) {
      const std::optional<Relocation> relocation = file_.relocation_at(place + opcode);
      return relocation && relocation->symbol == *symbol_ ? length : 0;
    }
    const uint64_t target = place.address + length + file_.value_at<int32_t>(place + opcode);
    return target == file_.symbols()[*symbol_].place.address ? length : 0;
  }

  bool is_called_in(const ElfSymbol& function) const {
    for (uint64_t offset = 0; offset < function.code_size; ++offset) {
      if (call_at(function.place + offset) != 0) return true;
    }
    return false;
  }

 private:
  ElfFile& file_;
  std::optional<uint32_t> symbol_;
};

// The length of an instruction that loads a register as the call of __cyg_profile_func_enter needs, or 0.
size_t load_at(std::string_view code) {
  constexpr size_t kLongest = 7;
  if (code.size() < kLongest) return 0;
  const auto byte = [&](size_t index) { return static_cast<uint8_t>(code[index]); };
  // mov $function, %e..
  if ((byte(0) & 0xf8U) == 0xb8) return 5;
  if (byte(0) != 0x48) return 0;
  // mov %r.., %r..
  if (byte(1) == 0x89 && byte(2) >= 0xc0) return 3;
  // mov $function, %r..
  if (byte(1) == 0xc7 && byte(2) >= 0xc0) return kLongest;
  if (byte(1) != 0x8b && byte(1) != 0x8d) return 0;
  // From function(%rip), 8(%rbp) or 8(%rsp).
  const unsigned source = byte(2) & 0xc7U;
  return source == 0x05 ? kLongest : source == 0x45 ? 4 : source == 0x44 ? 5 : 0;
}

// Any other function makes a frame before it calls the hook.
size_t length_of_frameless_call(const ElfFile& file, Place body, const Hook& hook) {
  size_t length = 0;
  while (const size_t load = load_at(file.bytes_from(body + length))) length += load;
  const size_t call = hook.call_at(body + length);
  return call != 0 ? length + call : 0;
}

}  // namespace

void unhook_naked_functions(ElfFile& file) {
  if (file.machine() != EM_X86_64) return;
  const Hook entry(file, name_of(Stub::entry), name_of(Stub::entry));
  const Hook exit(file, name_of(Stub::exit), name_of(Stub::exit));
  // An object without the prelude calls the runtime's hook by its name.
  const Hook unaliased_exit(file, "__return__", name_of(Stub::exit));
  const Hook named_entry(file, "__cyg_profile_func_enter", "__wrap___cyg_profile_func_enter");
  for (const ElfSymbol& function : file.symbols()) {
    if (function.code_size == 0) continue;
    const std::string_view code = file.bytes_from(function.place).substr(0, function.code_size);
    const Place body = function.place + (code.starts_with(kEndBranch) ? kEndBranch.size() : 0);
    size_t length = length_of_frameless_call(file, body, named_entry);
    // GCC ends a naked function with a trap.
    if ((code.ends_with(kTrap) || code.ends_with(kInterruptReturn)) && entry.call_at(body) != 0 &&
        !exit.is_called_in(function) && !unaliased_exit.is_called_in(function))
      length = entry.call_at(body);
    if (length != 0) file.overwrite(body, std::string(length, x86_no_operation(1).front()));
  }
}

}  // namespace gpuprof::gpucc
