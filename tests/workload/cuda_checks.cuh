#pragma once

#include <cuda.h>
#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>

#define CHECK(call)                                                                            \
  do {                                                                                         \
    if (const int checked_ = static_cast<int>(call); checked_ != 0) {                          \
      std::fprintf(stderr, "%s:%d: %s failed with %d\n", __FILE__, __LINE__, #call, checked_); \
      std::abort();                                                                            \
    }                                                                                          \
  } while (false)

// NOLINTNEXTLINE(bugprone-macro-parentheses): the arguments are a type and a declarator.
#define PARAMS(Type, name) \
  Type name{};             \
  (name).structSize = Type##_STRUCT_SIZE

// A function of the driver, which is loaded at run time so that the program also starts without one.
#define DRIVER(name) DRIVER_VERSION(name)
#define DRIVER_VERSION(name) \
  reinterpret_cast<decltype(&(name))>(dlsym(dlopen("libcuda.so.1", RTLD_LAZY), #name))

inline CUcontext create_context() {
  using Create = CUresult(CUcontext*, unsigned, CUdevice);
  CUcontext context = nullptr;
  CHECK(DRIVER(cuInit)(0));
  CHECK(
      reinterpret_cast<Create*>(dlsym(dlopen("libcuda.so.1", RTLD_LAZY), "cuCtxCreate_v2"))(&context, 0, 0));
  return context;
}
