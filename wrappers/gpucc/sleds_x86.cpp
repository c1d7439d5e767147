#include <algorithm>

#include "common/text.hpp"
#include "gpucc/hook_sites.hpp"
#include "gpucc/sleds.hpp"

namespace gpuprof::gpucc {
namespace {

constexpr size_t kSledBytes = 11;
constexpr std::string_view kJumpOverSled = "\xeb\x09";
constexpr std::string_view kRet = "\xc3";

bool is_marked(const ElfFile& file, Place entry) {
  const std::string_view code = file.bytes_from(entry);
  return code.size() > kSledBytes + kCallBytes && code.starts_with(kJumpOverSled) &&
         code[kSledBytes] == kCallOpcode;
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
                    bool is_wanted) {
  if (!is_marked(file, sleds.entry)) return;
  const Place mark = sleds.entry + kSledBytes;
  file.overwrite(sleds.entry, x86_no_operation(kSledBytes));
  if (!is_wanted || !can_be_hooked(file, sleds, mark + kCallBytes, function))
    return file.overwrite(mark, x86_no_operation(kCallBytes));
  stubs.write_call(mark, Stub::entry);
  for (const Place exit : sleds.exits) {
    stubs.write_call(exit, Stub::exit);
    file.overwrite(exit + kCallBytes,
                   std::string(kRet).append(x86_no_operation(kSledBytes - kCallBytes - kRet.size())));
  }
  for (const Place tail_call : sleds.tail_calls) hook_tail_call(file, stubs, tail_call);
}

}  // namespace gpuprof::gpucc
