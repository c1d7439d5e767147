// Cases of one process. bench/what_if.py says which change each is to have.
#include <thread>

#include "work.cuh"

namespace {

constexpr int kStreams = 3;
constexpr int kBytes = 16 << 20;

cudaStream_t streams[kStreams];
cudaEvent_t forked, joined;
char* pinned;
char* pageable;
char* on_gpu;

void fork_and_join(int factor) {
  check(cudaEventRecord(forked, streams[0]));
  check(cudaStreamWaitEvent(streams[1], forked));
  solve<<<1, 32, 0, streams[1]>>>(changed(3000, factor));
  filter<<<1, 32, 0, streams[0]>>>(1800);
  check(cudaEventRecord(joined, streams[1]));
  check(cudaStreamWaitEvent(streams[0], joined));
  filter<<<1, 32, 0, streams[0]>>>(500);
}

void host_and_gpu() {
  run_case("in_turn", 40, [] {
    prepare(1000);
    solve<<<1, 32>>>(changed(3000, 2));
    check(cudaDeviceSynchronize());
  });
  run_case("hidden_host_work", 40, [] {
    solve<<<1, 32>>>(4000);
    prepare(changed(1500, 2));
    check(cudaDeviceSynchronize());
    prepare(changed(1000, 2));
  });
  run_case("moves_to_host", 40, [] {
    solve<<<1, 32>>>(changed(4000, 4));
    prepare(2500);
    check(cudaDeviceSynchronize());
  });
  run_case("polling", 40, [] {
    solve<<<1, 32, 0, streams[0]>>>(changed(3000, 3));
    while (cudaStreamQuery(streams[0]) == cudaErrorNotReady) {
    }
    analyse(1000);
  });
  run_case("implicit_waits", 30, [] {
    void* scratch = nullptr;
    check(cudaMalloc(&scratch, 256));
    solve<<<1, 32>>>(changed(2000, 2));
    check(cudaMemcpy(pageable, on_gpu, 8, cudaMemcpyDeviceToHost));
    analyse(500);
    solve<<<1, 32>>>(changed(2000, 2));
    check(cudaFree(scratch));
  });
  run_case("full_queue", 3000, [] { solve<<<1, 32>>>(changed(60, 2)); });
  run_case("second_thread", 30, [] {
    std::thread worker([] {
      solve<<<1, 32, 0, streams[1]>>>(changed(4000, 2));
      check(cudaStreamSynchronize(streams[1]));
    });
    prepare(1000);
    worker.join();
    analyse(1000);
  });
}

void several_streams() {
  run_case("moves_to_stream", 40, [] {
    fork_and_join(3);
    check(cudaStreamSynchronize(streams[0]));
  });
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t instance = nullptr;
  check(cudaStreamBeginCapture(streams[0], cudaStreamCaptureModeGlobal));
  fork_and_join(3);
  check(cudaStreamEndCapture(streams[0], &graph));
  check(cudaGraphInstantiate(&instance, graph));
  run_case("graph", 40, [&] { check(cudaGraphLaunch(instance, streams[0])); });
  run_case("pipeline", 20, [] {
    for (int chunk = 0; chunk < 4 * kStreams; ++chunk) {
      const int lane = chunk % kStreams;
      check(cudaMemcpyAsync(on_gpu + lane * kBytes, pinned + lane * kBytes, kBytes, cudaMemcpyHostToDevice,
                            streams[lane]));
      solve<<<1, 32, 0, streams[lane]>>>(changed(2000, 8));
    }
    check(cudaDeviceSynchronize());
  });
  run_case("smaller_copies", 40, [] {
    check(cudaMemcpy(on_gpu, pageable, changed(2 * kBytes, 2), cudaMemcpyHostToDevice));
    solve<<<1, 32>>>(1000);
    check(cudaDeviceSynchronize());
  });
  run_case("region", 40, [] {
    filter<<<1, 32, 0, streams[1]>>>(3500);
    {
      const gpuprof::Region region("step");
      prepare(changed(1000, 2));
      solve<<<1, 32, 0, streams[0]>>>(changed(4000, 2));
      check(cudaStreamSynchronize(streams[0]));
    }
    check(cudaStreamSynchronize(streams[1]));
  });
}

}  // namespace

int main(int count, char** /*arguments*/) {
  is_changed = count > 1;
  for (cudaStream_t& stream : streams) check(cudaStreamCreate(&stream));
  for (cudaEvent_t* event : {&forked, &joined})
    check(cudaEventCreateWithFlags(event, cudaEventDisableTiming));
  check(cudaMallocHost(&pinned, kStreams * kBytes));
  check(cudaMalloc(&on_gpu, kStreams * kBytes));
  pageable = new char[2 * kBytes]();
  host_and_gpu();
  several_streams();
  delete[] pageable;
}
