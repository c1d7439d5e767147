#pragma once

#include "decode/process.hpp"

namespace gpuprof::decode {

// Such as "solve(int) [OpenMP parallel, line 12]". Its other name is Score-P's, "!$omp parallel @solve.c:12".
events::Region region_of_construct(const spool::CallName& call, symbols::Symboliser& symboliser);

events::Region region_of_kokkos(const spool::Label& label);

}  // namespace gpuprof::decode
