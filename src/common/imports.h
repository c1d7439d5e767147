// A loaded module's imports, and how to point them elsewhere. It is C, for the parts that must bring no other
// library into a program. Outside a constructor, another thread may still be relocating a module, which must
// not be changed then.
#pragma once

#include <errno.h>
#include <link.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

// NOLINTBEGIN(performance-no-int-to-ptr,modernize-*): the loader gives addresses as numbers, and this is C.

static inline const Elf64_Phdr* elf_segment_at(const struct dl_phdr_info* module, Elf64_Word type,
                                               uintptr_t address) {
  for (int i = 0; i < module->dlpi_phnum; ++i) {
    const Elf64_Phdr* segment = &module->dlpi_phdr[i];
    if (segment->p_type == type && address - module->dlpi_addr - segment->p_vaddr < segment->p_memsz)
      return segment;
  }
  return NULL;
}

static inline bool elf_holds(const struct dl_phdr_info* module, const void* address) {
  return elf_segment_at(module, PT_LOAD, (uintptr_t)address) != NULL;
}

// 0 if it has none.
static inline uintptr_t elf_dynamic_value(const struct dl_phdr_info* module, Elf64_Sxword tag) {
  for (int i = 0; i < module->dlpi_phnum; ++i) {
    if (module->dlpi_phdr[i].p_type != PT_DYNAMIC) continue;
    for (const Elf64_Dyn* entry = (const Elf64_Dyn*)(module->dlpi_addr + module->dlpi_phdr[i].p_vaddr);
         entry->d_tag != DT_NULL; ++entry) {
      if (entry->d_tag == tag) return entry->d_un.d_val;
    }
  }
  return 0;
}

// The loader has added the module's address, except where the table is read-only.
static inline void* elf_dynamic_address(const struct dl_phdr_info* module, Elf64_Sxword tag) {
  const uintptr_t value = elf_dynamic_value(module, tag);
  return (void*)(value != 0 && value < module->dlpi_addr ? module->dlpi_addr + value : value);
}

// "" if it has none.
static inline const char* elf_soname(const struct dl_phdr_info* module) {
  const uintptr_t offset = elf_dynamic_value(module, DT_SONAME);
  return offset != 0 ? (const char*)elf_dynamic_address(module, DT_STRTAB) + offset : "";
}

// Writes into one of the module's segments, read-only or not. Returns 0 or an errno value.
static inline int elf_overwrite(const struct dl_phdr_info* module, void* place, const void* bytes,
                                size_t size) {
  const uintptr_t address = (uintptr_t)place;
  const uintptr_t page_mask = 0 - (uintptr_t)getpagesize();
  const Elf64_Phdr* const load = elf_segment_at(module, PT_LOAD, address);
  if (load == NULL) return EFAULT;
  // The loader has made the whole pages of the RELRO segment read-only.
  const Elf64_Phdr* const relro = elf_segment_at(module, PT_GNU_RELRO, address);
  const bool is_protected =
      (load->p_flags & PF_W) == 0 ||
      (relro != NULL && address < ((module->dlpi_addr + relro->p_vaddr + relro->p_memsz) & page_mask));
  const int access = PROT_READ | ((load->p_flags & PF_X) != 0 ? PROT_EXEC : 0);
  void* const page = (void*)(address & page_mask);
  const size_t span = address + size - (uintptr_t)page;
  if (is_protected && mprotect(page, span, access | PROT_WRITE) != 0) return errno;
  memcpy(place, bytes, size);
  return is_protected && mprotect(page, span, access) != 0 ? errno : 0;
}

// Gives the function that is to go into the slot of the import `name`, or null. Until a lazy import is first
// called, its slot has a stub's address.
typedef void* elf_choose_import(const char* name, void* const* slot, void* data);

static inline bool elf_fills_import_slot(const Elf64_Rela* relocation) {
  const Elf64_Word type = ELF64_R_TYPE(relocation->r_info);
#if defined(__x86_64__)
  const bool is_address = type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT || type == R_X86_64_64;
#else
  const bool is_address =
      type == R_AARCH64_JUMP_SLOT || type == R_AARCH64_GLOB_DAT || type == R_AARCH64_ABS64;
#endif
  return is_address && relocation->r_addend == 0 && relocation->r_offset % sizeof(void*) == 0;
}

static inline int elf_rebind_table(const struct dl_phdr_info* module, const Elf64_Rela* table, size_t first,
                                   size_t bytes, elf_choose_import* choose, void* data) {
  const Elf64_Sym* const symbols = (const Elf64_Sym*)elf_dynamic_address(module, DT_SYMTAB);
  const char* const names = (const char*)elf_dynamic_address(module, DT_STRTAB);
  for (size_t i = first; i < bytes / sizeof *table; ++i) {
    const Elf64_Sym* const symbol = &symbols[ELF64_R_SYM(table[i].r_info)];
    if (!elf_fills_import_slot(&table[i]) || symbol->st_shndx != SHN_UNDEF) continue;
    void** const slot = (void**)(module->dlpi_addr + table[i].r_offset);
    void* const function = choose(names + symbol->st_name, slot, data);
    const int error = function != NULL ? elf_overwrite(module, slot, &function, sizeof function) : 0;
    if (error != 0) return error;
  }
  return 0;
}

// Returns 0 or an errno value.
static inline int elf_rebind_imports(const struct dl_phdr_info* module, elf_choose_import* choose,
                                     void* data) {
  // Relative relocations come first, and a large library has a million.
  const int error = elf_rebind_table(module, (const Elf64_Rela*)elf_dynamic_address(module, DT_RELA),
                                     elf_dynamic_value(module, DT_RELACOUNT),
                                     elf_dynamic_value(module, DT_RELASZ), choose, data);
  return error != 0 ? error
                    : elf_rebind_table(module, (const Elf64_Rela*)elf_dynamic_address(module, DT_JMPREL), 0,
                                       elf_dynamic_value(module, DT_PLTRELSZ), choose, data);
}

// 0 if no relocation of the table fills that slot.
static inline size_t elf_symbol_of_slot(const struct dl_phdr_info* module, Elf64_Sxword table, size_t first,
                                        Elf64_Sxword size, void* const* slot) {
  const Elf64_Rela* const relocations = (const Elf64_Rela*)elf_dynamic_address(module, table);
  for (size_t i = first, count = elf_dynamic_value(module, size) / sizeof *relocations; i < count; ++i) {
    if (module->dlpi_addr + relocations[i].r_offset == (uintptr_t)slot)
      return ELF64_R_SYM(relocations[i].r_info);
  }
  return 0;
}

// "" if it asks for none.
static inline const char* elf_version_of_import(const struct dl_phdr_info* module, void* const* slot) {
  size_t symbol = elf_symbol_of_slot(module, DT_JMPREL, 0, DT_PLTRELSZ, slot);
  if (symbol == 0)
    symbol = elf_symbol_of_slot(module, DT_RELA, elf_dynamic_value(module, DT_RELACOUNT), DT_RELASZ, slot);
  const Elf64_Half* const versions = (const Elf64_Half*)elf_dynamic_address(module, DT_VERSYM);
  const char* library = versions != NULL ? (const char*)elf_dynamic_address(module, DT_VERNEED) : NULL;
  for (size_t left = library != NULL ? elf_dynamic_value(module, DT_VERNEEDNUM) : 0; left > 0; --left) {
    const Elf64_Verneed* const needs = (const Elf64_Verneed*)library;
    const char* entry = library + needs->vn_aux;
    for (int i = 0; i < needs->vn_cnt; ++i, entry += ((const Elf64_Vernaux*)entry)->vna_next) {
      const Elf64_Vernaux* const version = (const Elf64_Vernaux*)entry;
      if (version->vna_other == versions[symbol])
        return (const char*)elf_dynamic_address(module, DT_STRTAB) + version->vna_name;
    }
    library += needs->vn_next;
  }
  return "";
}

// NOLINTEND(performance-no-int-to-ptr,modernize-*)
