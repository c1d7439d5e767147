#include "mpi/call.hpp"

#include <dlfcn.h>

#include <array>
#include <cstdlib>
#include <utility>

#include "common/message.hpp"

namespace gpuprof::mpi {
namespace {

// Null if the address lies in none.
void* library_at(const void* address) {
  Dl_info library{};
  return dladdr(address, &library) != 0 ? dlopen(library.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : nullptr;
}

// Another library's constructor may call MPI before ours have run. Opening a library runs those that it and
// its dependencies still have to.
void* own_library() {
  static std::atomic<void*> library = nullptr;
  return library != nullptr ? library.load() : library = library_at(&follows_messages);
}

}  // namespace

constinit thread_local bool is_inside_call = false;
std::atomic<bool> follows_messages = false;
std::atomic<bool> calls_may_overlap = false;

void* mpi_library() noexcept {
  static void* const library = library_at(reinterpret_cast<void*>(&PMPI_Get_library_version));
  return library;
}

void Function::look_up() noexcept {
  own_library();
  if (real_ != nullptr) return;
  void* const real = dlsym(mpi_library(), name_);
  if (real == nullptr) {
    // As the loader would have ended the program without us.
    tell_user(std::string("the program called ") + (name_ + 1) + ", which its MPI library does not have");
    std::_Exit(127);
  }
  void* const next = dlsym(RTLD_NEXT, name_ + 1);
  bind(next != nullptr ? next : real, real);
  // The program must not find an error of ours there.
  dlerror();
}

void Function::bind(void* next, void* real) noexcept {
  void* const first = dlsym(RTLD_DEFAULT, name_ + 1);
  follows_tool_ = first != next && first != dlsym(own_library(), name_ + 1);
  next_ = next;
  real_ = real;
}

void Function::describe() noexcept {
  if (!is_named_.exchange(true)) rank::name_call(id_, name_ + 1, role_);
}

Call::Call(Function& function, bool is_idle) noexcept
    : is_outermost_(!std::exchange(is_inside_call, true)),
      is_timed_(is_outermost_ && function.enter(is_idle)) {}

Call::~Call() {
  if (is_outermost_) is_inside_call = false;
  if (is_timed_) rank::leave_call();
}

int note_failure(int error) noexcept {
  rank::count_loss("MPI calls that returned an error, and whose messages may be missing");
  return error;
}

void check(int error, const char* call) {
  if (error == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  const bool is_known = PMPI_Error_string(error, text.data(), &length) == MPI_SUCCESS;
  throw std::runtime_error(std::string(call) +
                           " failed: " + (is_known ? text.data() : std::to_string(error)));
}

}  // namespace gpuprof::mpi
