#include "symbols/jumps.hpp"

#include <cstring>

namespace gpuprof::symbols {
namespace {

// Where the instruction at `address` points, if it is `opcode` and an offset of this type.
template <class Offset>
std::optional<uint64_t> relative_operand(std::string_view code, uint64_t address, std::string_view opcode) {
  const size_t length = opcode.size() + sizeof(Offset);
  if (code.size() < length || !code.starts_with(opcode)) return {};
  Offset offset;
  std::memcpy(&offset, code.substr(opcode.size()).data(), sizeof offset);
  return address + length + offset;
}

}  // namespace

Jumps::Jumps(Elf* elf) : elf_(elf) {
  GElf_Ehdr file;
  if (gelf_getehdr(elf, &file) == nullptr || file.e_machine != EM_X86_64) {
    elf_ = nullptr;
    return;
  }
  for (Elf_Scn* section = elf_nextscn(elf, nullptr); section != nullptr;
       section = elf_nextscn(elf, section)) {
    GElf_Shdr header;
    if (gelf_getshdr(section, &header) != nullptr && header.sh_type == SHT_RELA &&
        (header.sh_flags & SHF_ALLOC) != 0)
      read_imports(section, header);
  }
}

void Jumps::read_imports(Elf_Scn* relocations, const GElf_Shdr& header) {
  Elf_Scn* const table = elf_getscn(elf_, header.sh_link);
  GElf_Shdr table_header;
  if (gelf_getshdr(table, &table_header) == nullptr) return;
  Elf_Data* const entries = elf_getdata(relocations, nullptr);
  Elf_Data* const symbols = elf_getdata(table, nullptr);
  GElf_Rela entry;
  for (int i = 0; gelf_getrela(entries, i, &entry) != nullptr; ++i) {
    const auto type = GELF_R_TYPE(entry.r_info);
    GElf_Sym symbol;
    if ((type != R_X86_64_JUMP_SLOT && type != R_X86_64_GLOB_DAT) ||
        gelf_getsym(symbols, static_cast<int>(GELF_R_SYM(entry.r_info)), &symbol) == nullptr)
      continue;
    const bool is_here = symbol.st_shndx != SHN_UNDEF && GELF_ST_TYPE(symbol.st_info) == STT_FUNC;
    if (const char* name = elf_strptr(elf_, table_header.sh_link, symbol.st_name))
      imports_[entry.r_offset] = {is_here ? symbol.st_value : 0, name};
  }
}

std::string_view Jumps::code_at(uint64_t address) const {
  size_t size = 0;
  const char* const bytes = elf_rawfile(elf_, &size);
  GElf_Phdr segment;
  for (int i = 0; bytes != nullptr && gelf_getphdr(elf_, i, &segment) != nullptr; ++i) {
    const uint64_t offset = address - segment.p_vaddr + segment.p_offset;
    if (segment.p_type == PT_LOAD && address - segment.p_vaddr < segment.p_filesz && offset < size)
      return std::string_view(bytes, size).substr(offset);
  }
  return {};
}

std::optional<Jumps::Target> Jumps::import_of(uint64_t jump) const {
  // A PLT entry may begin with endbr64, and its jump with the prefix bnd.
  for (const std::string_view prefix : {"\xf3\x0f\x1e\xfa", "\xf2"}) {
    if (code_at(jump).starts_with(prefix)) jump += prefix.size();
  }
  const auto found = imports_.find(relative_operand<int32_t>(code_at(jump), jump, "\xff\x25").value_or(0));
  return found != imports_.end() ? std::optional(found->second) : std::nullopt;
}

bool Jumps::follows_pause(uint64_t address) const {
  constexpr std::string_view kPause = "\xf3\x90";
  constexpr uint64_t kShortestLoop = 10;
  return code_at(address - kShortestLoop).substr(0, kShortestLoop + kPause.size()).find(kPause) !=
         std::string_view::npos;
}

std::optional<Jumps::Target> Jumps::target_of(uint64_t jump) const {
  const std::string_view code = code_at(jump);
  std::optional<uint64_t> target = relative_operand<int32_t>(code, jump, "\xe9");
  if (!target) target = relative_operand<int32_t>(code, jump, "\xe8");
  if (!target) target = relative_operand<int8_t>(code, jump, "\xeb");
  return target ? import_of(*target).value_or(Target{*target}) : import_of(jump);
}

}  // namespace gpuprof::symbols
