#pragma once

#include <cerrno>
#include <exception>
#include <string>

#include "common/floating_point.hpp"
#include "common/message.hpp"

namespace gpuprof::runtime {

// No exception reaches the program, and its errno and floating-point flags stay as they were.
template <class Body>
void as_guest(const char* failure, Body body) noexcept {
  const int saved_errno = errno;
  const FloatingPointHeld held;
  try {
    body();
  } catch (const std::exception& error) {
    tell_user(std::string(failure) + ": " + error.what());
  }
  errno = saved_errno;
}

}  // namespace gpuprof::runtime
