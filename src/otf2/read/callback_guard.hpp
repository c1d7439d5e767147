#pragma once

#include <otf2/otf2.h>

#include <exception>

namespace gpuprof::otf2 {

// Carries an exception from a callback past OTF2's C frames.
class CallbackGuard {
 public:
  template <class Body>
  OTF2_CallbackCode run(Body&& body) noexcept {
    try {
      body();
      return OTF2_CALLBACK_SUCCESS;
    } catch (...) {
      failure_ = std::current_exception();
      return OTF2_CALLBACK_INTERRUPT;
    }
  }

  void rethrow() const {
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  std::exception_ptr failure_;
};

}  // namespace gpuprof::otf2
