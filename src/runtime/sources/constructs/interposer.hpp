// Stands between a program and the functions that its compiler calls for directives. They take only integers
// and pointers, which x86-64 and Arm pass alike to a function with a variable list.
//
// A process may hold several copies of such a runtime, as Python's packages bring their own. Each copy has
// its own wrappers, so a module goes on calling the one that it would have called.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdarg>
#include <cstdint>
#include <span>
#include <string_view>
#include <utility>

#include "runtime/core/libraries.hpp"

namespace gpuprof::runtime {

using Word = uintptr_t;
struct RuntimeCall;

struct EntryPoint {
  // Of one that has a variable list.
  static constexpr size_t kMaxWords = 64;

  std::string_view name;
  size_t words;
  Word (*record)(RuntimeCall& call);
  // OMPT does not report it.
  bool offloads = false;
};

// One copy of a runtime.
struct RuntimeLibrary {
  static constexpr size_t kMaxEntryPoints = 80;

  std::array<char, 128> soname;
  std::array<std::atomic<void*>, kMaxEntryPoints> functions;
  // These are known once it has been called.
  std::atomic<bool> is_known;
  // LLVM's can stand in for GCC's, and reports by itself.
  bool has_ompt;
  int (*thread_number)();
  int (*team_size)();
  int (*max_threads)();
};

struct RuntimeCall {
  RuntimeCall(const RuntimeLibrary& its_library, void* real, uintptr_t from, size_t word_count)
      : library(its_library), function(real), return_address(from), count(word_count) {
    std::fill_n(words.begin(), kLongestFixed, 0);
  }

  static constexpr size_t kLongestFixed = 12;

  const RuntimeLibrary& library;
  void* function;
  uintptr_t return_address;
  size_t count;
  std::array<Word, EntryPoint::kMaxWords> words;

  template <class T>
  T get(size_t index) const {
    return reinterpret_cast<T>(words[index]);  // NOLINT(performance-no-int-to-ptr): it was one.
  }
  void set(size_t index, auto* pointer) { words[index] = reinterpret_cast<Word>(pointer); }
  // Calls the real function.
  Word make() const;
};

// The return address of the call that this thread is passing on to a runtime with OMPT, which sees only ours.
[[gnu::tls_model("initial-exec")]] inline constinit thread_local uintptr_t passed_on_from = 0;

class Interposer {
 public:
  static constexpr size_t kMaxLibraries = 6;

  // `kEntryPoints` is an array whose functions are in a library that begins with `library`.
  template <const auto& kEntryPoints>
  static void* replacement_for(const Import& import, std::string_view library) noexcept {
    static_assert(std::size(kEntryPoints) <= RuntimeLibrary::kMaxEntryPoints);
    static constexpr auto kAll =
        wrappers<kEntryPoints>(std::make_index_sequence<std::size(kEntryPoints) * kMaxLibraries>());
    const size_t index = instance<kEntryPoints>.take(kEntryPoints, import, library);
    return index < kAll.size() ? reinterpret_cast<void*>(kAll[index]) : nullptr;
  }

 private:
  template <const auto& kEntryPoints>
  static Interposer instance;

  template <const auto& kEntryPoints, size_t kIndex>
  static Word wrapper(Word first, ...) {
    va_list rest;
    va_start(rest, first);
    const Word result =
        instance<kEntryPoints>.pass_on(kEntryPoints, kIndex, __builtin_return_address(0), first, rest);
    va_end(rest);
    return result;
  }
  template <const auto& kEntryPoints, size_t... kIndexes>
  static constexpr auto wrappers(std::index_sequence<kIndexes...> /*all*/) {
    return std::array<Word (*)(Word, ...), sizeof...(kIndexes)>{&wrapper<kEntryPoints, kIndexes>...};
  }

  // The index of the wrapper, or SIZE_MAX.
  size_t take(std::span<const EntryPoint> entry_points, const Import& import,
              std::string_view library) noexcept;
  Word pass_on(std::span<const EntryPoint> entry_points, size_t index, void* return_address, Word first,
               va_list rest);

  std::array<RuntimeLibrary, kMaxLibraries> libraries_;
};

template <const auto& kEntryPoints>
Interposer Interposer::instance;

}  // namespace gpuprof::runtime
