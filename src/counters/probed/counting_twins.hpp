// The counting twins of one context's kernels.
#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <set>

#include "counters/probed/tally.hpp"
#include "cuda/count_channel.hpp"
#include "cuda/twins.hpp"

namespace gpuprof::counters {

// Why a launch is not counted, as in "KERNEL has no counting probes".
class NotCounted : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

struct CountingTwin {
  // The twin itself, or one of a function that it may call.
  struct Part {
    events::CountMap map;
    // Of the map's quantities.
    std::vector<uint32_t> ids{};
    // For a function: where its words begin, from the end of a kernel's.
    uint32_t offset = 0;
  };

  // The file is the part's, and lasts as long as the process.
  using TallyOfLine = std::function<Tally&(const std::string& file, uint32_t line)>;

  void* kernel = nullptr;
  cuda::Twin twin;
  // Demangled.
  std::string name;
  events::CountLevel level{};
  std::vector<std::shared_ptr<const Part>> parts{};
  uint32_t words = 0;
  bool may_wait = false;
  // Those that all of its parts have.
  std::set<uint32_t> quantities{};
  std::atomic<uint64_t> attribute_changes = 0;

  bool serves(const Formula& formula) const;
  // Why its `tally` would give the event a short value, or null.
  const char* shortfall(const Formula& formula, const Tally& tally) const;
  // Why it may not take its kernel's place in this launch, or "".
  std::string obstacle(const events::Extent& grid, const events::Extent& block, size_t shared_bytes) const;
  void evaluate(std::span<const events::CollectedWord> results, const TallyOfLine& tally_of) const;
};

// Their context must be current. What it gives out is never freed. Any thread may call it.
class CountingTwins {
 public:
  struct Kernel {
    void* function = nullptr;
    std::string name{};
    std::array<std::atomic<CountingTwin*>, 3> twins{};
  };

  explicit CountingTwins(const cuda::CountChannel& channel) : channel_(channel) {}

  // It takes either kind of handle.
  Kernel& kernel_of(const void* handle);
  // That of the warps stands in for a full one that was not built. Throws NotCounted.
  const CountingTwin& twin_of(Kernel& kernel, events::CountLevel level);
  // Before a kernel that may wait for one of these: a load beside it might wait for it in turn.
  void load_twins_of(const std::vector<void*>& handles, events::CountLevel level);

  // For all contexts. After the first, handles may come to mean other kernels.
  static void note_unloaded_code();
  static void note_changed_attribute();

 private:
  struct Module {
    std::map<events::CountLevel, cuda::ModuleTwins> twins;
    std::map<std::string, std::shared_ptr<const CountingTwin::Part>> parts;
  };

  CountingTwin* load(const Kernel& kernel, events::CountLevel level);
  std::shared_ptr<const CountingTwin::Part> part_of(void* handle, const std::string& name, bool is_function);

  const cuda::CountChannel& channel_;
  // Loading may wait for the GPU, and must not hold up the launches of kernels that are known.
  std::mutex loading_mutex_;
  std::map<void*, Module> modules_;
  uint64_t modules_as_of_ = 0;
  // By module: the first word and the number of words of each function's twin, and the words of all.
  std::map<std::pair<void*, std::string>, std::pair<uint32_t, uint32_t>> places_;
  std::map<void*, uint32_t> function_words_;
  std::vector<std::unique_ptr<CountingTwin>> owned_twins_;

  std::mutex mutex_;
  std::map<const void*, Kernel*> known_;
  uint64_t known_as_of_ = 0;
  std::vector<std::unique_ptr<Kernel>> owned_kernels_;
};

}  // namespace gpuprof::counters
