// gpuprof.h and TAU.h as Fortran subroutines. The lengths of strings follow the other arguments.

#include <array>
#include <cstring>
#include <string_view>

#include "gpuprof.h"
#include "runtime/output/labels.hpp"
#include "runtime/sources/annotations/tau.hpp"

namespace {

std::string_view unpadded(const char* text, size_t length) {
  const std::string_view padded(text, length);
  return padded.substr(0, padded.find_last_not_of(' ') + 1);
}

// A Fortran string as a C one, with no allocation.
class Name {
 public:
  Name(const char* text, size_t length) {
    letters_[unpadded(text, length).copy(letters_.data(), kMax)] = '\0';
  }
  operator const char*() const { return letters_.data(); }

 private:
  static constexpr size_t kMax = gpuprof::runtime::Labels::kMaxNameBytes;
  std::array<char, kMax + 1> letters_;
};

// TAU's handles are `integer handle(2)`, saved, and so not aligned for a pointer.
const char* name_in(const int* handle) {
  const char* name = nullptr;
  std::memcpy(&name, handle, sizeof name);
  return name;
}

void fill(int* handle, const char* text, size_t length) {
  if (const char* name = gpuprof_tau_name(Name(text, length), ""); name != name_in(handle))
    std::memcpy(handle, &name, sizeof name);
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): Fortran compilers add the underscore.
extern "C" {

void gpuprof_region_begin_(const char* name, size_t length) { gpuprof_region_begin(Name(name, length)); }
void gpuprof_region_end_(const char* name, size_t length) { gpuprof_region_end(Name(name, length)); }
void gpuprof_phase_begin_(const char* name, size_t length) { gpuprof_phase_begin(Name(name, length)); }
void gpuprof_phase_end_(const char* name, size_t length) { gpuprof_phase_end(Name(name, length)); }
void gpuprof_counter_(const char* name, const double* value, size_t length) {
  gpuprof_counter(Name(name, length), *value);
}
void gpuprof_metadata_(const char* name, const char* value, size_t name_length,
                       size_t value_length) noexcept {
  gpuprof_metadata(Name(name, name_length), std::string(unpadded(value, value_length)).c_str());
}
void gpuprof_pause_() { gpuprof_pause(); }
void gpuprof_resume_() { gpuprof_resume(); }
void gpuprof_save_() { gpuprof_save(); }

void tau_start_(const char* name, size_t length) { gpuprof_region_begin_(name, length); }
void tau_stop_(const char* name, size_t length) { gpuprof_region_end_(name, length); }
void tau_profile_timer_(int* handle, const char* name, size_t length) { fill(handle, name, length); }
void tau_profile_start_(const int* handle) { gpuprof_tau_mark(GPUPROF_TAU_TIMER, 1, name_in(handle)); }
void tau_profile_stop_(const int* handle) { gpuprof_tau_mark(GPUPROF_TAU_TIMER, 0, name_in(handle)); }
void tau_dynamic_timer_start_(const char* name, size_t length) {
  gpuprof_tau_mark(GPUPROF_TAU_DYNAMIC_TIMER, 1, Name(name, length));
}
void tau_dynamic_timer_stop_(const char* name, size_t length) {
  gpuprof_tau_mark(GPUPROF_TAU_DYNAMIC_TIMER, 0, Name(name, length));
}

void tau_phase_create_static_(int* handle, const char* name, size_t length) { fill(handle, name, length); }
void tau_phase_start_(const int* handle) { gpuprof_tau_mark(GPUPROF_TAU_PHASE, 1, name_in(handle)); }
void tau_phase_stop_(const int* handle) { gpuprof_tau_mark(GPUPROF_TAU_PHASE, 0, name_in(handle)); }
void tau_static_phase_start_(const char* name, size_t length) { gpuprof_phase_begin_(name, length); }
void tau_static_phase_stop_(const char* name, size_t length) { gpuprof_phase_end_(name, length); }

void tau_register_event_(int* handle, const char* name, size_t length) { fill(handle, name, length); }
void tau_register_context_event_(int* handle, const char* name, size_t length) { fill(handle, name, length); }
void tau_event_(const int* handle, const double* value) { gpuprof_counter(name_in(handle), *value); }
void tau_context_event_(const int* handle, const double* value) { tau_event_(handle, value); }
void tau_trigger_event_(const char* name, const double* value, size_t length) {
  gpuprof_counter_(name, value, length);
}

void tau_metadata_(const char* name, const char* value, size_t name_length, size_t value_length) {
  gpuprof_metadata_(name, value, name_length, value_length);
}
void tau_enable_instrumentation_() { gpuprof_resume(); }
void tau_disable_instrumentation_() { gpuprof_pause(); }
void tau_db_dump_() { gpuprof_save(); }
void tau_profile_exit_() { gpuprof_save(); }

// The runtime starts by itself, finds the threads, and takes the rank from MPI.
void tau_profile_init_() {}
void tau_init_() {}
void tau_profile_set_node_() {}
void tau_register_thread_() {}
}
// NOLINTEND(readability-identifier-naming)
