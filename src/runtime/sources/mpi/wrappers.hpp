// A program may have an MPI that gpucc did not see: behind another library, or in a link of its own.
#pragma once

namespace gpuprof::runtime {

// Whether the process has an MPI for which there are wrappers.
bool has_known_mpi();
// Unless they are loaded. They put themselves in the place of MPI's functions.
void load_mpi_wrappers();

}  // namespace gpuprof::runtime
