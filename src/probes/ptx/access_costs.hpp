// The code that finds what a warp's access to memory takes, and how much of that is waste.
#pragma once

#include <cstdint>
#include <string>

namespace gpuprof::ptx {

// Both take %gpuprof_q and its ballot %gpuprof_taking for the lanes that access `bytes` each, and
// %gpuprof_lower for the lanes below this one. They leave the cost in %gpuprof_b and the waste in %gpuprof_c.

// The register `sector` has the low bits of the sector's number.
std::string count_sectors(const std::string& sector, uint32_t bytes);
// The register `address` has an address in shared memory. Labels begin with `label` and an underscore.
std::string count_wavefronts(const std::string& address, uint32_t bytes, const std::string& label);

}  // namespace gpuprof::ptx
