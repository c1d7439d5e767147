#include <algorithm>
#include <utility>

#include "common/signals.hpp"
#include "counters/tracks/tracks.hpp"
#include "cuda/devices.hpp"
#include "cuda/error.hpp"

namespace gpuprof::counters {
namespace {

using cuda::Sensor;

// The sensors change about ten times a second, and some take milliseconds to read.
constexpr auto kSensorPeriod = std::chrono::milliseconds(20);

struct Description {
  Sensor sensor;
  const char* name;
  const char* text;
  const char* unit;
  double scale;
};

constexpr Description kDescriptions[] = {
    {Sensor::energy_millijoules, events::kEnergyMetric,
     "Energy that the whole GPU has used since sampling began", "J", 1e-3},
    {Sensor::power_milliwatts, "GPU power", "The whole GPU's power", "W", 1e-3},
    {Sensor::temperature_celsius, "GPU temperature", "The GPU's temperature", "degC", 1},
    {Sensor::sm_megahertz, "SM clock", "The multiprocessors' clock", "MHz", 1},
    {Sensor::memory_megahertz, "Memory clock", "The GPU memory's clock", "MHz", 1},
    {Sensor::throttle_reasons, "Throttle reasons",
     "Why the clocks are held down, as a sum: 1 idle, 2 set by the user, 4 power cap, 8 hardware slowdown, "
     "16 sync boost, 32 and 64 heat, 128 power brake",
     "#", 1},
};

struct Track {
  const Description& description;
  uint32_t id;
  uint64_t zero;
  std::optional<uint64_t> last{};
};

std::vector<Track> open_tracks(const cuda::Sensors& gpu, const std::vector<Sensor>& sensors,
                               WatchSink& sink) {
  std::vector<Track> tracks;
  for (const Description& each : kDescriptions) {
    if (std::ranges::count(sensors, each.sensor) == 0) continue;
    try {
      const uint64_t first = gpu.read(each.sensor);
      tracks.push_back({each,
                        sink.id_of({0, each.name, each.text, each.unit, false, events::Gathering::sampled}),
                        each.sensor == Sensor::energy_millijoules ? first : 0});
    } catch (const cuda::Error& error) {
      sink.explain(std::string(each.name) + " is not sampled: " + error.what());
    }
  }
  return tracks;
}

// Only a change is recorded, so its time is that of the sensor's own update to within a period.
void read_tracks(const cuda::Sensors& gpu, uint32_t device, std::vector<Track>& tracks, WatchSink& sink) {
  for (Track& track : tracks) {
    const uint64_t value = gpu.read(track.description.sensor) - track.zero;
    if (std::exchange(track.last, value) == value) continue;
    sink.add(events::TrackSample{
        sink.ticks(), device, {{track.id}, {static_cast<double>(value) * track.description.scale}}});
  }
}

}  // namespace

void start_sensor_tracks(uint32_t device, const std::vector<Sensor>& sensors, WatchSink& sink,
                         const std::atomic<bool>& stop) {
  background_thread([device, uuid = cuda::describe_device(device).uuid, sensors, &sink, &stop] {
    try {
      const cuda::Sensors gpu(uuid);
      for (std::vector<Track> tracks = open_tracks(gpu, sensors, sink); !tracks.empty() && !stop;
           std::this_thread::sleep_for(kSensorPeriod)) {
        if (sink.is_recording()) read_tracks(gpu, device, tracks, sink);
      }
    } catch (const std::exception& error) {
      if (!stop) sink.explain(std::string("the GPU's sensors are not sampled: ") + error.what());
    }
  }).detach();
}

}  // namespace gpuprof::counters
