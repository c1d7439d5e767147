// What `gpuprof merge` calls in a library of wrappers, when a launcher has started it.
#pragma once

#include <functional>

#include "common/peers.hpp"

// Starts MPI, calls `work`, which must leave the peers and not throw, and ends MPI.
extern "C" __attribute__((visibility("default"))) void gpuprof_with_mpi_peers(
    const std::function<void(gpuprof::Peers&)>& work);
