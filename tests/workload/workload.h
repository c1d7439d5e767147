// Steps of a CUDA program with known answers. gpu_workload.cu does them on a GPU; the replay library plays
// their recordings, so one test serves both. A step that fails aborts.
#pragma once

#ifdef __cplusplus
extern "C" {
#endif

enum {
  WORK_BLOCKS = 1024,
  WORK_THREADS = 256,
  WORK_FMAS = WORK_BLOCKS * WORK_THREADS * 100,
  WORK_WARPS = WORK_BLOCKS * WORK_THREADS / 32,
  WORK_COPY_BYTES = 1 << 20,
  WORK_GRAPH_KERNELS = 3,
};

// Makes the primary context current.
void work_initialise(void);
// Launches a kernel of WORK_FMAS fused multiply-adds, and does not wait.
void work_launch(void);
void work_wait(void);
void work_copy_in(void);
void work_copy_out(void);
void work_memset(void);
// WORK_COPY_BYTES of GPU memory; the last that was allocated is freed.
void work_allocate(void);
void work_free(void);
// Captures WORK_GRAPH_KERNELS such kernels; ending the capture makes the graph.
void work_begin_capture(void);
void work_end_capture(void);
void work_launch_graph(void);
void work_reset_device(void);

// A context of the driver API, current on this thread until it is destroyed.
void work_create_context(void);
void work_destroy_context(void);

// These are not recorded. The first five exist only in the replay library.
__attribute__((weak)) void work_copy_from_peer(void);
__attribute__((weak)) void work_launch_nested(void);
// A kernel and an event, for which two other streams wait. One of them has a kernel, and both kernels are
// polled.
__attribute__((weak)) void work_order_streams(void);
__attribute__((weak)) void work_allocate_managed_memory(void);
__attribute__((weak)) void work_touch_managed_memory(void);
// Makes the graph a WHILE node alone, whose body runs WORK_GRAPH_KERNELS kernels in each launch.
void work_make_loop(void);
// A launch that fails, copies of no bytes, and the launch of a graph that has no work.
void work_issue_nothing(void);
// Launches a kernel of about five seconds, for which copies do not wait.
void work_launch_aside(void);
// The next two exist only on a GPU. One is work_launch() in a stream of its own, and the other has the module
// loaded by a question: about the kernel for 0, and else about a variable.
void work_launch_in_new_stream(void);
void work_load_by_asking(int question);
void work_use_device(int device);
void* work_current_context(void);
int work_cuda_is_initialised(void);

#ifdef __cplusplus
}
#endif
