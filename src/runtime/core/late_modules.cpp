#include "runtime/core/late_modules.hpp"

#include <dlfcn.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sys/syscall.h>

#include <utility>

#include "common/floating_point.hpp"
#include "runtime/core/session.hpp"
#include "runtime/hooks/hooks.hpp"
#include "runtime/hooks/marked_call.hpp"

namespace gpuprof::runtime {
namespace {

using SetUpCall = MarkedCall<ModuleWatcher::Moment>;

void* scan_modules(ModuleWatcher::Moment moment) noexcept {
  const FloatingPointHeld held;
  if (Session* const session = is_recording() ? session_of_this_process() : nullptr) {
    session->modules().record_new_modules(moment);
    session->tell_sources(&Source::library_loaded);
  }
  return nullptr;
}

void watch_new_modules(ModuleWatcher::Moment moment) noexcept {
  const int saved_errno = errno;
  SetUpCall::make(scan_modules, moment);
  errno = saved_errno;
}

// A fork may leave the loader's lock held for ever, but then no library gets this far.
void watch_initialising_modules() noexcept { watch_new_modules(ModuleWatcher::Moment::initialising); }

}  // namespace

// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming): the C library chose it.
extern "C" void __gmon_start__() { watch_initialising_modules(); }

uintptr_t place_of_set_up() noexcept { return SetUpCall::place(); }

void follow_preloaded_library() noexcept {
  if (void* const listener = dlsym(RTLD_DEFAULT, "gpuprof_module_listener"))
    *static_cast<void (**)()>(listener) = watch_initialising_modules;
  // The program must not find an error of ours there.
  dlerror();
}

// The loader's last step is to make the RELRO segment read-only. Adding 0 to a word there fails from then on.
bool is_relocated(const dl_phdr_info& module) noexcept {
  const std::span segments(module.dlpi_phdr, module.dlpi_phnum);
  const auto relro = std::ranges::find(segments, Elf64_Word{PT_GNU_RELRO}, &Elf64_Phdr::p_type);
  if (relro == segments.end()) return false;
  uint32_t no_waiters = 0;
  return syscall(SYS_futex, &no_waiters, FUTEX_WAKE_OP_PRIVATE, 0, 0,
                 (module.dlpi_addr + relro->p_vaddr) & ~uintptr_t{3},
                 FUTEX_OP(FUTEX_OP_ADD, 0, FUTEX_OP_CMP_EQ, 0)) < 0 &&
         errno == EFAULT;
}

#if defined(__x86_64__)

namespace {

[[gnu::tls_model("initial-exec")]] constinit thread_local bool has_opened_library = false;

void watch_opened_library(const link_map* library) noexcept {
  Session* const session = std::exchange(has_opened_library, false) ? session_of_this_process() : nullptr;
  if (session == nullptr) return;
  if (session->spool().block().forked_from == 0) return watch_new_modules(ModuleWatcher::Moment::looking_up);
  // A fork may have left the loader's lock held for ever.
  if (library != RTLD_DEFAULT && library != RTLD_NEXT) session->modules().declare_if_unwatched(*library);
}

}  // namespace

// See hooks_x86_64.S.
extern "C" {
[[gnu::visibility("hidden")]] void gpuprof_dlopen();
[[gnu::visibility("hidden")]] void gpuprof_dlsym();

[[gnu::visibility("hidden"), gnu::used]] void gpuprof_before_dlopen() noexcept { has_opened_library = true; }

// The runtimes of some languages start their threads through no import.
[[gnu::visibility("hidden"), gnu::used]] void* gpuprof_before_dlsym(link_map* library,
                                                                    const char* name) noexcept {
  watch_opened_library(library);
  if (library == RTLD_NEXT || std::string_view(name) != "pthread_create" || !is_recording() ||
      dlsym(library, name) != reinterpret_cast<void*>(pthread_create))
    return nullptr;
  return current_session()->replacement_for({name, nullptr, "", true});
}
}

void* replacement_for_loader(const Import& import) noexcept {
  if (!import.is_programs) return nullptr;
  if (import.name == "dlopen") return reinterpret_cast<void*>(gpuprof_dlopen);
  return import.name == "dlsym" ? reinterpret_cast<void*>(gpuprof_dlsym) : nullptr;
}

#else

void* replacement_for_loader(const Import& /*import*/) noexcept { return nullptr; }

#endif

}  // namespace gpuprof::runtime
