// Turns OTF2's failures into exceptions that carry its own account of them.
#pragma once

#include <otf2/otf2.h>

#include <stdexcept>

namespace gpuprof::otf2 {

class Otf2Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Keeps OTF2 from printing. Call it before any other OTF2 function.
void capture_otf2_errors();

[[noreturn]] void throw_otf2_error(const char* call, OTF2_ErrorCode code);

// For calls that report some failures, such as that of a file's last write, only to the error handler.
void throw_if_otf2_complained(const char* call);

inline void check(OTF2_ErrorCode code, const char* call) {
  if (code != OTF2_SUCCESS) [[unlikely]] {
    throw_otf2_error(call, code);
  }
}

template <class Handle>
Handle* check(Handle* handle, const char* call) {
  if (handle == nullptr) throw_otf2_error(call, OTF2_ERROR_INVALID);
  return handle;
}

}  // namespace gpuprof::otf2

#define GPUPROF_OTF2(function, ...) ::gpuprof::otf2::check(function(__VA_ARGS__), #function)
