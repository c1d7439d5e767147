// Writes a variant's PTX.
#pragma once

#include "tune/variant.hpp"
#include "tune/variants/kernel_code.hpp"

namespace gpuprof::tune {

// A kernel with the name twin_name() and one more parameter. Throws std::runtime_error if the code does not
// prove that the variant does what the kernel does, on any launch that launch_for() takes.
std::string variant_text(const KernelCode& code, const TunedKernel& tuned);

// The slots that can be made constants, each with its type.
std::map<Slot, std::string_view> scalar_slots(const KernelCode& code);
bool has_exact_maths(const KernelCode& code);

}  // namespace gpuprof::tune
