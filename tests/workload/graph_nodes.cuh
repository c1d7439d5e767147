#pragma once

#include "workload/cuda_checks.cuh"

// `after` may be null.
inline cudaGraphNode_t add_node(cudaGraph_t graph, cudaGraphNode_t after, cudaGraphNodeParams& parameters) {
  cudaGraphNode_t node = nullptr;
  const size_t count = after != nullptr ? 1 : 0;
#if CUDA_VERSION >= 13000
  CHECK(cudaGraphAddNode(&node, graph, &after, nullptr, count, &parameters));
#else
  CHECK(cudaGraphAddNode(&node, graph, &after, count, &parameters));
#endif
  return node;
}
