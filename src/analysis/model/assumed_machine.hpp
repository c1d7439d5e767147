#pragma once

#include "analysis/kernels/measured.hpp"
#include "events/machine.hpp"

namespace gpuprof::analysis::model {

// For a GPU that has no machine file: so many of an H100's multiprocessors, with the rates of DRAM and of the
// FP64 pipe that the kernels' shares of their peaks imply.
events::Machine assumed_machine(std::optional<double> multiprocessors,
                                std::span<const MeasuredKernel> kernels);

}  // namespace gpuprof::analysis::model
