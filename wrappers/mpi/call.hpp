// What every wrapper does: it times the call, and finds the real function.
#pragma once

#include <mpi.h>

#include <atomic>
#include <mutex>
#include <tuple>

#include "common/floating_point.hpp"
#include "mpi/bindings.h"
#include "runtime/sources/mpi/rank.hpp"

namespace gpuprof::mpi {

namespace rank = runtime::rank;

template <class... Types>
std::tuple<Types...>* parameters_of(int (*)(Types...));
template <class Signature, size_t kIndex>
using Parameter =
    std::tuple_element_t<kIndex, std::remove_pointer_t<decltype(parameters_of(std::declval<Signature*>()))>>;

// The calls that MPI makes for itself, and ours, are not the program's.
[[gnu::tls_model("initial-exec")]] extern constinit thread_local bool is_inside_call;
// From MPI_Init to MPI_Finalize, in a rank that is recorded.
extern std::atomic<bool> follows_messages;
// MPI_THREAD_MULTIPLE. At any lower level the program keeps its calls apart, and so ours.
extern std::atomic<bool> calls_may_overlap;

class Function {
 public:
  using Enter = bool (*)(uint32_t id) noexcept;

  // `name` is that of the PMPI_ function.
  constexpr Function(uint32_t number, const char* name, events::RegionRole role, Enter enter)
      : name_(name), id_(spool::kFirstMpiCall + number), role_(role), enter_(enter) {}

  const char* name() const { return name_; }

  // What MPI_NAME would be without us, which may be another tool's wrapper.
  template <class Signature>
  Signature* next() {
    return bound<Signature>(next_);
  }
  // MPI's own PMPI_NAME.
  template <class Signature>
  Signature* real() {
    return bound<Signature>(real_);
  }
  void bind(void* next, void* real) noexcept;

  // For a call of PMPI_NAME, once real() has been called.
  bool is_called_for_program(const void* return_address) const {
    return !is_inside_call && (follows_tool_ || gpuprof_is_binding(return_address, name_));
  }
  // As rank::enter_call().
  bool enter(bool is_idle) noexcept {
    if (!is_named_.load(std::memory_order_relaxed)) describe();
    return is_idle ? rank::enter_look_up(id_) : enter_(id_);
  }

 private:
  template <class Signature>
  Signature* bound(const std::atomic<void*>& target) {
    if (target.load(std::memory_order_acquire) == nullptr) look_up();
    return reinterpret_cast<Signature*>(target.load(std::memory_order_relaxed));
  }
  void look_up() noexcept;
  void describe() noexcept;

  const char* name_;
  std::atomic<void*> next_ = nullptr;
  std::atomic<void*> real_ = nullptr;
  // Another tool's MPI_NAME comes before ours, and may jump to PMPI_NAME and so leave no return address.
  std::atomic<bool> follows_tool_ = false;
  uint32_t id_;
  events::RegionRole role_;
  Enter enter_;
  std::atomic<bool> is_named_ = false;
};

class Call {
 public:
  // An idle call has nothing to do this time.
  explicit Call(Function& function, bool is_idle = false) noexcept;
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;
  ~Call();

  bool is_outermost() const { return is_outermost_; }
  bool is_followed() const { return is_outermost_ && follows_messages.load(std::memory_order_relaxed); }

 private:
  bool is_outermost_;
  bool is_timed_;
};

// The handle of the MPI library that these wrappers were linked with.
void* mpi_library() noexcept;

// Returns `error`.
int note_failure(int error) noexcept;

// For our own calls. Throws std::runtime_error.
void check(int error, const char* call);
#define GPUPROF_MPI(function, ...) ::gpuprof::mpi::check(PMPI_##function(__VA_ARGS__), "MPI_" #function)

// No exception reaches the program. After one, the result is an empty value.
template <class Body>
auto guarded(Body body) noexcept {
  const FloatingPointHeld held;
  try {
    return body();
  } catch (const std::exception&) {
    rank::count_loss("MPI calls that gpuprof failed to follow");
    return decltype(body())();
  }
}

inline std::unique_lock<std::mutex> lock_if_needed(std::mutex& mutex) {
  return calls_may_overlap.load(std::memory_order_relaxed) ? std::unique_lock(mutex)
                                                           : std::unique_lock<std::mutex>();
}

}  // namespace gpuprof::mpi
