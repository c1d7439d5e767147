#include "gpucc/sleds.hpp"

#include <algorithm>

#include "common/text.hpp"
#include "gpucc/hook_sites.hpp"
#include "gpucc/stubs.hpp"

namespace gpuprof::gpucc {
namespace {

constexpr size_t kSledBytes = 11;
constexpr std::string_view kJumpOverSled = "\xeb\x09";
constexpr std::string_view kRet = "\xc3";

enum class SledKind : uint8_t { entry, exit, tail_call, entry_with_argument };

// An entry of xray_instr_map. Each offset counts from its own field.
struct MapEntry {
  int64_t sled;
  int64_t function;
  SledKind kind;
  uint8_t always_instrument;
  uint8_t version;
  uint8_t padding[13];
};
constexpr uint8_t kRelativeVersion = 2;

struct Sleds {
  std::optional<Place> entry;
  std::vector<Place> exits;
  std::vector<Place> tail_calls;
};

// None for a function that the linker dropped.
std::optional<Place> target_of_field(ElfFile& file, Place field) {
  if (!file.is_object()) return file.place_of_code(field.address + file.value_at<int64_t>(field));
  const std::optional<Relocation> relocation = file.relocation_at(field);
  return relocation ? std::optional(file.symbols()[relocation->symbol].place + relocation->addend)
                    : std::nullopt;
}

std::map<Place, Sleds> sleds_by_function(ElfFile& file) {
  std::map<Place, Sleds> functions;
  for (const uint32_t section : file.sections_named("xray_instr_map")) {
    for (Place place{section, file.sections()[section].sh_addr};
         file.bytes_from(place).size() >= sizeof(MapEntry); place = place + sizeof(MapEntry)) {
      const auto entry = file.value_at<MapEntry>(place);
      const std::optional<Place> sled = target_of_field(file, place);
      const std::optional<Place> function = target_of_field(file, place + offsetof(MapEntry, function));
      if (entry.version != kRelativeVersion || !sled || !function) continue;
      Sleds& sleds = functions[*function];
      if (entry.kind == SledKind::entry || entry.kind == SledKind::entry_with_argument) sleds.entry = sled;
      if (entry.kind == SledKind::exit) sleds.exits.push_back(*sled);
      if (entry.kind == SledKind::tail_call) sleds.tail_calls.push_back(*sled);
    }
  }
  return functions;
}

// XRay does not heed no_instrument_function, but -mfentry does. So its call marks the functions to hook.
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

void turn_sleds_into_hooks(ElfFile& file, const std::function<bool(const ElfSymbol&)>& is_wanted) {
  const std::map<Place, Sleds> all = sleds_by_function(file);
  if (all.empty()) return;
  Stubs stubs(file);
  if (!stubs.are_there()) return;
  const std::map<Place, ElfSymbol> symbols = functions_of(file);
  for (const auto& [start, sleds] : all) {
    if (!sleds.entry || !is_marked(file, *sleds.entry)) continue;
    const Place mark = *sleds.entry + kSledBytes;
    const ElfSymbol symbol = symbols.contains(start) ? symbols.at(start) : ElfSymbol{"", start};
    file.overwrite(*sleds.entry, x86_no_operation(kSledBytes));
    if (!can_be_hooked(file, sleds, mark + kCallBytes, symbol) || !is_wanted(symbol)) {
      file.overwrite(mark, x86_no_operation(kCallBytes));
      continue;
    }
    stubs.write_call(mark, Stub::entry);
    for (const Place exit : sleds.exits) {
      stubs.write_call(exit, Stub::exit);
      file.overwrite(exit + kCallBytes,
                     std::string(kRet).append(x86_no_operation(kSledBytes - kCallBytes - kRet.size())));
    }
    for (const Place tail_call : sleds.tail_calls) hook_tail_call(file, stubs, tail_call);
  }
}

}  // namespace gpuprof::gpucc
