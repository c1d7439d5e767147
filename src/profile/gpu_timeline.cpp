#include "profile/gpu_timeline.hpp"

#include <utility>

namespace gpuprof::profile {

void GpuTimeline::suspect(LocationIndex thread, NodeId node, Ticks time) {
  std::vector<NodeId>& suspects = suspects_of(thread);
  if (node >= held_.size()) held_.resize(node + 1);
  if (held_[node] == 0 && time > 0) suspects.push_back(node);
  held_[node] += time;
}

// A thread that did not end an earlier gap is cleared of it only here, so that a gap costs no work for each.
std::vector<NodeId>& GpuTimeline::suspects_of(LocationIndex thread) {
  if (thread >= suspects_.size()) suspects_.resize(thread + 1);
  Suspects& suspects = suspects_[thread];
  if (std::exchange(suspects.gap, gap_) != gap_) {
    for (const NodeId node : suspects.nodes) held_[node] = 0;
    suspects.nodes.clear();
  }
  return suspects.nodes;
}

void GpuTimeline::end_gap(Ticks time, LocationIndex thread, NodeId root, Nodes& nodes) {
  move_to(time);
  Ticks left = now_ - gap_start_;
  use_.idle += left;
  const std::vector<NodeId>& suspects = suspects_of(thread);
  Ticks held = 0;
  for (const NodeId node : suspects) held += held_[node];
  // The thread has run on past the gap if the work was reported late.
  const double scale = held > left ? static_cast<double>(left) / static_cast<double>(held) : 1;
  for (const NodeId node : suspects) {
    const Ticks share = std::min(left, static_cast<Ticks>(static_cast<double>(held_[node]) * scale));
    // What the GPU did in a pause is not known.
    if (nodes[node].role == Role::pauses) {
      use_.idle -= share;
    } else {
      nodes[node].measures.gpu_idle += share;
    }
    left -= share;
  }
  nodes[root].measures.gpu_idle += left;
  gap_start_ = now_;
  ++gap_;
}

GpuTimeline::Reading GpuTimeline::start_work(Ticks time, Role role) {
  move_to(time);
  ++running_;
  computing_ += role == Role::computes ? 1 : 0;
  return reading_;
}

GpuTimeline::Reading GpuTimeline::finish_work(Ticks time, Role role) {
  move_to(time);
  if (--running_ == 0) gap_start_ = now_;
  computing_ -= role == Role::computes ? 1 : 0;
  return reading_;
}

void GpuTimeline::set_serialised(Ticks time, bool is_serialised) {
  move_to(time);
  is_serialised_ = is_serialised;
}

void GpuTimeline::move_to(Ticks time) {
  const Ticks step = elapsed(now_, time);
  now_ += step;
  if (!is_idle()) use_.busy += step;
  if (computing_ > 0) use_.computing += step;
  if (is_serialised_) {
    reading_.serialised += step;
  } else if (computing_ > 0) {
    reading_.computing += step;
  }
}

}  // namespace gpuprof::profile
