#include "mpi/bindings.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <stdint.h>
#include <string.h>
#include <strings.h>

enum { SLOTS = 4096, MAX_PROBES = 16 };

// Each is a return address shifted left, and the answer for it. dladdr takes microseconds.
static _Atomic uintptr_t answers[SLOTS];

// What follows the name may be underscores, or such as _f and _f08ts_. Large counts add _c in C only.
static bool is_form_of(const char* symbol, const char* name) {
  const char* const own = strchr(name, '_') + 1;
  size_t length = strlen(own);
  if (length > 2 && strcmp(own + length - 2, "_c") == 0) length -= 2;
  const char* const separator = strchr(symbol, '_');
  const char* const prefix = strcasestr(symbol, "mpi");
  if (prefix == NULL || separator < prefix || strncasecmp(separator + 1, own, length) != 0) return false;
  const char* const rest = separator + 1 + length;
  return rest[strspn(rest, "_")] == '\0' || strcmp(rest, "_f") == 0 || strcmp(rest, "_c") == 0 ||
         strncmp(rest, "_f08", 4) == 0;
}

bool gpuprof_is_binding(const void* return_address, const char* name) {
  const uintptr_t key = (uintptr_t)return_address;
  _Atomic uintptr_t* vacant = NULL;
  for (uintptr_t probe = 0; probe < MAX_PROBES && vacant == NULL; ++probe) {
    _Atomic uintptr_t* const slot = &answers[(key / 8 + probe) % SLOTS];
    const uintptr_t known = atomic_load_explicit(slot, memory_order_relaxed);
    if (known >> 1U == key) return (known & 1U) != 0;
    if (known == 0) vacant = slot;
  }
  Dl_info caller;
  const bool answer =
      dladdr(return_address, &caller) != 0 && caller.dli_sname != NULL && is_form_of(caller.dli_sname, name);
  if (vacant != NULL) atomic_store_explicit(vacant, key << 1U | answer, memory_order_relaxed);
  return answer;
}
