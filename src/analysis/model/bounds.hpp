// How long each of the GPU's resources is busy with a kernel.
#pragma once

#include "analysis/model/residence.hpp"

namespace gpuprof::analysis::model {

// The cycles that the kernel would take if nothing else held it up.
struct Bound {
  std::string_view resource;
  double cycles;
};

// For a part of a multiprocessor, they are of the one with the most work.
struct Bounds {
  std::vector<Bound> pipes;
  Bound tensor_cores;
  Bound l1;
  Bound requests;
  // These belong to the whole GPU.
  std::vector<Bound> memory;
  Bound starts;
};

Bounds bounds_of(const Work& work, const Residence& residence, const events::Machine& machine);

// Of the whole GPU. A machine file that lacks a type's rate gives it that of FP16 through WMMA, by the type's width.
double tensor_cycles(const TensorOps& ops, const events::Machine& machine);

}  // namespace gpuprof::analysis::model
