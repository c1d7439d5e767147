#include "counters/diagnosis.hpp"

#include <functional>

#include "common/text.hpp"
#include "counters/catalogue/machine.hpp"
#include "counters/manager.hpp"
#include "counters/papi/event_set.hpp"
#include "cuda/error.hpp"

namespace gpuprof::counters {
namespace {

using State = Diagnosis::State;

Diagnosis examine(const std::string& subject, const std::function<std::string()>& test) {
  try {
    return {subject, State::ok, test()};
  } catch (const cuda::Error& error) {
    return {subject, State::failed, error.what(), error.remedy()};
  } catch (const std::exception& error) {
    return {subject, State::failed, error.what()};
  }
}

std::string test_driver() {
  const cuda::LibraryInfo driver = cuda::driver_info();
  return driver.path + ", for CUDA " + std::to_string(driver.version / 1000) + "." +
         std::to_string(driver.version % 1000 / 10);
}

std::string test_cupti() {
  const cuda::LibraryInfo cupti = cuda::cupti_info();
  return cupti.path + ", version " + std::to_string(cupti.version) + ", which knows " +
         counted(cuda::known_chips().size(), "chip");
}

std::string test_counters(uint32_t device) {
  EventSet set({resolve_event({.metric = "instructions", .device = device})}, false);
  set.start();
  std::array<int64_t, 1> value{};
  set.read(value);
  set.stop();
  Manager::instance().shut_down();
  return "permitted and free, on a " + catalogue_of_device(device, cuda::Facility::ranges).chip();
}

}  // namespace

std::vector<Diagnosis> diagnose() {
  std::vector<Diagnosis> results = {examine("driver", test_driver), examine("CUPTI", test_cupti)};
  const bool has_cupti = results.back().state == State::ok;
  uint32_t devices = 0;
  if (results.front().state == State::ok) {
    results.push_back(examine("GPUs", [&] {
      std::vector<std::string> names(cuda::initialise_and_count_devices());
      for (uint32_t device = 0; device < names.size(); ++device)
        names[device] = cuda::describe_device(device).name;
      devices = names.size();
      return joined(names, ", ");
    }));
  }
  if (devices == 0 || !has_cupti) {
    results.push_back(
        {"counters", State::not_tried, "the permission to count can be tried only with a GPU and CUPTI"});
    return results;
  }
  for (uint32_t device = 0; device < devices; ++device) {
    results.push_back(
        examine("counters of GPU " + std::to_string(device), [&] { return test_counters(device); }));
  }
  return results;
}

}  // namespace gpuprof::counters
