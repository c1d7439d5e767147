// What --gpucc-probe adds to a command.
#pragma once

#include "gpucc/command.hpp"
#include "gpucc/invocation.hpp"
#include "gpucc/options.hpp"

namespace gpuprof::gpucc {

// nvcc still runs its own steps, but finds ours in the places of cicc and ptxas. For that, what its profile
// would set comes from the environment. Throws std::runtime_error if this nvcc cannot be made to.
void route_steps_through_gpucc(Invocation& invocation, const Options& options,
                               const Installation& installation);

// Has the device linker keep the twins, which no host code names.
Words device_link_arguments(const Compiler& compiler, const Request& request);

Words flags_to_wrap_cuda_calls(const Request& request, const Installation& installation);

}  // namespace gpuprof::gpucc
