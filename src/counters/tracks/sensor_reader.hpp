#pragma once

#include "counters/catalogue/event.hpp"
#include "cuda/devices.hpp"
#include "cuda/sensors.hpp"

namespace gpuprof::counters {

// One sensor event. Energy counts from the last reset; the others are what they are at the read.
class SensorReader {
 public:
  explicit SensorReader(const Event& event)
      : sensors_(cuda::describe_device(event.device).uuid),
        sensor_(event.quantity == Quantity::energy  ? cuda::Sensor::energy_millijoules
                : event.quantity == Quantity::power ? cuda::Sensor::power_milliwatts
                                                    : cuda::Sensor::temperature_celsius) {}

  void reset() {
    if (sensor_ == cuda::Sensor::energy_millijoules) zero_ = sensors_.read(sensor_);
  }
  uint64_t read() const { return sensors_.read(sensor_) - zero_; }

 private:
  cuda::Sensors sensors_;
  cuda::Sensor sensor_;
  uint64_t zero_ = 0;
};

}  // namespace gpuprof::counters
