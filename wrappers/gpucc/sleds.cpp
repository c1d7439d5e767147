#include "gpucc/sleds.hpp"

#include "gpucc/hook_sites.hpp"

namespace gpuprof::gpucc {
namespace {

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
      if (entry.kind == SledKind::entry || entry.kind == SledKind::entry_with_argument) sleds.entry = *sled;
      if (entry.kind == SledKind::exit) sleds.exits.push_back(*sled);
      if (entry.kind == SledKind::tail_call) sleds.tail_calls.push_back(*sled);
    }
  }
  return functions;
}

}  // namespace

void turn_sleds_into_hooks(ElfFile& file, const std::function<bool(const ElfSymbol&)>& is_wanted,
                           Marks marks) {
  const std::map<Place, Sleds> all = sleds_by_function(file);
  if (all.empty()) return;
  Stubs stubs(file);
  if (!stubs.are_there()) return;
  const std::map<Place, ElfSymbol> symbols = functions_of(file);
  for (const auto& [start, sleds] : all) {
    if (sleds.entry == Place{}) continue;
    const ElfSymbol symbol = symbols.contains(start) ? symbols.at(start) : ElfSymbol{"", start};
    (file.machine() == EM_AARCH64 ? fill_arm_sleds : fill_x86_sleds)(file, stubs, sleds, symbol,
                                                                     is_wanted(symbol), marks);
  }
}

}  // namespace gpuprof::gpucc
