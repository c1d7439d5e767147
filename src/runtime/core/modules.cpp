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
#include "runtime/hooks/jumps.hpp"
#include "runtime/hooks/sites.hpp"
#include "runtime/hooks/tail_calls.hpp"

namespace gpuprof::runtime {
namespace {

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

bool has_hooks(const dl_phdr_info& object) {
  bool found = false;
  const auto look = [](const char* name, void* const* /*slot*/, void* result) -> void* {
    for (const char* hook : {"__fentry__", "__cyg_profile_func_enter", "gpuprof_note_module_loaded"})
      *static_cast<bool*>(result) |= name[0] == hook[0] && std::strcmp(name, hook) == 0;
    return nullptr;
  };
  elf_rebind_imports(&object, look, &found);
  return found;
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

// A module that cannot be changed goes unwatched. Our own imports lead to the real functions. A sanitizer or
// another tool that stands in for _exit calls them through its imports too, and would come back to us.
void intercept_imports(const dl_phdr_info& module) {
  note_loader_imports(module);
  for (void* const function : {reinterpret_cast<void*>(intercept_endings), reinterpret_cast<void*>(_exit),
                               reinterpret_cast<void*>(execve)}) {
    if (elf_holds(&module, function)) return;
  }
  intercept_endings(module);
  intercept_jumps(module);
  intercept_loader(module);
  current_session()->tell_sources(&Source::watch, module);
}

}  // namespace

std::string executable_path() {
  std::error_code no_proc;
  const std::string path = std::filesystem::read_symlink("/proc/self/exe", no_proc);
  return path.empty() ? "/unknown" : path;
}

ModuleWatcher::Known* ModuleWatcher::find_or_record(const dl_phdr_info& object, Moment moment) {
  channel::LoadedModule module = describe(object);
  const auto name = std::as_bytes(
      std::span(object.dlpi_name[0] != '\0' ? object.dlpi_name : std::string_view(executable_)));
  const uint64_t hash = hash_of(name, hash_of(object_bytes(module.build_id), module.begin));
  const std::span known(known_.data(), known_count_);
  if (const auto same = std::ranges::find(known, hash, &Known::hash); same != known.end()) return &*same;

  const auto kept_end = std::remove_if(known.begin(), known.end(), [&](const Known& each) {
    return each.begin < module.end && module.begin < each.end;
  });
  known_count_ = kept_end - known.begin();
  has_replaced_ |= kept_end != known.end();
  if (known_count_ == known_.size()) {
    spool_.count_loss("modules beyond the first 8192, whose functions are named by address");
    return nullptr;
  }
  // What is left of a replaced module's addresses may be taken later.
  if (has_replaced_) module.ticks = channel::ticks();
  if (has_replaced_ && moment != Moment::exiting) forget_sites({module.begin, module.end});
  module.is_hooked = has_hooks(object);
  if (const auto lock = moment == Moment::exiting ? std::unique_lock(spool_.mutex(), std::try_to_lock)
                                                  : std::unique_lock(spool_.mutex()))
    last_message_ = spool_.post(channel::MessageKind::module, object_bytes(module), name);
  if (module.is_hooked && !select_file_.empty() && moment != Moment::exiting)
    apply_select_file(select_file_, object.dlpi_name[0] != '\0' ? object.dlpi_name : executable_, module,
                      spool_);
  return &(known_[known_count_++] = {module.begin, module.end, hash, false});
}

void ModuleWatcher::record_new_modules(Moment moment) {
  const SignalsBlocked blocked;
  std::unique_lock lock =
      moment >= Moment::looking_up ? std::unique_lock(mutex_, std::try_to_lock) : std::unique_lock(mutex_);
  // This thread may hold it itself, as in another library's handler of a fork.
  for (int tries = 100; !lock && moment == Moment::looking_up && tries > 0 && !lock.try_lock(); --tries)
    usleep(1000);
  if (!lock) return;
  const bool prepares = moment == Moment::loading || moment == Moment::looking_up;
  bool is_complete = true;
  unsigned long long& loads_seen = prepares ? loads_prepared_ : loads_recorded_;
  auto visit = [&, loads_before = loads_seen](const dl_phdr_info& object) {
    loads_recorded_ = loads_seen = object.dlpi_adds;
    if (loads_seen == loads_before) return 1;
    Known* const known = find_or_record(object, moment);
    if (!prepares || known == nullptr || known->is_prepared) return 0;
    known->is_prepared = moment == Moment::loading || is_relocated(object);
    is_complete = is_complete && known->is_prepared;
    if (moment == Moment::loading || (known->is_prepared && !is_tool_or_system(object)))
      intercept_imports(object);
    return 0;
  };
  dl_iterate_phdr([](dl_phdr_info* object, size_t /*size*/,
                     void* data) { return (*static_cast<decltype(visit)*>(data))(*object); },
                  &visit);
  if (!is_complete) loads_prepared_ = 0;
  if (last_message_ != 0) spool_.wait_until_served(std::exchange(last_message_, 0));
}

}  // namespace gpuprof::runtime
