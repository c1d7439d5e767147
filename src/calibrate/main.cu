// Measures the GPU whose number is its argument, and prints a machine file. `gpuprof calibrate` runs it.

#include <cstdio>
#include <cstdlib>

#include "calibrate/bandwidths.cuh"
#include "calibrate/latencies.cuh"
#include "calibrate/launches.cuh"
#include "calibrate/pipes.cuh"
#include "calibrate/tensor_cores.cuh"

namespace gpuprof::calibrate {
namespace {

Machine measure(int device) {
  int driver = 0;
  CHECKED(cudaDriverGetVersion, &driver);
  if (driver == 0) throw std::runtime_error("there is no NVIDIA driver here (see gpuprof doctor)");
  int devices = 0;
  CHECKED(cudaGetDeviceCount, &devices);
  if (device >= devices)
    throw std::runtime_error("the last GPU here is number " + std::to_string(devices - 1));
  CHECKED(cudaSetDevice, device);
  cudaDeviceProp properties{};
  CHECKED(cudaGetDeviceProperties, &properties, device);
  Machine machine;
  machine.name = properties.name;
  machine.multiprocessors = properties.multiProcessorCount;
  machine.warps_per_multiprocessor = properties.maxThreadsPerMultiProcessor / kWarp;
  machine.blocks_per_multiprocessor = properties.maxBlocksPerMultiProcessor;
  machine.registers_per_multiprocessor = properties.regsPerMultiprocessor;
  machine.shared_bytes_per_multiprocessor = static_cast<double>(properties.sharedMemPerMultiprocessor);
  machine.reserved_shared_bytes_per_block = static_cast<double>(properties.reservedSharedMemPerBlock);
  machine.l2_bytes = properties.l2CacheSize;
  // First, as it brings the clock up and measures it.
  measure_pipes(machine);
  measure_latencies(machine, properties.l2CacheSize);
  measure_caches(machine, properties.l2CacheSize);
  measure_dram(machine);
  measure_bus(machine);
  measure_launches(machine, properties.sharedMemPerBlockOptin);
  // Last, as their power may bring the clock down.
  measure_tensor_cores(machine, properties.major);
  return machine;
}

void print(const Machine& machine) {
  std::printf("{\n  \"version\": %d,\n  \"name\": \"%s\"", events::kMachineFileVersion, machine.name.c_str());
#define PRINT(field, range) std::printf(",\n  \"" #field "\": %.9g", machine.field);
  GPUPROF_MACHINE_FIELDS(PRINT)
  GPUPROF_LATER_MACHINE_FIELDS(PRINT)
#undef PRINT
  std::printf("\n}\n");
  if (std::fflush(stdout) != 0) throw std::runtime_error("its results could not be written");
}

}  // namespace
}  // namespace gpuprof::calibrate

int main(int argc, char** argv) {
  using namespace gpuprof::calibrate;
  const int device = argc > 1 ? std::atoi(argv[1]) : 0;
  try {
    print(measure(device));
  } catch (const std::exception& error) {
    std::fprintf(stderr, "gpuprof: cannot measure GPU %d: %s\n", device, error.what());
    return 1;
  }
}
