#include "symbols/unwind_tables.hpp"

#include <dwarf.h>
#include <fcntl.h>
#include <sys/auxv.h>

#include <array>
#include <cstdlib>
#include <span>
#include <system_error>
#include <utility>

#include "symbols/sections.hpp"

namespace gpuprof::symbols {
namespace {

using channel::UnwindRule;
using Expression = std::span<const Dwarf_Op>;

// DWARF's numbers.
constexpr int kFramePointer = 6;
constexpr int kStackPointer = 7;
constexpr int kInstruction = 16;

// The offset of an operation that adds one to this register.
std::optional<int64_t> offset_from(const Dwarf_Op& operation, int number) {
  if (operation.atom == DW_OP_breg0 + number) return static_cast<int64_t>(operation.number);
  if (operation.atom == DW_OP_bregx && std::cmp_equal(operation.number, number))
    return static_cast<int64_t>(operation.number2);
  return {};
}

// Where a register of the caller is kept.
struct Saved {
  Saved(Dwarf_Frame* frame, int number) {
    std::array<Dwarf_Op, 3> room{};
    Dwarf_Op* first = nullptr;
    size_t count = 0;
    if (dwarf_frame_register(frame, number, room.data(), &first, &count) != 0) return;
    is_undefined = count == 0 && first != nullptr;
    is_unchanged = count == 0;
    if (count == 2 && first[0].atom == DW_OP_call_frame_cfa && first[1].atom == DW_OP_plus_uconst)
      from_top = static_cast<int64_t>(first[1].number);
    is_behind_frame_pointer = count > 0 && count <= 2 && offset_from(first[count - 1], kFramePointer) == 0;
  }

  bool is_undefined = false;
  bool is_unchanged = false;
  bool is_behind_frame_pointer = false;
  std::optional<int64_t> from_top;
};

// It may shorten the stretch that ends at `end`.
void find_top(Expression top, uint64_t address, uint64_t& end, UnwindRule& rule) {
  using enum UnwindRule::Top;
  const auto take = [&](UnwindRule::Top kind, std::optional<int64_t> offset) {
    if (offset && std::in_range<int32_t>(*offset))
      rule.top = kind, rule.offset = static_cast<int32_t>(*offset);
  };
  if (top.size() == 1) {
    take(from_stack_pointer, offset_from(top[0], kStackPointer));
    take(from_frame_pointer, offset_from(top[0], kFramePointer));
  } else if (top.size() == 2 && top[1].atom == DW_OP_deref) {
    take(behind_frame_pointer, offset_from(top[0], kFramePointer));
  } else if (top.size() == 9 && offset_from(top[1], kInstruction) && top[5].atom == DW_OP_ge) {
    // Each entry of the PLT has 16 bytes, and has pushed a word from one of them on.
    const uint64_t entry = address / 16 * 16;
    const uint64_t pushed = entry + top[4].atom - DW_OP_lit0;
    take(from_stack_pointer, address < pushed ? 8 : 16);
    end = std::min(end, address < pushed ? pushed : entry + 16);
  }
}

// Sets `end` past the last address that has the same.
UnwindRule rule_in(Dwarf_CFI* tables, uint64_t address, uint64_t& end) {
  UnwindRule rule{};
  end = address + 1;
  Dwarf_Frame* frame = nullptr;
  if (tables == nullptr || dwarf_cfi_addrframe(tables, address, &frame) != 0) return rule;
  const std::unique_ptr<Dwarf_Frame, void (*)(void*)> owner(frame, std::free);
  bool is_signal = false;
  const int return_address = dwarf_frame_info(frame, nullptr, &end, &is_signal);
  Dwarf_Op* top = nullptr;
  size_t count = 0;
  if (return_address < 0 || dwarf_frame_cfa(frame, &top, &count) != 0) return rule;
  const Saved returns(frame, return_address);
  if (is_signal || returns.is_undefined) {
    rule.top = is_signal ? UnwindRule::Top::signal : UnwindRule::Top::none;
  } else if (returns.from_top == -8) {
    find_top({top, count}, address, end, rule);
    const Saved saved(frame, kFramePointer);
    const bool is_near = saved.from_top && *saved.from_top < 0 && *saved.from_top >= INT16_MIN;
    rule.saved = is_near                         ? static_cast<int16_t>(*saved.from_top)
                 : saved.is_unchanged            ? UnwindRule::kUnchanged
                 : saved.is_behind_frame_pointer ? UnwindRule::kBehindItself
                                                 : UnwindRule::kLost;
  }
  return rule;
}

}  // namespace

UnwindTables::UnwindTables(const std::string& path) {
  try {
    file_.emplace(path, O_RDONLY);
  } catch (const std::system_error&) {
    // Its frames are searched for.
    return;
  }
  if (elf_version(EV_CURRENT) != EV_NONE) open(elf_begin(file_->descriptor(), ELF_C_READ_MMAP, nullptr));
}

UnwindTables UnwindTables::of_vdso() {
  UnwindTables tables;
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel gives it as a number.
  const auto* const header = reinterpret_cast<const Elf64_Ehdr*>(getauxval(AT_SYSINFO_EHDR));
  if (header == nullptr || elf_version(EV_CURRENT) == EV_NONE) return tables;
  // Its section headers come last. libelf may write to what it is given.
  static std::string image(reinterpret_cast<const char*>(header),
                           header->e_shoff + size_t{header->e_shnum} * header->e_shentsize);
  tables.open(elf_memory(image.data(), image.size()));
  return tables;
}

void UnwindTables::open(Elf* elf) {
  elf_.reset(elf);
  if (elf != nullptr) tables_.reset(dwarf_getcfi_elf(elf));
  if (const auto code = section_of(elf, kSectionOfGo) ? section_of(elf, ".text") : std::nullopt)
    go_code_ = {code->sh_addr, code->sh_addr + code->sh_size};
  else if (section_of(elf, ".debug_frame"))
    debug_information_.reset(dwarf_begin_elf(elf, DWARF_C_READ, nullptr));
}

std::vector<UnwindRule> UnwindTables::rules_of_piece(uint64_t begin) const {
  std::vector<UnwindRule> rules;
  for (uint64_t address = begin, end = 0; address < begin + channel::StackBlock::kPiece;
       address = std::max(end, address + 1)) {
    UnwindRule rule = rule_in(tables_.get(), address, end);
    if (rule.top == UnwindRule::Top::unknown && debug_information_ != nullptr)
      rule = rule_in(dwarf_getcfi(debug_information_.get()), address, end);
    if (rule.top == UnwindRule::Top::unknown && go_code_.holds(address))
      rule.top = UnwindRule::Top::from_frame_pointer, rule.offset = 16, rule.saved = -16;
    rule.first = address - begin;
    if (rules.empty() || rules.back().top != rule.top || rules.back().offset != rule.offset ||
        rules.back().saved != rule.saved)
      rules.push_back(rule);
  }
  return rules;
}

}  // namespace gpuprof::symbols
