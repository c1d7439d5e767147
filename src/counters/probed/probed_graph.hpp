#pragma once

#include "counters/probed/probed_context.hpp"
#include "cuda/driver_calls.hpp"

namespace gpuprof::counters {

// An executable graph. It has twins while its launches are counted, and its own kernels otherwise. For that
// it is updated from a copy of its graph. If there can be no true copy, it keeps the twins that it has. Its
// context must be current, and its mutex held.
class ProbedGraph {
 public:
  explicit ProbedGraph(void* executable) : executable_(executable) {}

  std::mutex& mutex() { return mutex_; }
  bool is_of_current_context() const { return context_id_ && context_id_ == cuda::id_of_current_context(); }
  // `context` sets the current one up if need be.
  using FindContext = std::function<ProbedContext&()>;

  // The program has made or updated it from this graph. `level` is for twins that must go in at once.
  void take(void* graph, const FindContext& context, events::CountLevel level);
  // Before and after the program changes one node, which the copy would not show.
  void keep_twins(ProbedContext& context, events::CountLevel level);
  void note_change(ProbedContext& context, const cuda::DriverCall& call);
  // Before a launch. With no level it is not counted.
  void prepare(const FindContext& context, std::optional<events::CountLevel> level);
  void release();
  // After a failure, when the copy may no longer be true.
  void give_up(const std::string& why);

  // They are to be collected after each launch, counted or not.
  std::vector<std::shared_ptr<const Area>> areas() const;
  // Why a launch's counts would be short.
  const std::set<std::string>& misses() const { return misses_; }
  cuda::LastLaunch& last_launch() { return last_launch_ ? *last_launch_ : last_launch_.emplace(); }

 private:
  void miss(const std::string& why) { misses_.insert(why); }
  cuda::TwinNode twin_for(ProbedContext& context, const cuda::KernelNode& node, events::CountLevel level);
  void put_twin(ProbedContext& context, void* node, const cuda::KernelNode& kernel);

  std::mutex mutex_;
  void* const executable_;
  const std::optional<uint32_t> context_id_ = cuda::id_of_current_context();
  void* copy_ = nullptr;
  // Of its twins, if it has any.
  std::optional<events::CountLevel> level_;
  std::map<const CountingTwin*, std::shared_ptr<const Area>> areas_;
  std::set<std::string> misses_;
  std::optional<cuda::LastLaunch> last_launch_;
};

}  // namespace gpuprof::counters
