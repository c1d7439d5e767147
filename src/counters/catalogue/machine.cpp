#include "counters/catalogue/machine.hpp"

#include "common/message.hpp"
#include "common/text.hpp"
#include "counters/catalogue/probed_events.hpp"
#include "counters/probed/probed_counters.hpp"
#include "counters/tracks/sensor_reader.hpp"
#include "cuda/devices.hpp"
#include "cuda/error.hpp"

namespace gpuprof::counters {

const Catalogue& catalogue_of_device(uint32_t device, cuda::Facility facility) {
  cuda::initialise_and_count_devices();
  return Catalogue::of(cuda::chip_of_device(device), facility);
}

Event resolve_event(const EventName& name) {
  const uint32_t device = name.device.value_or(0);
  if (const uint32_t count = cuda::initialise_and_count_devices(); device >= count) {
    throw UnknownEvent("there is no device " + std::to_string(device) + ": the process sees " +
                       counted(count, "GPU"));
  }
  if (name.probed) {
    Event probed = resolve_probed(name);
    ProbedCounters::instance().require(probed.level);
    return probed;
  }
  const std::optional<Event> event = resolve_unprivileged(name);
  if (!event)
    return catalogue_of_device(device, name.sampled ? cuda::Facility::sampling : cuda::Facility::ranges)
        .resolve(name);
  try {
    if (event->source == Source::sensor) SensorReader(*event).read();
  } catch (const cuda::Error& error) {
    throw UnknownEvent("this GPU's " + name.metric + " cannot be read: " + error.what());
  }
  return *event;
}

std::vector<std::string> event_names() {
  std::vector<std::string> names;
  for (const UnprivilegedEvent& event : unprivileged_events()) {
    try {
      resolve_event({std::string(event.name)});
      names.emplace_back(event.name);
    } catch (const UnknownEvent&) {
      continue;
    }
  }
  for (const std::string& name :
       ProbedCounters::instance().has_twins() ? probed_event_names() : std::vector<std::string>())
    names.push_back(name + ":mode=probed");
  try {
    for (std::string& name : catalogue_of_device(0, cuda::Facility::ranges).names())
      names.push_back(std::move(name));
  } catch (const cuda::Error& error) {
    tell_user("the GPU's hardware events are left out: " + error.with_remedy());
  } catch (const UnknownEvent& error) {
    tell_user(std::string("the GPU's hardware events are left out: ") + error.what());
  }
  return names;
}

}  // namespace gpuprof::counters
