#include <algorithm>

#include "common/text.hpp"
#include "gpucc/hook_sites.hpp"
#include "gpucc/sleds.hpp"

namespace gpuprof::gpucc {
namespace {

constexpr size_t kSledBytes = 11;
constexpr std::string_view kJumpOverSled = "\xeb\x09";
// With the start of the nine bytes that it jumps over.
constexpr std::string_view kIdleSled = "\xeb\x09\x66\x0f\x1f\x84";
constexpr std::string_view kRet = "\xc3";

// Enough for a prologue that saves every argument.
constexpr size_t kMaxPrologueBytes = 1024;

bool calls_profiler_first(const ElfFile& file, Place body) {
  const std::string_view code = file.bytes_from(body);
  return code.size() > kCallBytes && code.starts_with(kCallOpcode);
}

bool calls_profiler_after_prologue(const ElfFile& file, const Stubs& stubs, Place body) {
  std::string_view code = file.bytes_from(body).substr(0, kMaxPrologueBytes);
  code = code.substr(0, code.find(kIdleSled));
  for (size_t end = kCallBytes; end <= code.size(); ++end) {
    const Place operand = body + (end - sizeof(int32_t));
    if (stubs.is_profilers_call(operand, body.address + end + file.value_at<int32_t>(operand))) return true;
  }
  return false;
}

bool are_known(const ElfFile& file, const std::vector<Place>& sleds, std::string_view start) {
  return std::ranges::all_of(sleds, [&](Place sled) { return file.bytes_from(sled).starts_with(start); });
}

// A function with no way out of the compiler's making is naked, an interrupt handler, or never returns. The
// last kind begins by making a frame, and so has the stack that a hook needs.
bool can_be_hooked(const ElfFile& file, const Sleds& sleds, Place body, const ElfSymbol& symbol) {
  if (!are_known(file, sleds.exits, kRet) || !are_known(file, sleds.tail_calls, kJumpOverSled)) return false;
  if (!sleds.exits.empty() || !sleds.tail_calls.empty()) return true;
  const std::string_view whole = file.bytes_from(symbol.place).substr(0, symbol.code_size);
  if (whole.ends_with(kRet) || whole.ends_with("\x48\xcf")) return false;
  // Pushes of rax, rbx, rbp and r12 to r15, and subtractions from rsp.
  return starts_with_any(file.bytes_from(body),
                         {"P", "S", "U", "AT", "AU", "AV", "AW", "\x48\x83\xec", "\x48\x81\xec"});
}

// Clang 14 may put a sled between a comparison and the conditional jump that is the tail call.
// The sled then takes the condition over, as a hook changes the flags and must run only on the way out.
void hook_tail_call(ElfFile& file, Stubs& stubs, Place sled) {
  const Place jump = sled + kSledBytes;
  const auto first = file.value_at<uint8_t>(jump);
  const bool is_short = (first & 0xf0U) == 0x70;
  const bool is_near = first == 0x0f && (file.value_at<uint8_t>(jump + 1) & 0xf0U) == 0x80;
  // The near jump loses a byte of its opcode, and its operand stays in place.
  const Place call = jump + (is_near ? 1 : 0) + -kCallBytes;
  std::string before;
  if (is_short || is_near) {
    const uint8_t condition = file.value_at<uint8_t>(jump + (is_near ? 1 : 0)) & 0xfU;
    const size_t past_jump = kSledBytes + (is_near ? 6 : 2);
    before = {static_cast<char>(0x70U | (condition ^ 1U)), static_cast<char>(past_jump - 2)};
    file.overwrite(call + kCallBytes, is_near ? "\xe9" : "\xeb");
  }
  file.overwrite(sled, before.append(x86_no_operation(call.address - sled.address - before.size())));
  stubs.write_call(call, Stub::exit);
}

}  // namespace

void fill_x86_sleds(ElfFile& file, Stubs& stubs, const Sleds& sleds, const ElfSymbol& function,
                    bool is_wanted, Marks marks) {
  if (!file.bytes_from(sleds.entry).starts_with(kJumpOverSled)) return;
  Place body = sleds.entry + kSledBytes;
  if (marks == Marks::kept ? !calls_profiler_after_prologue(file, stubs, body)
                           : !calls_profiler_first(file, body))
    return;
  if (marks == Marks::removed) body = body + kCallBytes;
  const Place hook = body + -kCallBytes;
  file.overwrite(sleds.entry, x86_no_operation(hook.address - sleds.entry.address));
  if (!is_wanted || !can_be_hooked(file, sleds, body, function))
    return file.overwrite(hook, x86_no_operation(kCallBytes));
  stubs.write_call(hook, Stub::entry);
  for (const Place exit : sleds.exits) {
    stubs.write_call(exit, Stub::exit);
    file.overwrite(exit + kCallBytes,
                   std::string(kRet).append(x86_no_operation(kSledBytes - kCallBytes - kRet.size())));
  }
  for (const Place tail_call : sleds.tail_calls) hook_tail_call(file, stubs, tail_call);
}

}  // namespace gpuprof::gpucc
