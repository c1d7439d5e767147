#pragma once

#include <pthread.h>

#include <system_error>
#include <utility>

namespace gpuprof::runtime {

// The calling thread's one T. A thread_local object would be destroyed before the exit handlers run, and
// those may still call CUDA.
template <class T>
class PerThread {
 public:
  static T& get() { return value_ != nullptr ? *value_ : make(); }
  static T* find() { return value_; }

 private:
  [[gnu::cold, gnu::noinline]] static T& make() {
    static const pthread_key_t kKey = [] {
      pthread_key_t key{};
      const int error =
          pthread_key_create(&key, [](void* /*value*/) { delete std::exchange(value_, nullptr); });
      if (error != 0) throw std::system_error(error, std::generic_category(), "pthread_key_create");
      return key;
    }();
    value_ = new T;
    // If this fails it is only never freed.
    pthread_setspecific(kKey, value_);
    return *value_;
  }

  // A library that is loaded late has room for only about a kilobyte of these, with all its other TLS.
  [[gnu::tls_model("initial-exec")]] static inline __thread T* value_ = nullptr;
};

template <class T>
T& per_thread() {
  return PerThread<T>::get();
}

}  // namespace gpuprof::runtime
