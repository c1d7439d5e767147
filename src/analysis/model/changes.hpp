// What a change to a kernel does to its work. The model's what-ifs and the adviser's remedies are made of
// these.
#pragma once

#include <functional>

#include "analysis/model/work.hpp"

namespace gpuprof::analysis::model {

// Global accesses touch only the bytes that they need.
void coalesce(Work& work);
void remove_bank_conflicts(Work& work, double conflicts, code::Operation first, code::Operation last);
void remove_local_memory(Work& work);

// The same threads do the same work.
void resize_blocks(Work& work, double threads);
// So many times as many blocks share the same work.
void split_work(Work& work, double factor);
// Each thread takes this many elements, and loads them together.
void coarsen(Work& work, double factor);

// Takes a share of each instruction of the code away, with what it accesses in L1. A kernel whose code is not
// known stays as it is.
void remove_instructions(Work& work, const std::function<double(const code::Step&)>& share);
// For one whose code is not known: leaves this share of all instructions but the accesses.
void scale_instructions(Work& work, double share);
// Leaves these shares of the loads, which L1 then serves less often, and of the accesses to shared memory.
void scale_loads(Work& work, double of_global, double of_shared);

// No level of memory sees more than what is asked of the one before it.
void limit_traffic(Work& work);

}  // namespace gpuprof::analysis::model
