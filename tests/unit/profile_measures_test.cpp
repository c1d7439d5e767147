// Waits, delays, idle time and overlap, on events whose answers are sums done by hand.

#include <gtest/gtest.h>

#include "analysis/totals.hpp"
#include "profile/builder.hpp"
#include "support.hpp"

namespace gpuprof::profile {
namespace {

using namespace events;

// A location's id is its index.
enum : LocationId { kMainThread, kWorker, kNull, kFirst, kFirstLane, kSecond, kOtherGpu, kTracks };

struct Awaited {
  uint64_t correlation;
  std::optional<LocationId> stream{};
};

class Scene {
 public:
  Scene() {
    definitions.groups = {{0, {.name = "Process", .kind = GroupKind::process}},
                          {1, {.name = "", .kind = GroupKind::accelerator, .creator = 0, .node = "GPU 0"}},
                          {2, {.name = "", .kind = GroupKind::accelerator, .creator = 0, .node = "GPU 1"}}};
    definitions.metrics[0] = {{{std::string(kSerialisedMetric)}}};
  }

  RegionId region(const std::string& name, RegionKind kind = RegionKind::function) {
    const auto [entry, is_new] = ids_.try_emplace(name, ids_.size());
    if (is_new)
      definitions.regions[entry->second] = {.name = name,
                                            .mangled_name = name,
                                            .kind = name.starts_with("cuda") ? RegionKind::api_call : kind,
                                            .paradigm = paradigm_of_kernel(name)};
    return entry->second;
  }

  void visit(LocationId where, const std::string& name, Ticks start, Ticks end,
             std::optional<uint64_t> correlation = {}, std::optional<Awaited> awaited = {}) {
    const RegionId id = region(name, where >= kNull ? RegionKind::kernel : RegionKind::function);
    std::vector<AttributeValue> waited;
    if (awaited) waited.push_back(kWaitedFor(awaited->correlation));
    if (awaited && awaited->stream) waited.push_back(kStream(*awaited->stream));
    events_.emplace_back(
        where, Event{start, Enter{id}, correlation ? lasting({kCorrelation(*correlation)}) : Attributes()});
    events_.emplace_back(where, Event{end, Leave{id}, lasting(waited)});
  }
  void launch(Ticks time, uint64_t id, LocationId thread = kMainThread,
              const char* call = "cudaLaunchKernel") {
    visit(thread, call, time, time + 1, {id});
  }
  void kernel(const std::string& name, LocationId stream, uint64_t id, Ticks start, Ticks end) {
    visit(stream, name, start, end, {id});
  }
  void wait(Ticks start, Ticks end, Awaited awaited, const char* call = "cudaStreamSynchronize") {
    visit(kMainThread, call, start, end, {}, awaited);
  }
  void copy(LocationId stream, uint64_t id, Ticks start, Ticks end,
            CopyKind kind = CopyKind::device_to_host) {
    events_.emplace_back(stream, Event{start, TransferBegin{0, 0, 8, id, kind}, lasting({kCorrelation(id)})});
    events_.emplace_back(stream, Event{end, TransferEnd{0, id}});
  }
  void serialise(Ticks start, Ticks end) {
    static const MetricValue values[] = {uint64_t{0}, uint64_t{1}};
    events_.emplace_back(kTracks, Event{start, MetricSample{0, {values + 1, 1}}});
    events_.emplace_back(kTracks, Event{end, MetricSample{0, {values, 1}}});
  }

  static void add_locations(Builder& builder) {
    const auto stream = LocationKind::stream;
    for (const Location& location : std::vector<Location>{{kMainThread, "main", LocationKind::thread},
                                                          {kWorker, "worker", LocationKind::thread},
                                                          {kNull, "null", stream, 1, 0, true},
                                                          {kFirst, "first", stream, 1},
                                                          {kFirstLane, "first overlap 1", stream, 1},
                                                          {kSecond, "second", stream, 1},
                                                          {kOtherGpu, "other", stream, 2},
                                                          {kTracks, "tracks", LocationKind::metrics}})
      builder.add_location(location);
  }

  // GPU events come `delay` after the host's of the same time.
  void build(Ticks delay = 0) {
    std::ranges::stable_sort(events_, {}, [&](const auto& each) {
      return std::pair(each.second.time + (each.first >= kNull ? delay : 0), each.first);
    });
    Builder all(definitions);
    add_locations(all);
    for (const auto& [where, event] : events_) all.add(where, event);
    profile = std::move(all).take();
  }

  Measures operator[](const std::string& name) const {
    for (const analysis::RegionTotal& total : analysis::Flattener(profile).flatten(profile.locations)) {
      if (profile.regions[total.region].name == name) return total.measures;
    }
    throw std::out_of_range(name);
  }

  // Such as "waited 5, noticed 2 after 7".
  std::string waits(const std::string& name) const {
    const Measures measures = (*this)[name];
    return "waited " + std::to_string(measures.host_waited) + ", noticed " +
           std::to_string(measures.notice_delay.calls) + " after " +
           std::to_string(static_cast<uint64_t>(measures.notice_delay.sum));
  }

  Definitions definitions;
  Profile profile;

 private:
  std::map<std::string, RegionId> ids_;
  std::vector<std::pair<LocationId, Event>> events_;
};

const std::string kUnnoticed = "waited 0, noticed 0 after 0";

TEST(GpuWaits, AWaitCoversItsStreamOrContextUpToItsWorkHoweverLateThatIsReported) {
  for (const Ticks delay : {0, 30, 10'000}) {
    Scene scene;
    for (const uint64_t id : {1, 2, 3, 4, 5, 6}) scene.launch(2 * id, id);
    scene.kernel("before the event", kFirst, 1, 20, 100);
    scene.kernel("on a lane", kFirstLane, 2, 60, 90);
    scene.kernel("other stream", kSecond, 3, 20, 70);
    scene.kernel("other gpu", kOtherGpu, 4, 20, 140);
    scene.kernel("after the event", kFirst, 5, 100, 102);
    scene.kernel("last", kFirst, 6, 102, 200);
    scene.wait(14, 16, {6, kFirst}, "cudaStreamWaitEvent");
    scene.wait(50, 105, {2, kFirst}, "cudaEventSynchronize");
    scene.wait(130, 207, {6}, "cudaDeviceSynchronize");
    scene.wait(300, 301, {6}, "cudaDeviceSynchronize");
    scene.build(delay);
    SCOPED_TRACE(delay);
    EXPECT_EQ(scene.waits("before the event"), "waited 50, noticed 1 after 5");
    EXPECT_EQ(scene.waits("on a lane"), "waited 30, noticed 1 after 15");
    EXPECT_EQ(scene.waits("other stream"), "waited 0, noticed 1 after 137");
    EXPECT_EQ(scene.waits("after the event"), "waited 0, noticed 1 after 105");
    EXPECT_EQ(scene.waits("last"), "waited 70, noticed 1 after 7");
    EXPECT_EQ(scene.waits("other gpu"), kUnnoticed);
    EXPECT_EQ(scene["last"].launch_delay.sum, 102 - 12);
    EXPECT_EQ(scene["last"].inclusive, 98U);
    EXPECT_EQ(scene.profile.notes.size(), delay > 0 ? 1U : 0U);
  }
}

TEST(GpuWaits, WorkThatSeemsToOutlastItsWaitIsNoticedAtOnceAndIdsMayWrap) {
  Scene scene;
  scene.launch(0, UINT32_MAX);
  scene.launch(2, 1);
  scene.kernel("early", kFirst, UINT32_MAX, 5, 20);
  scene.kernel("late", kFirst, 1, 20, 52);
  scene.wait(10, 50, {1});
  scene.build();
  EXPECT_EQ(scene.waits("early"), "waited 10, noticed 1 after 30");
  EXPECT_EQ(scene.waits("late"), "waited 30, noticed 1 after 0");
}

TEST(GpuWaits, ABlockingCopyWaitsAndOnTheNullStreamForOtherStreamsToo) {
  for (const LocationId stream : {kNull, kFirst}) {
    Scene scene;
    scene.launch(0, 1);
    scene.launch(2, 2);
    scene.kernel("same", stream, 1, 5, 40);
    scene.kernel("other", kSecond, 2, 5, 50);
    scene.visit(kMainThread, "cudaMemcpy", 10, 64, {3});
    scene.copy(stream, 3, 52, 60);
    scene.build();
    EXPECT_EQ(scene.waits("same"), "waited 30, noticed 1 after 24");
    EXPECT_EQ(scene.waits("copy device to host"), "waited 8, noticed 1 after 4");
    EXPECT_EQ(scene.waits("other"), stream == kNull ? "waited 40, noticed 1 after 14" : kUnnoticed);
  }
}

TEST(GpuWaits, ACopyThatIsOnlyQueuedLeavesTheWaitingToALaterCall) {
  for (const char* call : {"cudaMemcpy", "cudaMemcpyAsync"}) {
    Scene scene;
    scene.launch(0, 1);
    scene.kernel("kernel", kFirst, 1, 5, 40);
    scene.visit(kMainThread, call, 10, 12, {2});
    scene.copy(kFirst, 2, 40, 45, CopyKind::host_to_device);
    scene.wait(20, 50, {2, kFirst});
    scene.build();
    EXPECT_EQ(scene.waits("kernel"), "waited 20, noticed 1 after 10");
    EXPECT_EQ(scene.waits("copy host to device"), "waited 5, noticed 1 after 5");
  }
}

TEST(GpuWaits, AGraphOfMoreKernelsThanTheQueueHoldsIsExactOnAllItsStreams) {
  constexpr uint64_t kKernels = 5 * flows::GpuWaits::kCapacity;
  Scene scene;
  scene.launch(0, 1, kMainThread, "cudaGraphLaunch");
  for (uint64_t i = 1; i <= kKernels; ++i) {
    scene.kernel("trunk", kFirst, 1, 10 * i, 10 * i + 4);
    scene.kernel("branch", kSecond, 1, 10 * i, 10 * i + 4);
  }
  // It begins 1 into the hundredth kernel, and ends 6 after the last.
  scene.wait(1001, 10 * kKernels + 10, {1, kFirst});
  scene.build();
  const std::string expected = "waited " + std::to_string(3 + 4 * (kKernels - 100)) + ", noticed " +
                               std::to_string(kKernels) + " after " +
                               std::to_string(6 * kKernels + 10 * kKernels * (kKernels - 1) / 2);
  EXPECT_EQ(scene.waits("trunk"), expected);
  EXPECT_EQ(scene.waits("branch"), expected);
}

Scene two_threads_that_launch() {
  Scene scene;
  scene.visit(kMainThread, "read", 0, 30);
  scene.launch(30, 1);
  scene.kernel("kernel", kFirst, 1, 33, 50);
  scene.visit(kMainThread, "sleep", 32, 180);
  scene.visit(kWorker, "pool", 0, 60);
  scene.visit(kWorker, "pack", 60, 100);
  scene.launch(100, 2, kWorker);
  scene.kernel("kernel", kFirst, 2, 101, 150);
  scene.visit(kMainThread, "write", 180, 200);
  return scene;
}

TEST(GpuIdle, IsBlamedOnTheThreadThatEndsIt) {
  Scene scene = two_threads_that_launch();
  scene.build();
  EXPECT_EQ(scene["read"].gpu_idle, 30U);
  EXPECT_EQ(scene["cudaLaunchKernel"].gpu_idle, 2U);
  EXPECT_EQ(analysis::outside_regions(scene.profile).gpu_idle, 1U);
  EXPECT_EQ(scene["sleep"].gpu_idle, 1U + 30U);
  EXPECT_EQ(scene["pool"].gpu_idle, 10U);
  EXPECT_EQ(scene["pack"].gpu_idle, 40U);
  EXPECT_EQ(scene["write"].gpu_idle, 20U);
}

TEST(GpuIdle, AddsUpForEachGpuEvenIfWorkIsReportedLate) {
  for (const Ticks delay : {0, 40, 1000}) {
    Scene scene = two_threads_that_launch();
    scene.kernel("kernel", kSecond, 3, 140, 160);
    scene.kernel("kernel", kOtherGpu, 4, 190, 195);
    scene.build(delay);
    const std::vector<GpuUse>& gpus = scene.profile.processes.at(0).gpus;
    EXPECT_EQ(gpus.at(0).busy, 17U + 59U);
    EXPECT_EQ(gpus.at(0).idle, 200U - 76U);
    EXPECT_EQ(gpus.at(1).idle, 195U);
    Ticks blamed = analysis::outside_regions(scene.profile).gpu_idle;
    for (const analysis::PathTotal& total : analysis::call_tree(scene.profile))
      blamed += total.measures.gpu_idle;
    EXPECT_EQ(blamed, 124U + 195U);
  }
}

TEST(Overlap, CountsKernelsThatComputeOnTheSameGpuAndNotWhileTheyAreSerialised) {
  Scene scene;
  scene.copy(kNull, 1, 0, 100);
  scene.kernel("a", kFirst, 2, 10, 30);
  scene.kernel("a", kSecond, 3, 20, 45);
  scene.kernel("ncclDevKernel_AllReduce(ncclDevComm*)", kFirst, 4, 40, 60);
  scene.kernel("a", kOtherGpu, 5, 0, 100);
  scene.serialise(80, 300);
  scene.kernel("a", kFirst, 6, 75, 250);
  scene.copy(kNull, 7, 200, 220, CopyKind::host_to_device);
  scene.build();
  EXPECT_EQ(analysis::overlap_of(scene["copy device to host"]), (35.0 + 5) / 80);
  EXPECT_EQ(analysis::overlap_of(scene["ncclDevKernel_AllReduce(ncclDevComm*)"]), 5.0 / 20);
  EXPECT_EQ(analysis::overlap_of(scene["copy host to device"]), std::nullopt);
}

}  // namespace
}  // namespace gpuprof::profile
