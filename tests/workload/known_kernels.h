// Kernels whose counts arithmetic gives. They need a real GPU.
#pragma once

#ifdef __cplusplus
extern "C" {
#endif

enum {
  KNOWN_THREADS = 64 * 256,
  // The arithmetic kernels take this many repetitions or twice as many, in straight code with no loop.
  KNOWN_UNROLL = 32,
  KNOWN_PIECE_BYTES = 16 << 20,
};

enum known_kernel {
  KERNEL_FMA_2_TO_THE_33,
  KERNEL_INCREMENT,
  KERNEL_ONE_LANE,
  KERNEL_FP32,
  KERNEL_FP64,
  KERNEL_FP16,
  KERNEL_BF16,
  KERNEL_INTEGER,
  KERNEL_TENSOR_FP16,
  KERNEL_TENSOR_BF16,
  KERNEL_TENSOR_TF32,
  KERNEL_TENSOR_FP64,
  KERNEL_TENSOR_INT8,
  KERNEL_ONE_BANK,
  KERNEL_COPY,
  KERNEL_READ_FOUR_TIMES,
  KERNEL_READ_FROM_L2,
  KERNEL_QUARTER_OCCUPANCY,
  KERNEL_UNIFORM_LOOP,
  KERNEL_DIVERGENT_BRANCH,
};

void launch_known_kernel(enum known_kernel kernel, int repetitions);
int increments_so_far(void);
// Two kernels of one block in two streams, each of which waits for the other for so many seconds at most.
// Returns whether they met.
int run_kernels_that_meet(int seconds);

#ifdef __cplusplus
}
#endif
