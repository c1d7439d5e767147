#include "cuda/workbench.hpp"

#include <sys/sysinfo.h>

#include <thread>

#include "cuda/probe_api.hpp"

namespace gpuprof::cuda {
namespace {

// A block of gpuprof_match takes one Chunk, by 16 bytes where both its addresses allow that. gpuprof_pause
// keeps the stream busy for 40 us, so that the host's time to launch the next kernel is not counted as that
// kernel's.
constexpr const char* kWorkbenchKernels = R"(.version 7.0
.target sm_70
.address_size 64
.visible .entry gpuprof_match(.param .u64 table, .param .u32 how, .param .u32 pass)
{
	.reg .pred %p, %differs, %found, %writes;
	.reg .b32 %how, %pass, %block, %thread, %step, %bytes, %wide, %i, %a, %b;
	.reg .b64 %chunk, %live, %saved, %to, %from, %x, %y, %t0, %t1, %f0, %f1;
	ld.param.u64 %chunk, [table];
	ld.param.u32 %how, [how];
	ld.param.u32 %pass, [pass];
	mov.u32 %block, %ctaid.x;
	mov.u32 %thread, %tid.x;
	mov.u32 %step, %ntid.x;
	mad.wide.u32 %chunk, %block, 24, %chunk;
	ld.global.u64 %live, [%chunk];
	ld.global.u64 %saved, [%chunk+8];
	ld.global.u32 %bytes, [%chunk+16];
	setp.eq.u32 %p, %how, 2;
	selp.b64 %to, %saved, %live, %p;
	selp.b64 %from, %live, %saved, %p;
	setp.ne.u32 %writes, %how, 0;
	mov.pred %found, 0;
	or.b64 %x, %live, %saved;
	and.b64 %x, %x, 15;
	setp.eq.u64 %p, %x, 0;
	and.b32 %wide, %bytes, 0xfffffff0;
	selp.b32 %wide, %wide, 0, %p;
	shl.b32 %i, %thread, 4;
$wide:
	setp.ge.u32 %p, %i, %wide;
	@%p bra $rest;
	mad.wide.u32 %x, %i, 1, %to;
	mad.wide.u32 %y, %i, 1, %from;
	ld.global.v2.u64 {%t0, %t1}, [%x];
	ld.global.v2.u64 {%f0, %f1}, [%y];
	setp.ne.u64 %differs, %t0, %f0;
	setp.ne.or.u64 %differs, %t1, %f1, %differs;
	or.pred %found, %found, %differs;
	and.pred %p, %differs, %writes;
	@%p st.global.v2.u64 [%x], {%f0, %f1};
	mad.lo.u32 %i, %step, 16, %i;
	bra $wide;
$rest:
	add.u32 %i, %wide, %thread;
$narrow:
	setp.ge.u32 %p, %i, %bytes;
	@%p bra $done;
	mad.wide.u32 %x, %i, 1, %to;
	mad.wide.u32 %y, %i, 1, %from;
	ld.global.u8 %a, [%x];
	ld.global.u8 %b, [%y];
	setp.ne.u32 %differs, %a, %b;
	or.pred %found, %found, %differs;
	and.pred %p, %differs, %writes;
	@%p st.global.u8 [%x], %b;
	add.u32 %i, %i, %step;
	bra $narrow;
$done:
	@%found st.global.u32 [%chunk+20], %pass;
	ret;
}
.visible .entry gpuprof_pause()
{
	.reg .pred %p;
	.reg .b64 %start, %now;
	mov.u64 %start, %globaltimer;
$again:
	mov.u64 %now, %globaltimer;
	sub.u64 %now, %now, %start;
	setp.lt.u64 %p, %now, 40000;
	@%p bra $again;
	ret;
}
)";
static_assert(sizeof(Chunk) == 24);

struct WorkbenchApi {
  Library library;
  GPUPROF_FUNCTION(cuEventElapsedTime);
  GPUPROF_FUNCTION(cuLaunchKernel);
  GPUPROF_FUNCTION(cuMemFree);
  GPUPROF_FUNCTION(cuMemFreeHost);
  GPUPROF_FUNCTION(cuStreamDestroy);
  GPUPROF_FUNCTION(cuStreamQuery);
};

const WorkbenchApi& workbench_api() {
  static const auto* api = new WorkbenchApi{driver().library};
  return *api;
}

void queue(void* function, const LaunchConfiguration& launch, void* stream, void** arguments) {
  GPUPROF_CALL(workbench_api(), cuLaunchKernel, static_cast<CUfunction>(function), launch.grid.x,
               launch.grid.y, launch.grid.z, launch.block.x, launch.block.y, launch.block.z,
               launch.shared_bytes, static_cast<CUstream>(stream), arguments, nullptr);
}

}  // namespace

Scratch::Scratch(uint64_t bytes, bool may_be_on_host) {
  CUdeviceptr address = 0;
  const CUresult result = probe_api().cuMemAlloc(&address, std::max<uint64_t>(bytes, 1));
  struct sysinfo host {};
  if (result == CUDA_ERROR_OUT_OF_MEMORY && may_be_on_host && sysinfo(&host) == 0 &&
      bytes < host.freeram * host.mem_unit / 2) {
    GPUPROF_CALL(probe_api(), cuMemHostAlloc, &on_host_, bytes, CU_MEMHOSTALLOC_DEVICEMAP);
    GPUPROF_CALL(probe_api(), cuMemHostGetDevicePointer, &address, on_host_, 0);
  } else if (result == CUDA_ERROR_OUT_OF_MEMORY) {
    throw Error(Fault::other, "there is no room for a copy of the program's memory");
  } else {
    check(result, "cuMemAlloc");
  }
  address_ = address;
}

// These calls and the workbench's fail only if the context is lost, with all that it had.
Scratch::~Scratch() {
  static_cast<void>(on_host_ != nullptr ? workbench_api().cuMemFreeHost(on_host_)
                                        : workbench_api().cuMemFree(address_));
}

Workbench::Workbench(OnLoss on_loss)
    : on_loss_(std::move(on_loss)),
      module_(kWorkbenchKernels),
      matching_kernel_(function_in(module_.handle(), "gpuprof_match")),
      pausing_kernel_(function_in(module_.handle(), "gpuprof_pause")) {
  GPUPROF_CALL(probe_api(), cuStreamCreateWithPriority, reinterpret_cast<CUstream*>(&stream_),
               CU_STREAM_NON_BLOCKING, 0);
  for (void*& event : events_)
    GPUPROF_CALL(probe_api(), cuEventCreate, reinterpret_cast<CUevent*>(&event), CU_EVENT_DEFAULT);
}

Workbench::~Workbench() {
  for (void* event : events_) static_cast<void>(probe_api().cuEventDestroy(static_cast<CUevent>(event)));
  static_cast<void>(workbench_api().cuStreamDestroy(static_cast<CUstream>(stream_)));
}

Workbench::ChunkTable Workbench::table_of(std::vector<Chunk> chunks) {
  const size_t bytes = chunks.size() * sizeof(Chunk);
  ChunkTable table{std::move(chunks), std::make_unique<Scratch>(bytes, true)};
  if (bytes > 0)
    copy_in_stream(table.on_gpu->address(), {reinterpret_cast<uintptr_t>(table.chunks.data()), bytes},
                   stream_);
  wait();
  return table;
}

void Workbench::match(const ChunkTable& table, Match how) {
  constexpr uint32_t kThreads = 512;
  uint64_t address = table.on_gpu->address();
  std::array<void*, 3> arguments = {&address, &how, &++passes_};
  if (!table.chunks.empty())
    queue(matching_kernel_, {{static_cast<uint32_t>(table.chunks.size()), 1, 1}, {kThreads, 1, 1}}, stream_,
          arguments.data());
}

void Workbench::launch(void* function, const LaunchConfiguration& launch, void** arguments) {
  queue(pausing_kernel_, {{1, 1, 1}, {1, 1, 1}}, stream_, nullptr);
  GPUPROF_CALL(probe_api(), cuEventRecord, static_cast<CUevent>(events_[0]), static_cast<CUstream>(stream_));
  queue(function, launch, stream_, arguments);
  GPUPROF_CALL(probe_api(), cuEventRecord, static_cast<CUevent>(events_[1]), static_cast<CUstream>(stream_));
}

std::vector<size_t> Workbench::differences(const ChunkTable& table) {
  match(table, Match::compare);
  const std::vector<std::byte> bytes = read({table.on_gpu->address(), table.chunks.size() * sizeof(Chunk)});
  const std::span chunks(reinterpret_cast<const Chunk*>(bytes.data()), table.chunks.size());
  std::vector<size_t> indexes;
  for (size_t i = 0; i < chunks.size(); ++i) {
    if (chunks[i].pass == passes_) indexes.push_back(i);
  }
  return indexes;
}

std::vector<std::byte> Workbench::read(GpuRange range) {
  std::vector<std::byte> bytes(range.bytes);
  wait();
  if (range.bytes > 0) copy_in_stream(reinterpret_cast<uintptr_t>(bytes.data()), range, stream_);
  wait();
  return bytes;
}

void Workbench::wait(std::chrono::duration<double> limit) {
  const auto start = std::chrono::steady_clock::now();
  CUresult state = CUDA_SUCCESS;
  while ((state = workbench_api().cuStreamQuery(static_cast<CUstream>(stream_))) == CUDA_ERROR_NOT_READY) {
    if (std::chrono::steady_clock::now() - start > limit) on_loss_("it did not end in time", true);
    std::this_thread::yield();
  }
  try {
    check(state, "it");
  } catch (const Error& error) {
    on_loss_(error.what(), false);
  }
}

double Workbench::seconds() const {
  float milliseconds = 0;
  GPUPROF_CALL(workbench_api(), cuEventElapsedTime, &milliseconds, static_cast<CUevent>(events_[0]),
               static_cast<CUevent>(events_[1]));
  return milliseconds / 1e3;
}

}  // namespace gpuprof::cuda
