#include "tuner/survey.hpp"

#include <link.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <numeric>
#include <set>
#include <unordered_map>

#include "common/demangle.hpp"
#include "common/kernel_selection.hpp"
#include "cuda/activity.hpp"
#include "cuda/jit.hpp"
#include "cuda/kernel_launch.hpp"
#include "cuda/module_loads.hpp"
#include "tune/files.hpp"
#include "tuner/kernel_texts.hpp"
#include "tuner/process.hpp"

namespace gpuprof::tuner {
namespace {

constexpr size_t kMaxDescribed = 16;
constexpr size_t kMaxTimedLaunches = 1'000'000;

// The launches of a kernel with one block.
struct Series {
  tune::Arguments arguments;
  tune::Arguments varies;
  uint32_t device = 0;
  uint64_t launches = 0;
  double seconds = 0;
  std::vector<float> durations;
};

struct WatchedKernel {
  uint64_t launches = 0;
  double seconds = 0;
  std::optional<std::vector<uint32_t>> parameter_bytes;
  std::map<tune::Shape, Series> series;
  bool had_special_launch = false;
};

std::vector<std::string> loaded_files() {
  std::vector<std::string> files;
  dl_iterate_phdr(
      [](dl_phdr_info* object, size_t /*size*/, void* found) {
        std::error_code gone;
        static_cast<decltype(files)*>(found)->push_back(
            std::filesystem::canonical(*object->dlpi_name != 0 ? object->dlpi_name : "/proc/self/exe", gone));
        return 0;
      },
      &files);
  return files;
}

// The first that is about as long as those which take most of the time, and then a middle one and the last.
std::vector<uint64_t> representative_launches(const Series& series) {
  std::vector<float> sorted = series.durations;
  std::ranges::sort(sorted);
  auto typical = sorted.begin();
  for (double left = std::accumulate(sorted.begin(), sorted.end(), 0.0) / 2;
       typical + 1 != sorted.end() && (left -= *typical) > 0;)
    ++typical;
  const uint64_t first =
      1 +
      std::ranges::find_if(series.durations,
                           [&](float each) { return each >= 0.75 * *typical && each <= 2 * *typical; }) -
      series.durations.begin();
  const std::set<uint64_t> chosen = {first, (first + series.launches) / 2, series.launches};
  return {chosen.begin(), chosen.end()};
}

class Survey final : cuda::Listener, cuda::ActivitySink {
 public:
  void start() {
    cuda::start_listening(cuda::Role::tracer, *this);
    cuda::start_activity(cuda::Role::tracer, *this);
  }

 private:
  bool wants(const cuda::ApiFunction& function) const override {
    return function.names_kernel || (function.is_driver && function.effect == cuda::Effect::launches_graph);
  }

  void call_entered(const cuda::ApiCall& call) override {
    if (call.kernel_name == nullptr || !is_detailed()) return;
    const cuda::KernelLaunch launch = cuda::launch_of(call);
    if (launch.kernel == nullptr || !cuda::runs_work(launch.stream)) return;
    const cuda::ToolCall ours;
    std::unique_lock lock(mutex_);
    WatchedKernel& kernel = kernels_[call.kernel_name];
    if (!kernel.parameter_bytes) {
      lock.unlock();
      auto sizes = cuda::parameter_bytes_of(cuda::function_of(launch.kernel));
      lock.lock();
      kernel.parameter_bytes = std::move(sizes);
    }
    if (!launch.is_plain || launch.arguments == nullptr) return void(kernel.had_special_launch = true);
    Series& series = kernel.series[shape_of(launch.block)];
    series.device = cuda::device_of(call.context);
    note_arguments(series, *kernel.parameter_bytes, launch.arguments);
    running_[call.correlation] = {&series, series.launches++};
    if (series.durations.size() < kMaxTimedLaunches) series.durations.push_back(0);
  }

  static void note_arguments(Series& series, const std::vector<uint32_t>& sizes, void* const* arguments) {
    for (size_t i = 0; i < sizes.size(); ++i) {
      const std::span bytes(static_cast<const uint8_t*>(arguments[i]), sizes[i]);
      if (series.launches == 0) {
        series.arguments.emplace_back(bytes.begin(), bytes.end());
        series.varies.emplace_back(bytes.size());
      }
      for (size_t at = 0; at < bytes.size(); ++at)
        series.varies[i][at] |= bytes[at] != series.arguments[i][at] ? 1 : 0;
    }
  }

  // Exit handlers run in reverse, so one that is registered now runs before CUDA's own.
  void call_left(const cuda::ApiCall& call) override {
    const std::lock_guard lock(mutex_);
    if (call.context == nullptr || !contexts_.insert(call.context).second) return;
    static Survey* const kOnly = this;
    if (std::atexit([] { kOnly->finish(); }) != 0) throw std::runtime_error("atexit failed");
  }

  void context_ending(cuda::Context context) override {
    const std::lock_guard lock(mutex_);
    contexts_.erase(context);
  }

  void module_loaded(std::string_view cubin) override {
    if (is_detailed()) texts_.note_module(cubin);
  }

  void work_done(const events::GpuWork& work, const char* kernel_name) override {
    if (kernel_name == nullptr || !work.has_valid_times()) return;
    const double seconds = static_cast<double>(work.end - work.start) / 1e9;
    const std::lock_guard lock(mutex_);
    WatchedKernel& kernel = kernels_[kernel_name];
    ++kernel.launches;
    kernel.seconds += seconds;
    device_ = work.device;
    const auto launch = running_.extract(work.correlation);
    if (launch.empty()) return;
    const auto [series, index] = launch.mapped();
    series->seconds += seconds;
    if (index < series->durations.size()) series->durations[index] = static_cast<float>(seconds);
  }

  void records_dropped(uint64_t count) override {
    show_progress("CUPTI dropped the times of " + std::to_string(count) + " launches");
  }

  static bool is_detailed() { return task()->step == tune::Task::Step::survey; }

  void finish() noexcept {
    try {
      std::unique_lock lock(mutex_);
      if (getpid() != pid_ || std::exchange(has_finished_, true)) return;
      const std::set<cuda::Context> contexts = contexts_;
      lock.unlock();
      for (const cuda::Context context : contexts) cuda::becomes_idle(context, std::chrono::seconds(10));
      cuda::flush_activity(cuda::Flush::everything);
      lock.lock();
      write_own_file(tune::Task::kSurvey, tune::json_of(results()));
    } catch (const std::exception& error) {
      show_progress(std::string("the kernels could not be surveyed: ") + error.what());
    }
  }

  std::vector<tune::SurveyedKernel> results() const {
    const std::vector<std::string>& patterns = task()->patterns;
    const std::string gpu = cuda::describe_device(device_).name;
    double total = 0;
    for (const auto& [symbol, kernel] : kernels_) total += kernel.seconds;
    std::vector<tune::SurveyedKernel> results;
    for (const auto& [symbol, kernel] : kernels_) {
      const std::string name = demangled(symbol);
      const auto matches = [&](const std::string& pattern) { return matches_kernel(pattern, name); };
      if (kernel.launches > 0 && (patterns.empty() || std::ranges::any_of(patterns, matches)))
        results.push_back({{name, "", 0, kernel.launches, kernel.seconds, kernel.seconds / total},
                           symbol,
                           name_of_process(),
                           gpu});
    }
    std::ranges::stable_sort(results, std::greater(), [](const auto& each) { return each.result.seconds; });
    if (is_detailed() && results.size() > kMaxDescribed) results.resize(kMaxDescribed, results.front());
    for (tune::SurveyedKernel& each : results) {
      try {
        if (is_detailed()) describe(each);
      } catch (const std::runtime_error& error) {
        each.result.reason = error.what();
      }
    }
    return results;
  }

  void describe(tune::SurveyedKernel& surveyed) const {
    const WatchedKernel& kernel = kernels_.at(surveyed.symbol);
    KernelTexts::Found found = texts_.find(surveyed.symbol);
    surveyed.result.file = found.first_line.place.file;
    surveyed.result.line = found.first_line.place.line;
    if (kernel.series.empty())
      throw std::runtime_error(
          kernel.had_special_launch
              ? "its launches are cooperative, have attributes, or have no list of arguments"
              : "it runs only in graphs, whose launches cannot be stopped at a kernel");
    const auto& [block, series] =
        *std::ranges::max_element(kernel.series, {}, [](const auto& entry) { return entry.second.seconds; });
    surveyed.gpu = cuda::describe_device(series.device).name;
    surveyed.block = block;
    surveyed.chosen_launches = representative_launches(series);
    surveyed.arguments = series.arguments;
    surveyed.varies = series.varies;
    surveyed.ptx = std::move(found.ptx);
    surveyed.modules = loaded_files();
  }

  const pid_t pid_ = getpid();
  KernelTexts texts_;
  std::mutex mutex_;
  std::map<std::string, WatchedKernel> kernels_;
  // By correlation, with the index of the launch.
  std::unordered_map<uint32_t, std::pair<Series*, uint64_t>> running_;
  std::set<cuda::Context> contexts_;
  uint32_t device_ = 0;
  bool has_finished_ = false;
};

}  // namespace

// Never destroyed: CUDA's callbacks may come until the process is gone.
void start_survey() { (new Survey)->start(); }

}  // namespace gpuprof::tuner
