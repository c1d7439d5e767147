#include "parts.cuh"
#include "workload/cuda_checks.cuh"

__global__ void in_program() {}

int main() {
  in_program<<<5, 1>>>();
  std::printf("%u\n", triple_twice(7));
}
