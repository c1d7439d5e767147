#include "symbols/debug_info.hpp"

#include <dwarf.h>

#include <algorithm>
#include <filesystem>
#include <optional>

#include "common/source_files.hpp"
#include "symbols/dwarf_children.hpp"

namespace gpuprof::symbols {
namespace {

std::string text_attribute(Dwarf_Die& die, unsigned name) {
  Dwarf_Attribute attribute;
  const char* text = dwarf_formstring(dwarf_attr_integrate(&die, name, &attribute));
  return text != nullptr ? text : "";
}

std::string full_path(Dwarf_Die& unit, const char* file) {
  if (file == nullptr) return "";
  return (std::filesystem::path(text_attribute(unit, DW_AT_comp_dir)) / file).lexically_normal();
}

// The file's number counts in the unit that holds the attribute, which after LTO is not the DIE's own.
events::SourceLine source_attributes(Dwarf_Die& die, unsigned file_name, unsigned line_name) {
  Dwarf_Attribute attribute;
  Dwarf_Word line = 0;
  Dwarf_Word file = 0;
  Dwarf_Die unit;
  Dwarf_Files* files = nullptr;
  size_t count = 0;
  if (dwarf_formudata(dwarf_attr_integrate(&die, line_name, &attribute), &line) != 0 ||
      dwarf_formudata(dwarf_attr_integrate(&die, file_name, &attribute), &file) != 0 ||
      dwarf_cu_die(attribute.cu, &unit, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr) == nullptr ||
      dwarf_getsrcfiles(&unit, &files, &count) != 0 || file >= count) {
    return {};
  }
  return {full_path(unit, dwarf_filesrc(files, file, nullptr, nullptr)), static_cast<uint32_t>(line)};
}

SourceFrame frame_of(Dwarf_Die& function) {
  return {text_attribute(function, DW_AT_name),
          {},
          text_attribute(function, DW_AT_linkage_name),
          source_attributes(function, DW_AT_decl_file, DW_AT_decl_line)};
}

// By way of a member function's `this`.
events::SourceLine declaration_of_class(Dwarf_Die die) {
  constexpr int kMaxSteps = 8;
  Dwarf_Attribute attribute;
  for (int step = 0; step < kMaxSteps; ++step) {
    if (dwarf_formref_die(
            dwarf_attr_integrate(&die, step == 0 ? DW_AT_object_pointer : DW_AT_type, &attribute), &die) ==
        nullptr)
      break;
    if (dwarf_tag(&die) == DW_TAG_structure_type)
      return source_attributes(die, DW_AT_decl_file, DW_AT_decl_line);
  }
  return {};
}

events::SourceLine source_of_row(Dwarf_Die& unit, Dwarf_Line* row) {
  int line = 0;
  if (row == nullptr || dwarf_lineno(row, &line) != 0) return {};
  return {full_path(unit, dwarf_linesrc(row, nullptr, nullptr)), static_cast<uint32_t>(line)};
}

std::vector<Dwarf_Line*> rows_between(Dwarf_Die& unit, uint64_t begin, uint64_t end) {
  Dwarf_Lines* table = nullptr;
  size_t count = 0;
  if (dwarf_getsrclines(&unit, &table, &count) != 0) return {};
  const auto address_of = [&](size_t index) {
    Dwarf_Addr address = 0;
    return dwarf_lineaddr(dwarf_onesrcline(table, index), &address) == 0 ? address : UINT64_MAX;
  };
  size_t first = 0;
  for (size_t last = count; first < last;) {
    const size_t middle = first + (last - first) / 2;
    if (address_of(middle) < begin) {
      first = middle + 1;
    } else {
      last = middle;
    }
  }
  std::vector<Dwarf_Line*> rows;
  for (size_t index = first; index < count && address_of(index) < end; ++index) {
    Dwarf_Line* row = dwarf_onesrcline(table, index);
    bool ends_sequence = true;
    if (dwarf_lineendsequence(row, &ends_sequence) == 0 && !ends_sequence) rows.push_back(row);
  }
  return rows;
}

std::optional<Dwarf_Die> inner_scope_at(Dwarf_Die scope, uint64_t address) {
  for (Dwarf_Die child : children_of(scope)) {
    if (dwarf_tag(&child) != DW_TAG_subprogram && dwarf_haspc(&child, address) == 1) return child;
  }
  return {};
}

// Of the inlined function's own, and not of one that is inlined in it.
events::SourceLine line_at_start_of(Dwarf_Die& unit, Dwarf_Die& inlined) {
  Dwarf_Addr base = 0;
  Dwarf_Addr start = 0;
  Dwarf_Addr end = 0;
  if (dwarf_ranges(&inlined, 0, &base, &start, &end) <= 0) return {};
  for (auto scope = inner_scope_at(inlined, start); scope; scope = inner_scope_at(*scope, start)) {
    if (dwarf_tag(&*scope) == DW_TAG_inlined_subroutine)
      return source_attributes(*scope, DW_AT_call_file, DW_AT_call_line);
  }
  return source_of_row(unit, dwarf_getsrc_die(&unit, start));
}

// GCC calls every inlined lambda "operator()", and gives it no line. With -g1, Clang does the same.
void name_if_lambda(Dwarf_Die& unit, Dwarf_Die& inlined, SourceFrame& frame) {
  if (!frame.linkage_name.empty() || frame.first.line != 0 || !frame.function.starts_with("operator()"))
    return;
  frame.first = declaration_of_class(inlined);
  if (frame.first.line == 0) frame.first = line_at_start_of(unit, inlined);
  if (frame.first.line == 0) return;
  const bool is_lambda = dwarf_hasattr_integrate(&inlined, DW_AT_artificial) != 0;
  frame.function = std::string(is_lambda ? "{lambda at " : "{operator() at ") +
                   std::filesystem::path(frame.first.file).filename().string() + ":" +
                   std::to_string(frame.first.line) + "}";
}

}  // namespace

DebugInfo::DebugInfo(Dwfl_Module* module) {
  for (Dwarf_Die* unit = nullptr; (unit = dwfl_module_nextcu(module, unit, &bias_)) != nullptr;) {
    add_ranges(units_, *unit);
  }
}

void DebugInfo::add_ranges(Ranges& ranges, Dwarf_Die die) {
  Dwarf_Addr base = 0;
  Dwarf_Addr begin = 0;
  Dwarf_Addr end = 0;
  for (ptrdiff_t next = 0; (next = dwarf_ranges(&die, next, &base, &begin, &end)) > 0;) {
    // The linker puts the copies of a function that it discards at address 0.
    if (begin != 0 && begin < end) ranges.try_emplace(begin, Range{end, die});
  }
}

Dwarf_Die* DebugInfo::find(Ranges& ranges, uint64_t address) {
  auto range = ranges.upper_bound(address);
  if (range == ranges.begin()) return nullptr;
  --range;
  return address < range->second.end ? &range->second.die : nullptr;
}

Dwarf_Die* DebugInfo::function_at(Dwarf_Die& unit, uint64_t address) {
  const auto [entry, is_new] = functions_of_unit_.try_emplace(dwarf_dieoffset(&unit));
  Ranges& functions = entry->second;
  std::vector<Dwarf_Die> parents;
  if (is_new) parents.push_back(unit);
  while (!parents.empty()) {
    const Dwarf_Die parent = parents.back();
    parents.pop_back();
    for (Dwarf_Die child : children_of(parent)) {
      const int tag = dwarf_tag(&child);
      if (tag == DW_TAG_subprogram) add_ranges(functions, child);
      if (tag != DW_TAG_inlined_subroutine && dwarf_haschildren(&child) > 0) parents.push_back(child);
    }
  }
  return find(functions, address);
}

SourceExtent DebugInfo::extent_of_function(uint64_t begin, uint64_t end) {
  Dwarf_Die* unit = find(units_, begin - bias_);
  if (unit == nullptr) return {};
  const std::vector<Dwarf_Line*> rows = rows_between(*unit, begin - bias_, end - bias_);
  SourceExtent extent;
  if (Dwarf_Die* function = function_at(*unit, begin - bias_)) {
    extent.first = source_attributes(*function, DW_AT_decl_file, DW_AT_decl_line);
  }
  if (rows.empty()) return {extent.first, extent.first.line};
  // Line tables alone, as Clang's -g1 gives, have the line of the opening brace.
  if (extent.first.file.empty()) extent.first = source_of_row(*unit, rows.front());
  extent.last_line = extent.first.line;
  const char* const own_file = dwarf_linesrc(rows.front(), nullptr, nullptr);
  for (Dwarf_Line* row : rows) {
    int line = 0;
    if (dwarf_linesrc(row, nullptr, nullptr) == own_file && dwarf_lineno(row, &line) == 0) {
      extent.last_line = std::max<uint32_t>(extent.last_line, line);
    }
  }
  return extent;
}

SourceExtent DebugInfo::extent_of_inlined_function(uint64_t begin, uint64_t end) {
  Dwarf_Die* unit = find(units_, begin - bias_);
  if (unit == nullptr) return {};
  SourceExtent extent;
  for (Dwarf_Line* row : rows_between(*unit, begin - bias_, end - bias_)) {
    Dwarf_Addr address = 0;
    if (is_foreign_file(source_of_row(*unit, row).file) || dwarf_lineaddr(row, &address) != 0) continue;
    const std::vector<SourceFrame> frames = frames_at(address + bias_);
    const auto own = std::find_if(frames.rbegin(), frames.rend(), [](const SourceFrame& frame) {
      return frame.source.line != 0 && !is_foreign_file(frame.source.file);
    });
    if (own == frames.rend()) continue;
    if (extent.last_line == 0) extent.first = own->first.line != 0 ? own->first : own->source;
    if (own->source.file == extent.first.file)
      extent.last_line = std::max(extent.last_line, own->source.line);
  }
  return extent;
}

events::SourceLine DebugInfo::first_line_at(uint64_t address) {
  Dwarf_Die* unit = find(units_, address - bias_);
  if (unit == nullptr) return {};
  const std::vector<Dwarf_Line*> rows = rows_between(*unit, address - bias_, address - bias_ + 1);
  return rows.empty() ? events::SourceLine() : source_of_row(*unit, rows.front());
}

std::vector<SourceFrame> DebugInfo::frames_at(uint64_t address) {
  address -= bias_;
  Dwarf_Die* unit = find(units_, address);
  if (unit == nullptr) return {};
  std::vector<SourceFrame> frames(1);
  if (Dwarf_Die* function = function_at(*unit, address)) {
    frames.back() = frame_of(*function);
    for (auto scope = inner_scope_at(*function, address); scope; scope = inner_scope_at(*scope, address)) {
      if (dwarf_tag(&*scope) != DW_TAG_inlined_subroutine) continue;
      frames.back().source = source_attributes(*scope, DW_AT_call_file, DW_AT_call_line);
      frames.push_back(frame_of(*scope));
      name_if_lambda(*unit, *scope, frames.back());
    }
  }
  frames.back().source = source_of_row(*unit, dwarf_getsrc_die(unit, address));
  std::ranges::reverse(frames);
  return frames;
}

}  // namespace gpuprof::symbols
