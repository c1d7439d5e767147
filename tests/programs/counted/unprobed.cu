// It is built without probes, as another party's library would be.

__device__ float without_probes(float x) { return x + 1; }

__global__ void stranger(float* data) { data[0] += 1; }

void launch_stranger(float* data) { stranger<<<1, 1>>>(data); }
