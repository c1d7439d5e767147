#pragma once

#include <cstdint>

namespace gpuprof::runtime {

// Calls all functions of one type from one place, so that a walk of the stack knows those calls by their
// return address.
template <class... Arguments>
class MarkedCall {
 public:
  using Function = void*(Arguments...);

  static void* make(Function* function, Arguments... arguments) { return kMake(function, arguments...); }

  // An address inside the instruction that calls.
  static uintptr_t place() noexcept {
    return reinterpret_cast<uintptr_t>(make(tell_return_address, Arguments()...)) - 1;
  }

 private:
  static void* tell_return_address(Arguments... /*unused*/) { return __builtin_return_address(0); }

  // Volatile twice, so that its call is neither copied into a caller nor made a jump.
  static void* call(Function* function, Arguments... arguments) {
    void* const volatile result = function(arguments...);
    return result;
  }
  static inline auto* const volatile kMake = call;
};

}  // namespace gpuprof::runtime
