#pragma once

#include "analysis/flows/gpu_waits.hpp"
#include "profile/draft.hpp"
#include "profile/energy_meter.hpp"
#include "profile/gpu_timeline.hpp"

namespace gpuprof::profile {

// Sums the GPUs' work under its launches, with the waits for it, the idle time between it, and its energy.
class GpuBuilder {
 public:
  explicit GpuBuilder(Draft& draft) : draft_(draft) {}

  void add_location(const events::Location& location);
  void add(LocationIndex stream, const events::Event& event);
  void end_stream(LocationIndex index);
  // The innermost work that runs there.
  const Visit* running_on(LocationIndex stream) const {
    return streams_[stream].running.empty() ? nullptr : &streams_[stream].running.back().visit;
  }
  // Null unless that is a kernel.
  LaunchGroup* group_running_on(LocationIndex stream) {
    return streams_[stream].running.empty() ? nullptr : group_of(streams_[stream].running.back());
  }
  NodeId last_started(LocationIndex stream) const { return streams_[stream].last_started; }

  // What the threads do.
  void host_ran(LocationIndex thread, NodeId node, Ticks from, Ticks to) {
    for (GpuTimeline& gpu : gpus_) gpu.host_ran(thread, node, from, to);
  }
  void call_entered(LocationIndex thread, Visit& visit, events::Attributes attributes);
  void call_left(LocationIndex thread, const Visit& visit, Ticks time, events::Attributes attributes);

  void set_serialised(Ticks time, bool is_serialised);
  void read_energy(LocationIndex sensor, Ticks time, double joules);
  // After every location has ended.
  void finish(Process& process);

 private:
  struct Work {
    Visit visit;
    GpuTimeline::Reading reading{};
    Delay launch_delay{};
    // Regions.
    events::RegionId region = 0;
    Ticks in_children = 0;
    // Kernels. One in a graph has no number.
    Geometry geometry{};
    uint32_t predecessor = 0;
    bool is_in_graph = false;
    uint64_t number = 0;
    // Copies.
    uint64_t bytes = 0;
    bool stays_on_gpu = false;
  };

  struct Stream {
    // As flows::GpuWaits and gpus_ number them.
    uint32_t stream = kNone;
    uint32_t gpu = kNone;
    NodeId last_started = 0;
    // Predecessor::hash of its last kernel, copy or memset.
    uint32_t last_work = 0;
    std::vector<Work> running{};
    std::map<std::pair<uint32_t, uint64_t>, Work> copies{};
  };

  void enter_region(LocationIndex index, const events::Event& event, events::RegionId id);
  void leave_region(LocationIndex index, Ticks time, events::RegionId id);
  void start_copy(LocationIndex index, const events::Event& event, const events::TransferBegin& copy);
  Work start_work(LocationIndex index, const events::Event& event, uint32_t region);
  void finish_work(LocationIndex index, Ticks time, const Work& work);
  LaunchGroup* group_of(const Work& work);
  GpuTimeline& gpu_of(LocationIndex index);
  void end_gap(GpuTimeline& gpu, Ticks time, LocationIndex thread);

  Draft& draft_;
  // One for every location.
  std::vector<Stream> streams_;
  std::map<events::CopyKind, uint32_t> copy_regions_;
  std::unordered_map<uint64_t, PathId> paths_of_callsites_;
  // By the profile's region.
  std::vector<uint64_t> kernel_launches_;
  std::vector<uint32_t> hashes_of_names_;
  flows::LaunchWindow launches_;
  flows::GpuWaits waits_;
  std::vector<GpuTimeline> gpus_;
  // By the index in gpus_.
  std::map<uint32_t, EnergyMeter> meters_;
  bool is_serialised_ = false;
  uint64_t late_work_ = 0;
};

}  // namespace gpuprof::profile
