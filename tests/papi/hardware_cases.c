// Cases that need a real GPU.

#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "papi/harness.h"
#include "workload/known_kernels.h"

CASE(a_count_of_two_to_the_33_is_exact) {
  const int set = make_set(FMA, NULL);
  OK(PAPI_start(set));
  launch_known_kernel(KERNEL_FMA_2_TO_THE_33, 1);
  assert_int_equal(stop_set(set), 1LL << 33);
}

CASE(replay_leaves_the_programs_results_alone) {
  setenv("GPUPROF_REPLAY", "1", 1);
  const int set = make_set(MULTI_PASS, BLOCKS, NULL);
  long long values[2];
  OK(PAPI_start(set));
  for (int i = 0; i < 3; ++i) launch_known_kernel(KERNEL_INCREMENT, 1);
  OK(PAPI_stop(set, values));
  assert_int_equal(increments_so_far(), 3);
  assert_in_range(values[0], 0, 100);
  assert_int_equal(values[1], 3);
}

// One kernel has every thread active, and the other one thread of each warp in nearly all its instructions.
CASE(a_ratio_weighs_unequal_pieces_rightly) {
  const int set =
      make_set("cuda:::warp_efficiency:as=double", "cuda:::thread_instructions", "cuda:::instructions", NULL);
  long long values[3];
  launch_known_kernel(KERNEL_ONE_LANE, 1);
  OK(PAPI_start(set));
  work_launch();
  assert_float_equal(as_double(read_set(set)), 100, 1e-6);
  launch_known_kernel(KERNEL_ONE_LANE, 1000);
  OK(PAPI_stop(set, values));
  assert_float_equal(as_double(values[0]), 100.0 * (double)values[1] / (double)values[2] / 32, 1e-4);
  assert_true(as_double(values[0]) < 50);
}

CASE(kernels_that_wait_for_each_other_are_sampled_and_counted) {
  const int sets[] = {make_set(BLOCKS ":mode=sampled", "cuda:::kernel_launches", NULL),
                      make_set(BLOCKS, "cuda:::kernel_launches", NULL)};
  assert_true(run_kernels_that_meet(2));
  for (int i = 0; i < 2; ++i) {
    long long values[2];
    OK(PAPI_start(sets[i]));
    assert_true(run_kernels_that_meet(2));
    OK(PAPI_stop(sets[i], values));
    assert_int_equal(values[0], 2);
    assert_int_equal(values[1], 2);
  }
}

static void patch_kernels_that_meet(void) {
  const int set = make_set(FMA, NULL);
  OK(PAPI_start(set));
  run_kernels_that_meet(6);
  stop_set(set);
}

CASE(kernels_that_sass_events_hold_apart_are_noticed) {
  const char* said = standard_error_of(patch_kernels_that_meet);
  assert_non_null(strstr(said, "meet("));
  assert_non_null(strstr(said, ":mode=probed"));
}

CASE(kernels_of_streams_and_graphs_are_timed_without_added_instructions) {
  warm_up();
  work_begin_capture();
  work_end_capture();
  const int exact = make_set(INSTRUCTIONS, NULL);
  OK(PAPI_start(exact));
  work_launch();
  const long long of_one = stop_set(exact);
  const int set =
      make_set(INSTRUCTIONS ":mode=sampled", "cuda:::kernel_launches", "cuda:::kernel_time_ns", NULL);
  long long values[3];
  OK(PAPI_start(set));
  for (int i = 0; i < 20; ++i) {
    work_launch();
    work_launch_in_new_stream();
    work_launch_graph();
  }
  work_wait();
  OK(PAPI_stop(set, values));
  const long long kernels = 20LL * (2 + WORK_GRAPH_KERNELS);
  assert_int_equal(values[0], kernels * of_one);
  assert_int_equal(values[1], kernels);
  assert_in_range(values[2], kernels * 1000, kernels * 200000);
}

CASE(a_module_that_a_question_loads_adds_nothing_to_the_counts) {
  const int set = make_set(WARPS, NULL);
  for (int question = 0; question < 2; ++question) {
    OK(PAPI_start(set));
    work_load_by_asking(question);
    work_launch();
    assert_int_equal(stop_set(set), WORK_WARPS);
    work_reset_device();
  }
}

static void load_in_a_capture(void) {
  const int set = make_set(WARPS, NULL);
  long long value = 0;
  OK(PAPI_start(set));
  work_begin_capture();
  work_end_capture();
  assert_int_equal(PAPI_read(set, &value), PAPI_ENOSUPP);
  OK(PAPI_reset(set));
  work_launch_graph();
  assert_int_equal(stop_set(set), WORK_GRAPH_KERNELS * WORK_WARPS);
}

CASE(a_module_that_is_loaded_in_a_capture_fails_the_count) {
  assert_non_null(strstr(standard_error_of(load_in_a_capture), "before the interval"));
}

static void tell(int descriptor) { assert_int_equal(write(descriptor, "!", 1), 1); }

static void await(int descriptor) {
  char byte = 0;
  assert_int_equal(read(descriptor, &byte, 1), 1);
}

CASE(another_process_conflicts_and_gives_the_counters_back_within_a_second) {
  int to_parent[2];
  int to_child[2];
  assert_int_equal(pipe(to_parent) | pipe(to_child), 0);
  const pid_t child = fork();
  close(child == 0 ? to_child[1] : to_parent[1]);
  work_initialise();
  const int set = make_set(FMA, NULL);
  if (child == 0) {
    OK(PAPI_start(set));
    tell(to_parent[1]);
    await(to_child[0]);
    stop_set(set);
    tell(to_parent[1]);
    await(to_child[0]);
    _exit(0);
  }
  await(to_parent[0]);
  assert_int_equal(PAPI_start(set), PAPI_ECNFLCT);
  tell(to_child[1]);
  await(to_parent[0]);
  usleep(1000000);
  OK(PAPI_start(set));
  work_launch();
  assert_int_equal(stop_set(set), WORK_FMAS);
  tell(to_child[1]);
  waitpid(child, NULL, 0);
}

struct known_answer {
  const char* event;
  enum known_kernel kernel;
  // For an additive event, what one more repetition adds; for a percentage, the value.
  double expected;
  double tolerance;
};

static double count(const char* event, enum known_kernel kernel, int repetitions) {
  const int set = make_set(event, NULL);
  launch_known_kernel(kernel, repetitions);
  OK(PAPI_start(set));
  launch_known_kernel(kernel, repetitions);
  return as_double(stop_set(set));
}

static void expect_answers(const struct known_answer* answers, size_t size, bool is_additive) {
  int wrong = 0;
  for (const struct known_answer* answer = answers; answer != answers + size; ++answer) {
    double value = count(answer->event, answer->kernel, 2 * KNOWN_UNROLL);
    // The difference leaves out what a kernel does once, such as loading constants.
    if (is_additive) value = (value - count(answer->event, answer->kernel, KNOWN_UNROLL)) / KNOWN_UNROLL;
    const bool is_right =
        value >= answer->expected - answer->tolerance && value <= answer->expected + answer->tolerance;
    if (!is_right || answer->tolerance > 0)
      print_message("%s%s: %.2f, expected %.2f\n", is_right ? "" : "WRONG ", answer->event, value,
                    answer->expected);
    wrong += !is_right;
  }
  assert_int_equal(wrong, 0);
}

#define EVENT(name) "cuda:::" #name ":as=double"

enum { THREADS = KNOWN_THREADS, KNOWN_WARPS = KNOWN_THREADS / 32 };

CASE(short_names_of_arithmetic_have_known_answers) {
  // Some tensor events need two passes.
  setenv("GPUPROF_REPLAY", "1", 1);
  // Each repetition has a fused multiply-add, an add and a multiply; or a matrix product of m by n by k.
  const struct known_answer answers[] = {
      {EVENT(flops_fp32), KERNEL_FP32, 4.0 * THREADS, 0},
      {EVENT(flops_fp64), KERNEL_FP64, 4.0 * THREADS, 0},
      {EVENT(flops_fp16), KERNEL_FP16, 4.0 * THREADS, 0},
      {EVENT(flops_fp32), KERNEL_FP64, 0, 0},
      {EVENT(flops_fp64), KERNEL_FP32, 0, 0},
      {EVENT(flops_fp32), KERNEL_FP16, 0, 0},
      {EVENT(flops_fp16), KERNEL_BF16, 4.0 * THREADS, 0},
      {EVENT(fma_fp32), KERNEL_FP32, THREADS, 0},
      {EVENT(fma_fp64), KERNEL_FP64, THREADS, 0},
      {EVENT(integer_ops), KERNEL_INTEGER, THREADS, 0},
      {EVENT(instructions), KERNEL_FP32, 3.0 * KNOWN_WARPS, 0},
      {EVENT(thread_instructions), KERNEL_FP32, 3.0 * THREADS, 0},
      {EVENT(tensor_instructions), KERNEL_TENSOR_FP16, KNOWN_WARPS, 0},
      {EVENT(tensor_ops_fp16), KERNEL_TENSOR_FP16, 2.0 * 16 * 8 * 16 * KNOWN_WARPS, 0},
      {EVENT(tensor_ops_bf16), KERNEL_TENSOR_BF16, 2.0 * 16 * 8 * 16 * KNOWN_WARPS, 0},
      {EVENT(tensor_ops_fp16), KERNEL_TENSOR_BF16, 0, 0},
      {EVENT(tensor_ops_tf32), KERNEL_TENSOR_TF32, 2.0 * 16 * 8 * 8 * KNOWN_WARPS, 0},
      {EVENT(tensor_ops_fp64), KERNEL_TENSOR_FP64, 2.0 * 8 * 8 * 4 * KNOWN_WARPS, 0},
      {EVENT(tensor_ops_int8), KERNEL_TENSOR_INT8, 2.0 * 16 * 8 * 32 * KNOWN_WARPS, 0},
  };
  expect_answers(answers, sizeof answers / sizeof *answers, true);
}

CASE(short_names_of_memory_have_known_answers) {
  // Each repetition copies a piece, or has each warp read 32 words of one bank.
  const double piece = KNOWN_PIECE_BYTES;
  const struct known_answer answers[] = {
      {EVENT(dram_read_bytes), KERNEL_COPY, piece, 0.03 * piece},
      {EVENT(dram_write_bytes), KERNEL_COPY, piece, 0.03 * piece},
      {EVENT(dram_bytes), KERNEL_COPY, 2 * piece, 0.06 * piece},
      {EVENT(l2_read_bytes), KERNEL_COPY, piece, 0.01 * piece},
      {EVENT(l2_write_bytes), KERNEL_COPY, piece, 0.01 * piece},
      {EVENT(l2_bytes), KERNEL_COPY, 2 * piece, 0.02 * piece},
      {EVENT(global_load_bytes), KERNEL_COPY, piece, 0},
      {EVENT(global_store_bytes), KERNEL_COPY, piece, 0},
      {EVENT(blocks_launched), KERNEL_COPY, piece / 16 / 256, 0},
      {EVENT(warps_launched), KERNEL_COPY, piece / 16 / 32, 0},
      {EVENT(bank_conflicts), KERNEL_ONE_BANK, 31.0 * KNOWN_WARPS, 0.31 * KNOWN_WARPS},
  };
  expect_answers(answers, sizeof answers / sizeof *answers, true);
}

CASE(short_names_of_shares_have_known_answers) {
  const struct known_answer answers[] = {
      {EVENT(l1_hit_rate), KERNEL_READ_FOUR_TIMES, 75, 1},
      {EVENT(l2_hit_rate), KERNEL_READ_FROM_L2, 100, 5},
      {EVENT(occupancy), KERNEL_QUARTER_OCCUPANCY, 25, 1},
      {EVENT(warp_efficiency), KERNEL_FP32, 100, 0},
      {EVENT(branch_efficiency), KERNEL_UNIFORM_LOOP, 100, 0},
      {EVENT(branch_efficiency), KERNEL_DIVERGENT_BRANCH, 0, 0},
  };
  expect_answers(answers, sizeof answers / sizeof *answers, false);
}
