#include "runtime/core/late_modules.hpp"

#include <linux/futex.h>
#include <sys/syscall.h>

#include <cstring>
#include <utility>

#include "common/imports.h"
#include "common/text.hpp"
#include "runtime/core/session.hpp"

namespace gpuprof::runtime {

bool is_tool_or_system(const dl_phdr_info& module) noexcept {
  const std::string_view path = module.dlpi_name;
  return starts_with_any(path.substr(path.rfind('/') + 1),
                         {"libgpuprof", "private_papi", "libpapi",   "libpfm",   "libcuda.", "libcudart.",
                          "libcupti.",  "libnvidia-",   "libnvperf", "libmpi",   "libopen-", "libpmi",
                          "libmca_",    "mca_",         "libucp.",   "libucs.",  "libuct",   "libucm.",
                          "libfabric.", "libhwloc.",    "libc.",     "libasan.", "libtsan."});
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
}

// See hooks_x86_64.S.
extern "C" {
[[gnu::visibility("hidden")]] void gpuprof_dlopen();
[[gnu::visibility("hidden")]] void gpuprof_dlsym();

[[gnu::visibility("hidden"), gnu::used]] void gpuprof_before_dlopen() noexcept { has_opened_library = true; }

[[gnu::visibility("hidden"), gnu::used]] void gpuprof_before_dlsym() noexcept {
  if (!std::exchange(has_opened_library, false)) return;
  const int saved_errno = errno;
  // A fork may have left the loader's lock held for ever.
  if (Session* const session = session_of_this_process();
      session != nullptr && session->spool().block().forked_from == 0)
    session->modules().record_new_modules(ModuleWatcher::Moment::looking_up);
  errno = saved_errno;
}
}

void intercept_loader(const dl_phdr_info& module) noexcept {
  const auto replace = [](const char* import, void* const* /*slot*/, void* /*data*/) -> void* {
    if (std::strcmp(import, "dlopen") == 0) return reinterpret_cast<void*>(gpuprof_dlopen);
    return std::strcmp(import, "dlsym") == 0 ? reinterpret_cast<void*>(gpuprof_dlsym) : nullptr;
  };
  if (!is_tool_or_system(module)) elf_rebind_imports(&module, replace, nullptr);
}

#else

void intercept_loader(const dl_phdr_info& /*module*/) noexcept {}

#endif

}  // namespace gpuprof::runtime
