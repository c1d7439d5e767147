// The Fortran libraries of both MPIs convert their arguments and then call PMPI_ functions of C, and so
// pass the MPI_ ones by. We define the PMPI_ ones too, and tell such a call from any other by its caller.
// One wrapper thus serves mpif.h and both modules, with any compiler, and MPI does the converting.
#pragma once

#include <stdbool.h>

#define GPUPROF_EXPORT __attribute__((visibility("default")))

#ifdef __cplusplus
extern "C" {
#endif

// Whether the function around `return_address` is another form of `name`, as mpi_send_ is of PMPI_Send. So
// is another tool's MPI_Send, and the MPI_Comm_size that mpi_gatherv_ needs for itself is not.
bool gpuprof_is_binding(const void* return_address, const char* name);

#ifdef __cplusplus
}
#endif
