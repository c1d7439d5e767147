// Functions whose last act is a launch or a CUDA call, for the stand-in for CUDA.

__global__ void spin(unsigned nanoseconds, unsigned factor) { __nanosleep(nanoseconds * factor); }

[[gnu::noinline]] void launch(unsigned nanoseconds) {
  // The line of the launch is not the function's first.
  spin<<<1, 32>>>(nanoseconds, 1);
}

[[gnu::noinline]] void wait_for_gpu() { cudaDeviceSynchronize(); }

int main() {
  launch(1000);
  launch(2000);
  spin<<<1, 64>>>(3000, 1);
  wait_for_gpu();
  return cudaGetLastError();
}
