__device__ float in_other_file(float x, int steps) {
  for (int step = 0; step < steps; ++step) x = fmaf(x, 0.5f, 1);
  return x;
}
