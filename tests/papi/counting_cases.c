// What a program counts. These run on a GPU and on its recording.

#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "papi/harness.h"

static void expect_one_kernel(int set) {
  void* before = work_current_context();
  OK(PAPI_start(set));
  assert_ptr_equal(work_current_context(), before);
  work_launch();
  before = work_current_context();
  assert_int_equal(stop_set(set), WORK_FMAS);
  assert_ptr_equal(work_current_context(), before);
}

CASE(context_made_before_papi) {
  work_initialise();
  expect_one_kernel(make_set(FMA, NULL));
}

CASE(context_made_after_the_add) {
  const int set = make_set(FMA, NULL);
  assert_null(work_current_context());
  work_initialise();
  expect_one_kernel(set);
}

CASE(context_made_by_the_first_launch) { expect_one_kernel(make_set(FMA, NULL)); }

CASE(context_made_by_the_driver) {
  const int set = make_set(FMA, NULL);
  work_create_context();
  expect_one_kernel(set);
  work_destroy_context();
  expect_one_kernel(set);
}

CASE(context_made_by_the_driver_after_the_start) {
  const int set = make_set(FMA, "cuda:::kernel_launches", NULL);
  OK(PAPI_start(set));
  work_create_context();
  work_launch();
  long long values[2];
  OK(PAPI_stop(set, values));
  assert_int_equal(values[0], WORK_FMAS);
  assert_int_equal(values[1], 1);
}

CASE(device_reset_inside_and_between_intervals) {
  const int set = make_set(FMA, "cuda:::kernel_launches", NULL);
  OK(PAPI_start(set));
  work_launch();
  work_reset_device();
  work_launch();
  long long values[2];
  OK(PAPI_stop(set, values));
  assert_int_equal(values[0], 2LL * WORK_FMAS);
  assert_int_equal(values[1], 2);
  work_reset_device();
  expect_one_kernel(set);
}

static void expect_intervals(const char* event, long long n) {
  const int set = make_set(event, NULL);
  work_launch();
  OK(PAPI_start(set));
  assert_int_equal(read_set(set), 0);
  work_launch();
  assert_int_equal(read_set(set), n);
  assert_int_equal(read_set(set), n);
  work_launch();
  OK(PAPI_reset(set));
  assert_int_equal(read_set(set), 0);
  work_launch();
  long long sum = 5;
  OK(PAPI_accum(set, &sum));
  assert_int_equal(sum, n + 5);
  assert_int_equal(stop_set(set), 0);
}

CASE(queued_work_belongs_to_the_interval_of_its_launch) {
  expect_intervals(FMA, WORK_FMAS);
  expect_intervals(WARPS, WORK_WARPS);
  expect_intervals("cuda:::kernel_launches", 1);
}

CASE(work_between_intervals_is_not_counted) {
  const int set = make_set(FMA, NULL);
  for (int kernels = 0; kernels < 4; ++kernels) {
    work_launch();
    OK(PAPI_start(set));
    for (int resets = 0; resets < 2 * kernels; ++resets) {
      work_launch();
      OK(PAPI_reset(set));
    }
    for (int i = 0; i < kernels; ++i) work_launch();
    assert_int_equal(stop_set(set), 1LL * kernels * WORK_FMAS);
  }
}

// Every thread of the kernel is active, so the ratio is 32 however the interval is cut.
CASE(a_ratio_and_a_maximum_are_those_of_the_whole_interval) {
  warm_up();
  const int set = make_set("cuda:::smsp__thread_inst_executed_per_inst_executed.ratio:as=double",
                           "cuda:::sm__ctas_launched:stat=max", "cuda:::sm__ctas_launched:stat=avg:as=double",
                           BLOCKS, NULL);
  long long one[4];
  long long three[4];
  OK(PAPI_start(set));
  work_launch();
  OK(PAPI_read(set, one));
  work_launch();
  read_set(set);
  work_launch();
  read_set(set);
  OK(PAPI_stop(set, three));
  assert_float_equal(as_double(three[0]), 32, 1e-6);
  assert_int_equal(three[3], 3 * WORK_BLOCKS);
  assert_float_equal(as_double(three[2]), 3 * as_double(one[2]), 1e-6);
  assert_in_range(three[1], (long long)as_double(three[2]), 4 * one[1]);
}

CASE(values_are_rounded_or_given_as_doubles) {
  warm_up();
  const int set = make_set("cuda:::sm__ctas_launched.avg", "cuda:::sm__ctas_launched.avg:as=double", NULL);
  long long values[2];
  OK(PAPI_start(set));
  work_launch();
  OK(PAPI_stop(set, values));
  const double multiprocessors = WORK_BLOCKS / as_double(values[1]);
  assert_float_equal(multiprocessors, (int)(multiprocessors + 0.5), 1e-6);
  assert_int_equal(values[0], (long long)(as_double(values[1]) + 0.5));
}

CASE(events_that_do_not_fit_leave_a_set_that_works) {
  const int set = make_set(FMA, NULL);
  assert_int_equal(PAPI_add_named_event(set, MULTI_PASS), PAPI_EMULPASS);
  assert_int_equal(PAPI_add_named_event(set, WARPS), PAPI_EMULPASS);
  assert_int_equal(PAPI_add_named_event(set, WARPS ":mode=sampled"), PAPI_EMULPASS);
  assert_int_equal(PAPI_num_events(set), 1);
  expect_one_kernel(set);
}

CASE(replay_counts_events_of_several_passes) {
  enum { KERNELS = 70 };
  setenv("GPUPROF_REPLAY", "1", 1);
  const int set = make_set(FMA, WARPS, "cuda:::kernel_launches", NULL);
  long long values[3];
  work_launch();
  OK(PAPI_start(set));
  assert_int_equal(read_set(set), 0);
  work_launch();
  OK(PAPI_reset(set));
  for (int i = 0; i < KERNELS; ++i) work_launch();
  OK(PAPI_stop(set, values));
  assert_int_equal(values[0], 1LL * KERNELS * WORK_FMAS);
  assert_int_equal(values[1], KERNELS * WORK_WARPS);
  assert_int_equal(values[2], KERNELS);
  work_launch();
  expect_one_kernel(set);
}

CASE(events_can_be_removed_and_added) {
  warm_up();
  const int set = make_set(BLOCKS, WARPS, NULL);
  OK(PAPI_remove_named_event(set, BLOCKS));
  OK(PAPI_start(set));
  work_launch();
  assert_int_equal(stop_set(set), WORK_WARPS);
  OK(PAPI_add_named_event(set, "cuda:::kernel_launches"));
  OK(PAPI_add_named_event(set, BLOCKS));
  OK(PAPI_remove_named_event(set, WARPS));
  long long values[2];
  OK(PAPI_start(set));
  work_launch();
  OK(PAPI_stop(set, values));
  assert_int_equal(values[0], 1);
  assert_int_equal(values[1], WORK_BLOCKS);
  OK(PAPI_cleanup_eventset(set));
  OK(PAPI_add_named_event(set, FMA));
  expect_one_kernel(set);
}

CASE(kernels_and_copies_share_a_set_with_counters_and_sensors) {
  const int set =
      make_set("cuda:::flops_fp32", "cuda:::kernel_launches", "cuda:::kernel_time_ns",
               "cuda:::bytes_host_to_device", "cuda:::bytes_device_to_host", "cuda:::bytes_device_to_device",
               "cuda:::power", "cuda:::temperature", "cuda:::energy", NULL);
  long long values[MAX_VALUES];
  work_copy_in();
  const double start = seconds_now();
  OK(PAPI_start(set));
  work_copy_in();
  work_copy_in();
  work_launch();
  work_memset();
  work_copy_out();
  usleep(400000);
  OK(PAPI_stop(set, values));
  const double seconds = seconds_now() - start;
  assert_int_equal(values[0], 2LL * WORK_FMAS);
  assert_int_equal(values[1], 1);
  assert_in_range(values[2], 500, seconds * 1e9);
  assert_int_equal(values[3], 2 * WORK_COPY_BYTES);
  assert_int_equal(values[4], WORK_COPY_BYTES);
  assert_int_equal(values[5], 0);
  assert_in_range(values[6], 5000, 1500000);
  assert_in_range(values[7], 10, 110);
  assert_in_range(values[8], 0.1 * (double)values[6], 3 * (seconds + 0.2) * (double)values[6]);
}

CASE(a_graph_is_captured_and_counted) {
  warm_up();
  const int set = make_set(WARPS, "cuda:::kernel_launches", NULL);
  long long values[2];
  OK(PAPI_start(set));
  work_begin_capture();
  assert_int_equal(PAPI_read(set, values), PAPI_ECNFLCT);
  work_end_capture();
  for (int i = 0; i < 5; ++i) work_launch_graph();
  OK(PAPI_stop(set, values));
  assert_int_equal(values[0], 5 * WORK_GRAPH_KERNELS * WORK_WARPS);
  assert_int_equal(values[1], 5 * WORK_GRAPH_KERNELS);
}

static void count_a_graph_in_vain(const char* event) {
  const int set = make_set(FMA, event, NULL);
  long long values[2];
  work_begin_capture();
  work_end_capture();
  OK(PAPI_start(set));
  work_launch_graph();
  assert_int_equal(PAPI_read(set, values), PAPI_ENOSUPP);
  assert_int_equal(PAPI_stop(set, values), PAPI_ENOSUPP);
  OK(PAPI_reset(set));
  work_launch();
  assert_int_equal(stop_set(set), WORK_FMAS);
}

static void patch_a_graph(void) { count_a_graph_in_vain(NULL); }
static void replay_a_graph(void) { count_a_graph_in_vain(WARPS); }

CASE(sass_events_fail_for_a_graph_with_the_remedy) {
  assert_non_null(strstr(standard_error_of(patch_a_graph), ":mode=probed"));
}

CASE(replayed_events_fail_for_a_graph_with_the_remedy) {
  setenv("GPUPROF_REPLAY", "1", 1);
  assert_non_null(strstr(standard_error_of(replay_a_graph), ":mode=probed"));
}

CASE(the_drivers_kernel_at_a_modules_first_launch_is_not_counted) {
  setenv("REPLAY_LAZY_LOADING", "1", 1);
  const int set = make_set(WARPS, NULL);
  for (int round = 0; round < 2; ++round) {
    OK(PAPI_start(set));
    work_launch();
    work_launch();
    assert_int_equal(stop_set(set), 2 * WORK_WARPS);
    work_reset_device();
  }
}

// The sampled set has the events of the records that would add instructions.
CASE(timing_kernels_adds_nothing_to_sampled_counts) {
  setenv("REPLAY_TIMING_IS_SAMPLED", "1", 1);
  long long exact[2];
  long long sampled[2];
  const int sets[] = {make_set(INSTRUCTIONS, "cuda:::kernel_launches", NULL),
                      make_set(INSTRUCTIONS ":mode=sampled", "cuda:::kernel_launches", NULL)};
  warm_up();
  for (int i = 0; i < 2; ++i) {
    OK(PAPI_start(sets[i]));
    warm_up();
    OK(PAPI_stop(sets[i], i == 0 ? exact : sampled));
  }
  assert_true(exact[0] > 100 * WORK_WARPS);
  assert_int_equal(sampled[0], exact[0]);
  assert_int_equal(sampled[1], 1);
}

CASE(giving_the_counters_back_does_not_break_a_capture) {
  const int set = make_set(FMA, NULL);
  expect_one_kernel(set);
  work_begin_capture();
  usleep(1200000);
  work_end_capture();
  usleep(300000);
  expect_one_kernel(set);
}

CASE(sampling_counts_the_whole_gpu) {
  warm_up();
  const int set = make_set("cuda:::sm__ctas_launched:mode=sampled", NULL);
  for (int round = 0; round < 2; ++round) {
    OK(PAPI_start(set));
    assert_int_equal(read_set(set), 0);
    for (int i = 1; i <= 20; ++i) {
      work_launch();
      work_wait();
      if (i % 2 == 0) assert_int_equal(read_set(set), i * WORK_BLOCKS);
      if (i % 5 == 0) usleep(70000);
    }
    OK(PAPI_reset(set));
    work_launch();
    work_wait();
    assert_int_equal(stop_set(set), WORK_BLOCKS);
    expect_one_kernel(make_set(FMA, NULL));
  }
}

CASE(count_shut_down_launch_and_count_again) {
  expect_one_kernel(make_set(FMA, NULL));
  PAPI_shutdown();
  work_launch();
  work_wait();
  const int set = make_set(FMA, NULL);
  expect_one_kernel(set);
  // The exit status must be 0 even so.
  OK(PAPI_start(set));
  work_launch();
}

CASE(uncore_events_are_known_again_after_each_shutdown) {
  make_set(NULL);
  const int uncore = PAPI_get_component_index("perf_event_uncore");
  int code = PAPI_NATIVE_MASK;
  if (uncore < 0 || PAPI_enum_cmp_event(&code, PAPI_ENUM_FIRST, uncore) != PAPI_OK) skip();
  char name[PAPI_MAX_STR_LEN];
  OK(PAPI_event_code_to_name(code, name));
  for (int round = 0; round < 3; ++round) {
    PAPI_shutdown();
    make_set(NULL);
    // Where the kernel lacks the unit, as in a virtual machine, PAPI knows a name only once it has listed it.
    code = PAPI_NATIVE_MASK;
    OK(PAPI_enum_cmp_event(&code, PAPI_ENUM_FIRST, uncore));
    OK(PAPI_event_name_to_code(name, &code));
    assert_int_equal(PAPI_get_event_component(code), uncore);
  }
}

CASE(cpu_events_leave_cuda_alone_and_a_child_can_count) {
  const int set = make_set(NULL);
  // On the heap, where no "cuda:::" lies before them.
  assert_int_not_equal(PAPI_add_named_event(set, strdup("dram__bytes_read.sum")), PAPI_OK);
  assert_int_not_equal(PAPI_add_named_event(set, strdup("kernel_launches")), PAPI_OK);
  PAPI_add_named_event(set, "perf::PAGE-FAULTS");
  assert_false(work_cuda_is_initialised());
  const pid_t child = fork();
  if (child == 0) {
    PAPI_shutdown();
    const int own = make_set(FMA, NULL);
    OK(PAPI_start(own));
    work_launch();
    _exit(stop_set(own) == WORK_FMAS ? 42 : 1);
  }
  int status = 0;
  waitpid(child, &status, 0);
  assert_int_equal(WEXITSTATUS(status), 42);
}
