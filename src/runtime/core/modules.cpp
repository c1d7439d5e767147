#include "runtime/core/modules.hpp"

#include <algorithm>
#include <cstring>

#include "channel/clock.hpp"
#include "common/file.hpp"
#include "common/hash.hpp"
#include "common/imports.h"
#include "common/signals.hpp"
#include "runtime/core/endings.hpp"
#include "runtime/core/late_modules.hpp"
#include "runtime/core/session.hpp"
#include "runtime/hooks/function_filter.hpp"
#include "runtime/hooks/greenlets.hpp"
#include "runtime/hooks/jumps.hpp"
#include "runtime/hooks/sites.hpp"
#include "runtime/hooks/tail_calls.hpp"

namespace gpuprof::runtime {
namespace {

constexpr const char* kUnwatched = "libraries that were loaded unseen, so that their file I/O is missing";

std::string_view build_id_in(const char* notes, const ElfW(Phdr) & segment) {
  const size_t alignment = segment.p_align == 8 ? 8 : 4;
  const auto aligned = [&](size_t offset) { return (offset + alignment - 1) / alignment * alignment; };
  for (size_t offset = 0; offset + sizeof(ElfW(Nhdr)) <= segment.p_memsz;) {
    ElfW(Nhdr) note;
    std::memcpy(&note, notes + offset, sizeof note);
    const size_t name = offset + sizeof note;
    const size_t contents = aligned(name + note.n_namesz);
    if (contents + note.n_descsz > segment.p_memsz) break;
    if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == 4 && std::memcmp(notes + name, "GNU", 4) == 0) {
      return {notes + contents, note.n_descsz};
    }
    offset = aligned(contents + note.n_descsz);
  }
  return "";
}

channel::LoadedModule describe(const dl_phdr_info& object) {
  channel::LoadedModule module{};
  module.load_bias = object.dlpi_addr;
  module.begin = UINT64_MAX;
  for (const ElfW(Phdr) & segment : std::span(object.dlpi_phdr, object.dlpi_phnum)) {
    const uint64_t address = object.dlpi_addr + segment.p_vaddr;
    if (segment.p_type == PT_LOAD) {
      module.begin = std::min(module.begin, address);
      module.end = std::max(module.end, address + segment.p_memsz);
    } else if (segment.p_type == PT_NOTE && module.build_id_bytes == 0) {
      // NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives addresses as numbers.
      const std::string_view id = build_id_in(reinterpret_cast<const char*>(address), segment);
      module.build_id_bytes = id.copy(module.build_id.data(), module.build_id.size());
    }
  }
  return module;
}

// Our own imports lead to the real functions. A sanitizer or another tool that stands in for _exit calls them
// through its imports too, and would come back to us.
bool stands_in_for_us(const dl_phdr_info& module) {
  return elf_holds(&module, reinterpret_cast<void*>(replacement_for_ending)) ||
         elf_holds(&module, reinterpret_cast<void*>(_exit)) ||
         elf_holds(&module, reinterpret_cast<void*>(execve));
}

struct Imports {
  bool has_hooks = false;
  // A source would have watched one.
  bool are_missed = false;
};

// Without `may_change` it only looks.
Imports intercept_imports(const dl_phdr_info& module, bool may_change) {
  Imports found;
  const std::string_view library = name_of_library(module.dlpi_name);
  const bool is_left_alone = stands_in_for_us(module);
  const bool is_programs = !is_tool_or_system(module.dlpi_name);
  auto replace = [&](const Import& import) -> void* {
    found.has_hooks |= import.name == "__fentry__" || import.name == "__cyg_profile_func_enter" ||
                       import.name == "gpuprof_note_module_loaded";
    if (may_change) note_reader_of_return_addresses(import);
    if (is_left_alone) return nullptr;
    void* function = current_session()->replacement_for(import);
    found.are_missed |= !may_change && is_programs && function != nullptr;
    if (!may_change) return nullptr;
    if (function == nullptr) function = replacement_for_ending(import.name);
    if (function == nullptr) function = replacement_for_jump(import);
    if (function == nullptr) function = replacement_for_greenlets(import);
    return function != nullptr ? function : replacement_for_loader(import);
  };
  auto choose = [&](const char* name, void* const* slot) {
    return replace({name, slot, library, is_programs, may_change ? &module : nullptr});
  };
  const int error = elf_rebind_imports(
      &module,
      [](const char* name, void* const* slot, void* data) {
        return (*static_cast<decltype(choose)*>(data))(name, slot);
      },
      &choose);
  return error == 0 ? found : intercept_imports(module, false);
}

}  // namespace

std::string executable_path() {
  std::error_code no_proc;
  const std::string path = std::filesystem::read_symlink("/proc/self/exe", no_proc);
  return path.empty() ? "/unknown" : path;
}

bool ModuleWatcher::record(const dl_phdr_info& object, Moment moment) {
  channel::LoadedModule module = describe(object);
  const auto name = std::as_bytes(
      std::span(object.dlpi_name[0] != '\0' ? object.dlpi_name : std::string_view(executable_)));
  const uint64_t hash = hash_of(name, hash_of(object_bytes(module.build_id), module.begin));
  const std::span known(known_.data(), known_count_);
  const auto same = std::ranges::find(known, hash, &Known::hash);
  if (same != known.end() && same->is_prepared) return true;
  const bool prepares = moment == Moment::looking_up ? is_relocated(object) : moment <= Moment::initialising;
  if (same != known.end() && !prepares) return false;
  // By the time of a dlsym a tool may have begun to use its imports, or changed them.
  const Imports imports = intercept_imports(
      object, prepares && (moment != Moment::looking_up || !is_tool_or_system(object.dlpi_name)));
  const Known entry{module.begin, module.end, hash, prepares, imports.are_missed};
  if (same != known.end()) return *same = entry, true;

  const auto kept_end = std::remove_if(known.begin(), known.end(), [&](const Known& each) {
    return each.begin < module.end && module.begin < each.end;
  });
  known_count_ = kept_end - known.begin();
  has_replaced_ |= kept_end != known.end();
  if (known_count_ == known_.size()) {
    spool_.count_loss("modules beyond the first 8192, whose functions are named by address");
    return true;
  }
  // What is left of a replaced module's addresses may be taken later.
  if (has_replaced_) module.ticks = channel::ticks();
  if (has_replaced_ && moment != Moment::exiting) forget_sites({module.begin, module.end});
  module.is_hooked = imports.has_hooks;
  if (module.is_hooked) has_hooks_ = true, current_session()->take_part();
  if (const auto lock = moment == Moment::exiting ? std::unique_lock(spool_.mutex(), std::try_to_lock)
                                                  : std::unique_lock(spool_.mutex()))
    last_message_ = spool_.post(channel::MessageKind::module, object_bytes(module), name);
  const bool may_exclude = module.is_hooked && moment != Moment::exiting;
  // Its functions begin in one greenlet and end in another.
  if (may_exclude && name_of_library(object.dlpi_name) == kGreenletLibrary)
    set_excluded_functions({module.begin, module.end}, {{module.begin, module.end}});
  else if (may_exclude && !select_file_.empty())
    apply_select_file(select_file_, object.dlpi_name[0] != '\0' ? object.dlpi_name : executable_, module,
                      spool_);
  known_[known_count_++] = entry;
  return prepares;
}

void ModuleWatcher::record_new_modules(Moment moment) {
  const SignalsBlocked blocked;
  const bool may_wait = moment == Moment::loading || moment == Moment::running;
  std::unique_lock lock = may_wait ? std::unique_lock(mutex_) : std::unique_lock(mutex_, std::try_to_lock);
  // This thread may hold it itself, as in another library's handler of a fork.
  for (int tries = 100; !lock && moment != Moment::exiting && tries > 0 && !lock.try_lock(); --tries)
    usleep(1000);
  if (!lock) return;
  const bool prepares = moment <= Moment::looking_up;
  bool is_complete = true;
  unsigned long long& loads_seen = prepares ? loads_prepared_ : loads_recorded_;
  auto visit = [&, loads_before = loads_seen](const dl_phdr_info& object) {
    loads_recorded_ = loads_seen = object.dlpi_adds;
    if (loads_seen == loads_before) return 1;
    is_complete = record(object, moment) && is_complete;
    return 0;
  };
  dl_iterate_phdr([](dl_phdr_info* object, size_t /*size*/,
                     void* data) { return (*static_cast<decltype(visit)*>(data))(*object); },
                  &visit);
  if (prepares && !is_complete) loads_prepared_ = 0;
  for (const Known& each : std::span(known_).first(moment == Moment::exiting ? known_count_ : 0)) {
    if (each.has_missed_imports) spool_.count_loss(kUnwatched);
  }
  if (last_message_ != 0) spool_.wait_until_served(std::exchange(last_message_, 0));
}

void ModuleWatcher::declare_if_unwatched(const link_map& library) noexcept {
  const std::unique_lock lock(mutex_, std::try_to_lock);
  const auto holds_it = [address = reinterpret_cast<uintptr_t>(library.l_ld)](const Known& each) {
    return each.is_prepared && each.begin <= address && address < each.end;
  };
  if (lock && std::ranges::none_of(std::span(known_).first(known_count_), holds_it) &&
      current_session()->replacement_for({"write", nullptr, "", !is_tool_or_system(library.l_name)}) !=
          nullptr)
    spool_.count_loss(kUnwatched);
}

}  // namespace gpuprof::runtime
