#include "profile/profile.hpp"

#include <cmath>

#include "common/hash.hpp"

namespace gpuprof::profile {

void Measures::include(const Measures& other) {
  calls += other.calls;
  inclusive += other.inclusive;
  exclusive += other.exclusive;
  duration.include(other.duration);
  bytes += other.bytes;
  if (counts.size() < other.counts.size()) counts.resize(other.counts.size());
  for (size_t i = 0; i < other.counts.size(); ++i) {
    counts[i].inclusive += other.counts[i].inclusive;
    counts[i].exclusive += other.counts[i].exclusive;
  }
  for (const auto& [name, sum] : other.sums) sums[name] += sum;
  for (const auto& [name, values] : other.parts) {
    for (const auto& [value, part] : values) parts[name][value].include(part);
  }
  pageable_bytes += other.pageable_bytes;
  forks += other.forks;
  gpu_idle += other.gpu_idle;
  late_sender += other.late_sender;
  late_receiver += other.late_receiver;
  collective_wait += other.collective_wait;
  other_wait += other.other_wait;
  blocks.include(other.blocks);
  threads_per_block.include(other.threads_per_block);
  registers.include(other.registers);
  static_shared_bytes.include(other.static_shared_bytes);
  dynamic_shared_bytes.include(other.dynamic_shared_bytes);
  for (const auto& [name, count] : other.kernel_counts) kernel_counts[name].include(count);
  for (const LaunchGroup& group : other.geometries) group_of(group.geometry)->include(group);
  predecessor.include(other.predecessor);
  energy.joules += other.energy.joules;
  energy.ticks += other.energy.ticks;
  host_waited += other.host_waited;
  launch_delay.include(other.launch_delay);
  notice_delay.include(other.notice_delay);
  serialised += other.serialised;
  overlapped += other.overlapped;
}

LaunchGroup* Measures::group_of(const Geometry& geometry, size_t most) {
  const auto found = std::ranges::lower_bound(geometries, geometry, {}, &LaunchGroup::geometry);
  if (found != geometries.end() && found->geometry == geometry) return &*found;
  return geometries.size() < most ? &*geometries.insert(found, {geometry}) : nullptr;
}

void LaunchGroup::include(const LaunchGroup& other) {
  constexpr size_t kMaxSamples = 64;
  calls += other.calls;
  ticks += other.ticks;
  for (const auto& [name, count] : other.kernel_counts) kernel_counts[name].include(count);
  if (samples.size() < kMaxSamples) samples.insert(samples.end(), other.samples.begin(), other.samples.end());
}

uint32_t Predecessor::hash_for(std::string_view name) { return hash_of(name) | 1U; }

void Predecessor::include(const Predecessor& other) {
  if (hash == other.hash)
    lead += other.lead;
  else if (other.lead > lead)
    *this = {other.hash, other.lead - lead};
  else
    lead -= other.lead;
}

void Part::include(const Part& other) {
  calls += other.calls;
  ticks += other.ticks;
  for (const auto& [name, sum] : other.sums) sums[name] += sum;
}

void KernelCount::include(const KernelCount& other) {
  values.include(other.values);
  sum += other.sum;
  ticks += other.ticks;
  weighted += other.weighted;
  is_additive = other.is_additive;
}

double KernelCount::mean() const {
  return is_additive || ticks == 0 ? sum / static_cast<double>(values.count)
                                   : weighted / static_cast<double>(ticks);
}

void Statistics::include(const Statistics& other) {
  if (other.count == 0) return;
  if (count == 0) {
    *this = other;
    return;
  }
  const double step = other.mean - mean;
  const double weight = static_cast<double>(other.count) / static_cast<double>(count + other.count);
  squared_deviations += other.squared_deviations + step * step * static_cast<double>(count) * weight;
  mean += step * weight;
  count += other.count;
  least = std::min(least, other.least);
  greatest = std::max(greatest, other.greatest);
}

double Statistics::standard_deviation() const {
  return std::sqrt(squared_deviations / static_cast<double>(count));
}

}  // namespace gpuprof::profile
