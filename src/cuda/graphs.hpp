// Follows the program's executable graphs through the driver's calls. Every function throws Error.
#pragma once

#include <optional>

#include "cuda/callbacks.hpp"
#include "cuda/graph_bodies.hpp"

namespace gpuprof::cuda {

// For the driver's launches of a graph, as they are entered. `ticks` is now. Returns the number of kernels
// that are sure to run if it succeeds.
uint32_t begin_graph_launch(const ApiCall& call, uint64_t ticks);
// The same as they are left. Returns the number of kernels, copies and memsets that are sure to run.
uint32_t end_graph_launch(const ApiCall& call);
// For the driver's calls that make, change or destroy an executable graph, as they are left.
void note_graph_change(const ApiCall& call);

GraphBodies& graph_bodies();
// CUPTI does not tell when a launch ends, so that of a graph with conditional nodes is followed by a small
// memset of ours. Empty for any other memset.
std::optional<uint16_t> ticket_of_end_marker(uint32_t value, uint64_t bytes);

}  // namespace gpuprof::cuda
