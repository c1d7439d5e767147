// The section is DWARF 2's, with one more opcode for inlining. libdw reads it too, but a traced program must
// gain no library.

#include "cuda/line_table.hpp"

#include <elf.h>

#include <filesystem>

#include "common/text.hpp"
#include "cuda/elf_image.hpp"

namespace gpuprof::cuda {
namespace {

enum LineOpcode : uint8_t {
  kExtended,
  kCopy,
  kAdvancePc,
  kAdvanceLine,
  kSetFile,
  kConstAddPc = 8,
  kFixedAdvancePc
};
enum ExtendedLineOpcode : uint8_t { kEndSequence = 1, kSetAddress, kInlinedCall = 0x90, kSetFunctionName };

std::string_view text_at(std::string_view strings, uint64_t offset) {
  const std::string_view rest = strings.substr(std::min<uint64_t>(offset, strings.size()));
  return rest.substr(0, rest.find('\0'));
}

}  // namespace

// Beyond the end it reads zeros.
class LineTable::Reader {
 public:
  std::string_view bytes;
  uint64_t at = 0;

  template <class T>
  T fixed() {
    at += sizeof(T);
    return read_at<T>(bytes, at - sizeof(T)).value_or(0);
  }

  uint64_t leb128(bool is_signed = false) {
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 63; shift += 7) {
      const auto byte = fixed<uint8_t>();
      value |= uint64_t{byte & 0x7fU} << shift;
      if (byte < 0x80) return is_signed && byte >= 0x40 ? value | ~uint64_t{0} << (shift + 7) : value;
    }
    return value;
  }

  std::string_view text() {
    const std::string_view found = text_at(bytes, at);
    at += found.size() + 1;
    return found;
  }
};

LineTable::LineTable(std::string_view cubin) {
  read_symbols(cubin);
  std::map<uint64_t, Address> relocations;
  for (const bool has_addends : {false, true}) {
    const std::string_view table = section_of(cubin, has_addends ? ".rela.debug_line" : ".rel.debug_line");
    for (size_t at = 0; const auto entry = read_at<Elf64_Rel>(table, at);
         at += has_addends ? sizeof(Elf64_Rela) : sizeof(Elf64_Rel)) {
      if (ELF64_R_SYM(entry->r_info) >= symbols_.size()) continue;
      Address& address = relocations[entry->r_offset] = symbols_[ELF64_R_SYM(entry->r_info)];
      if (has_addends) address.second += read_at<uint64_t>(table, at + sizeof(Elf64_Rel)).value_or(0);
    }
  }
  const std::string_view strings = section_of(cubin, ".debug_str");
  for (Reader in{section_of(cubin, ".debug_line")}; in.at < in.bytes.size();)
    read_unit(in, relocations, strings);
}

void LineTable::read_symbols(std::string_view cubin) {
  const std::string_view table = section_of(cubin, ".symtab");
  const std::string_view names = section_of(cubin, ".strtab");
  while (const auto symbol = read_at<Elf64_Sym>(table, symbols_.size() * sizeof(Elf64_Sym))) {
    const Address address = symbols_.emplace_back(symbol->st_shndx, symbol->st_value);
    if (ELF64_ST_TYPE(symbol->st_info) != STT_FUNC) continue;
    const std::string_view name = text_at(names, symbol->st_name);
    functions_[name] = address;
    if (const std::string_view own = name.substr(name.rfind('$') + 1);
        starts_with_any(own, {"__cuda_", "__internal_"}))
      subroutines_[address] = {own, symbol->st_size};
  }
}

void LineTable::read_unit(Reader& in, const std::map<uint64_t, Address>& relocations,
                          std::string_view strings) {
  const auto length = in.fixed<uint32_t>();
  const uint64_t end = std::min<uint64_t>(in.at + length, in.bytes.size());
  const auto version = in.fixed<uint16_t>();
  const auto header_length = in.fixed<uint32_t>();
  const uint64_t program = in.at + header_length;
  const uint64_t step = in.fixed<uint8_t>();
  in.fixed<uint8_t>();
  const auto line_base = in.fixed<int8_t>();
  const auto line_range = in.fixed<uint8_t>();
  const auto opcode_base = in.fixed<uint8_t>();
  if (version > 3 || line_range == 0 || program > end) {
    in.at = in.bytes.size();
    return;
  }
  std::vector<uint8_t> operands(opcode_base);
  for (size_t opcode = 1; opcode < operands.size(); ++opcode) operands[opcode] = in.fixed<uint8_t>();
  std::vector<std::filesystem::path> folders = {""};
  for (std::string_view folder; !(folder = in.text()).empty();) folders.emplace_back(folder);
  const size_t first_file = files_.size();
  for (std::string_view name; !(name = in.text()).empty(); in.leb128(), in.leb128()) {
    const uint64_t folder = in.leb128();
    files_.push_back(folders[folder < folders.size() ? folder : 0] / name);
  }
  if (program == in.at + sizeof(uint32_t))
    strings.remove_prefix(std::min<size_t>(in.fixed<uint32_t>(), strings.size()));

  const Row initial{first_file, 1, "", 0};
  Row row = initial;
  Address address;
  size_t first_row = rows_.size();
  // Of several rows at one address, the innermost comes last.
  const auto add_row = [&] {
    row_at_[address] = rows_.size();
    rows_.push_back(row);
  };
  const auto extended = [&] {
    const uint64_t size = in.leb128();
    const uint64_t next = in.at + std::min(size, end);
    const auto opcode = in.fixed<uint8_t>();
    if (opcode == kEndSequence) row = initial, address = {}, first_row = rows_.size();
    if (opcode == kSetAddress && relocations.contains(in.at)) address = relocations.at(in.at);
    if (opcode == kInlinedCall) {
      const uint64_t context = in.leb128();
      row.caller = context > 0 && context <= rows_.size() - first_row ? first_row + context : 0;
    }
    if (opcode == kInlinedCall || opcode == kSetFunctionName) row.function = text_at(strings, in.leb128());
    in.at = next;
  };
  for (in.at = program; in.at < end;) {
    const auto opcode = in.fixed<uint8_t>();
    if (opcode >= opcode_base) {
      address.second += step * ((opcode - opcode_base) / line_range);
      row.line += line_base + (opcode - opcode_base) % line_range;
      add_row();
      continue;
    }
    switch (opcode) {
      case kExtended:
        extended();
        break;
      case kCopy:
        add_row();
        break;
      case kAdvancePc:
        address.second += step * in.leb128();
        break;
      case kAdvanceLine:
        row.line += in.leb128(true);
        break;
      case kSetFile:
        row.file = first_file + in.leb128() - 1;
        break;
      case kConstAddPc:
        address.second += step * ((UINT8_MAX - opcode_base) / line_range);
        break;
      case kFixedAdvancePc:
        address.second += in.fixed<uint16_t>();
        break;
      default:
        for (uint8_t left = operands[opcode]; left > 0; --left) in.leb128();
    }
  }
  in.at = end;
}

CodePlace LineTable::place_of(std::string_view function, uint64_t offset) const {
  const auto symbol = functions_.find(function);
  if (symbol == functions_.end()) return {};
  const Address address{symbol->second.first, symbol->second.second + offset};
  const auto last_before = [&](const auto& entries) {
    auto entry = entries.upper_bound(address);
    return entry != entries.begin() && (--entry)->first.first == address.first ? &*entry : nullptr;
  };
  CodePlace place;
  if (const auto* entry = last_before(row_at_);
      entry != nullptr && rows_[entry->second].file < files_.size()) {
    const Row* row = &rows_[entry->second];
    const auto is_library = [&](const Row* each) {
      return each->file >= files_.size() || is_system_header(files_[each->file]);
    };
    std::string_view routine;
    const Row* user = row;
    for (; is_library(user) && user->caller != 0; user = &rows_[user->caller - 1]) routine = user->function;
    // A library's own kernel has no line of the user's.
    if (is_library(user)) user = row, routine = "";
    place = {files_[user->file], user->line, std::string(routine)};
  }
  if (const auto* entry = last_before(subroutines_);
      entry != nullptr && address.second - entry->first.second < entry->second.second)
    place.routine = entry->second.first;
  return place;
}

}  // namespace gpuprof::cuda
