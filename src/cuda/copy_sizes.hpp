// The driver takes a copy or memset of no bytes, and does nothing for it.
#pragma once

#include <string_view>

namespace gpuprof::cuda {

// Given a call's arguments, as CUPTI passes them.
using EmptinessTest = bool (*)(const void* arguments);

// For a driver function's name without its version. Null for one that takes no empty range.
EmptinessTest emptiness_test_of(std::string_view name);

}  // namespace gpuprof::cuda
