#include "workload/workload.h"

#include <unistd.h>

#include <cstdio>
#include <cstdlib>

#include "replay/machine.hpp"
#include "replay/queries.h"

using namespace replay;

namespace {

thread_local int chosen_device = 0;

// As the CUDA runtime does before each call.
void play_in_context(const char* scene) {
  if (current_context() == nullptr) context_stack().push_back(&machine().devices.at(chosen_device).primary);
  auto lock = lock_machine();
  const bool is_alive = current_context()->is_alive;
  lock.unlock();
  if (!is_alive) play("initialise");
  if (scene != nullptr) play(scene);
}

// The correlation of a call that was not recorded, and of its records.
constexpr uint32_t kWrittenCall = 1;

void play_written_call(CUpti_CallbackDomain domain, CUpti_CallbackId id, const char* name,
                       std::vector<ActivityRecord> records = {}) {
  const Callback enter{Callback::Kind::enter, domain, id, kWrittenCall, name};
  Callback leave = enter;
  leave.kind = Callback::Kind::leave;
  play(Scene{{enter, leave}, std::move(records)});
}

// A handle is the number by which the stream's id lies above that of the recorded launch.
void play_with_handles(CUpti_CallbackId id, const char* name, std::array<uintptr_t, 2> handles,
                       CUresult result = CUDA_SUCCESS) {
  Callback enter{Callback::Kind::enter, CUPTI_CB_DOMAIN_RUNTIME_API, id, kWrittenCall, name};
  enter.arguments = &handles;
  enter.result = result;
  Callback leave = enter;
  leave.kind = Callback::Kind::leave;
  play(Scene{{enter, leave}, {}});
}

void instantiate(Graph& graph) {
  machine().graph = &graph;
  play_written_call(CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_DRIVER_TRACE_CBID_cuGraphInstantiateWithFlags,
                    "cuGraphInstantiateWithFlags");
}

}  // namespace

void work_initialise() { play_in_context(nullptr); }
void work_launch() { play_in_context("launch"); }
void work_wait() { play_in_context("wait"); }
void work_copy_in() { play_in_context("copy_in"); }
void work_copy_out() { play_in_context("copy_out"); }
void work_memset() { play_in_context("memset"); }
void work_allocate() { play_in_context("allocate"); }
void work_free() { play_in_context("free"); }
void work_begin_capture() { play_in_context("begin_capture"); }
void work_launch_graph() { play_in_context("launch_graph"); }
void work_reset_device() { play_in_context("reset_device"); }

void work_end_capture() {
  static Graph captured{WORK_GRAPH_KERNELS, CU_GRAPH_NODE_TYPE_KERNEL};
  machine().graph = &captured;
  play_in_context("end_capture");
  const auto lock = lock_machine();
  if (machine().capture_is_spoilt) {
    std::fputs("the capture was spoilt by a wait\n", stderr);
    std::abort();
  }
}

void work_create_context() {
  initialise_driver();
  auto lock = lock_machine();
  context_stack().push_back(&machine().created_contexts.emplace_back());
  lock.unlock();
  play("create_context");
}

void work_destroy_context() {
  play("destroy_context");
  context_stack().pop_back();
}

void work_use_device(int device) {
  chosen_device = device;
  context_stack().clear();
  work_initialise();
}

void* work_current_context() { return current_context(); }
int work_cuda_is_initialised() { return static_cast<int>(machine().is_initialised); }

// Written from CUPTI's header and not recorded: 512 bytes, by a call whose name tells nothing of peers.
void work_copy_from_peer() {
  work_initialise();
  CUpti_ActivityMemcpyPtoP4 record{};
  record.kind = CUPTI_ACTIVITY_KIND_MEMCPY2;
  record.copyKind = CUPTI_ACTIVITY_MEMCPY_KIND_PTOP;
  record.bytes = 512;
  record.correlationId = kWrittenCall;
  record.srcContextId = record.dstContextId = current_context()->id;
  record.end = 1000;
  const auto* bytes = reinterpret_cast<const uint8_t*>(&record);
  play_written_call(CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_DRIVER_TRACE_CBID_cuMemcpyDtoD_v2, "cuMemcpyDtoD_v2",
                    {{"", {bytes, bytes + sizeof record}}});
}

// Written from CUPTI's header and not recorded: the kernel, and two of 7 blocks that it launches.
void work_launch_nested() {
  work_initialise();
  std::vector<ActivityRecord> records;
  for (const char* name : {"_Z10fma_kernelv", "_Z5childv", "_Z5childv"}) {
    CUpti_ActivityCdpKernel record{};
    record.kind = CUPTI_ACTIVITY_KIND_CDP_KERNEL;
    record.name = name;
    record.correlationId = kWrittenCall;
    record.gridX = records.empty() ? 1 : 7;
    record.gridY = record.gridZ = record.blockX = record.blockY = record.blockZ = 1;
    record.end = 1000;
    const auto* bytes = reinterpret_cast<const uint8_t*>(&record);
    records.push_back({"", {bytes, bytes + sizeof record}});
  }
  play_written_call(CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel, "cuLaunchKernel",
                    records);
}

// Written from CUPTI's header and not recorded.
void work_order_streams() {
  constexpr uintptr_t kEvent = 100;
  work_launch();
  play_with_handles(CUPTI_RUNTIME_TRACE_CBID_cudaEventRecord_v3020, "cudaEventRecord", {kEvent, 0});
  for (const uintptr_t stream : {1, 2})
    play_with_handles(CUPTI_RUNTIME_TRACE_CBID_cudaStreamWaitEvent_v3020, "cudaStreamWaitEvent",
                      {stream, kEvent});
  Scene second = recording().scenes.at("launch");
  ++reinterpret_cast<CUpti_ActivityKernel9*>(second.records.at(0).bytes.data())->streamId;
  play(second);
  wait_for(*current_context());
  for (const CUresult result : {CUDA_ERROR_NOT_READY, CUDA_ERROR_NOT_READY, CUDA_SUCCESS})
    play_with_handles(CUPTI_RUNTIME_TRACE_CBID_cudaEventQuery_v3020, "cudaEventQuery", {kEvent}, result);
  play_with_handles(CUPTI_RUNTIME_TRACE_CBID_cudaStreamQuery_v3020, "cudaStreamQuery", {1});
}

void work_allocate_managed_memory() {
  work_initialise();
  play_written_call(CUPTI_CB_DOMAIN_RUNTIME_API, CUPTI_RUNTIME_TRACE_CBID_cudaMallocManaged_v6000,
                    "cudaMallocManaged");
}

// These three are written from what an H100 did, and not recorded.
void work_make_loop() {
  static Graph loop{1, CU_GRAPH_NODE_TYPE_CONDITIONAL};
  work_initialise();
  instantiate(loop);
}

void work_issue_nothing() {
  work_initialise();
  Scene failed{recording().scenes.at("launch").callbacks, {}};
  for (Callback& call : failed.callbacks) call.result = CUDA_ERROR_INVALID_VALUE;
  play(failed);
  play_written_call(CUPTI_CB_DOMAIN_RUNTIME_API, CUPTI_RUNTIME_TRACE_CBID_cudaMemcpy_v3020, "cudaMemcpy");
  const cuMemcpyHtoD_v2_params no_bytes{};
  Scene copy{recording().scenes.at("copy_in").callbacks, {}};
  for (Callback& call : copy.callbacks) call.arguments = &no_bytes;
  play(copy);
  static Graph empty{1, CU_GRAPH_NODE_TYPE_EMPTY};
  instantiate(empty);
  play(Scene{recording().scenes.at("launch_graph").callbacks, {}});
}

void work_launch_aside() {
  work_initialise();
  machine().launches_aside = true;
  work_launch();
  machine().launches_aside = false;
}

// Written from CUPTI's header and not recorded: three faults, 8 kB to the GPU, a CPU fault, and 4 kB back.
void work_touch_managed_memory() {
  work_initialise();
  for (const auto& [kind, value] :
       {std::pair(CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_GPU_PAGE_FAULT, 3),
        {CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_HTOD, 8192},
        {CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_CPU_PAGE_FAULT_COUNT, 0x401000},
        {CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_DTOH, 4096}}) {
    CUpti_ActivityUnifiedMemoryCounter2 record{};
    record.kind = CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER;
    record.counterKind = kind;
    record.value = value;
    record.end = kind == CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_CPU_PAGE_FAULT_COUNT ? 0 : 1;
    const auto* bytes = reinterpret_cast<const uint8_t*>(&record);
    usleep(100);
    const auto lock = lock_machine();
    queue_record({"", {bytes, bytes + sizeof record}}, *current_context(), 0, false);
  }
}

int replay_counters_are_held() {
  const auto lock = lock_machine();
  return static_cast<int>(machine().devices[0].counters_holder != nullptr);
}

int replay_is_subscribed() {
  const auto lock = lock_machine();
  return static_cast<int>(machine().callback != nullptr);
}
