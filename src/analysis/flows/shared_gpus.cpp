#include "analysis/flows/shared_gpus.hpp"

namespace gpuprof::flows {

void SharedGpus::add_stream(const events::Definitions& definitions, const events::Location& stream,
                            uint32_t location) {
  const auto context = definitions.groups.find(stream.group);
  const auto owner = definitions.groups.find(definitions.process_of(stream));
  if (context == definitions.groups.end() || owner == definitions.groups.end() || context == owner) return;
  const uint32_t process = graph_.locations[location].process;
  Gpu& gpu = gpus_
                 .try_emplace({owner->second.node, context->second.node},
                              Gpu{static_cast<uint32_t>(gpus_.size()), process})
                 .first->second;
  gpu.is_shared |= gpu.first_process != process;
  gpu_of_[location] = &gpu;
}

std::optional<uint32_t> SharedGpus::shared_gpu_of(uint32_t location) const {
  const auto found = gpu_of_.find(location);
  return found != gpu_of_.end() && found->second->is_shared ? std::optional(found->second->number)
                                                            : std::nullopt;
}

void SharedGpus::add(const Work& work) {
  const std::lock_guard lock(mutex_);
  work_.add(work);
}

// Work that did not have to wait keeps no place in the order of turns, which another run would not keep
// either.
void SharedGpus::finish() {
  Graph::Log log(graph_);
  const auto process_of = [&](const Work& work) { return graph_.locations[work.location].process; };
  // The last work of the last two processes to have a turn.
  std::array<std::optional<Work>, 2> last;
  for (work_.finish(); work_.front() != nullptr; work_.pop()) {
    const Work work = *work_.front();
    const std::optional<Work> rival = last[last[0] && process_of(*last[0]) == process_of(work) ? 1 : 0];
    if (rival && rival->gpu == work.gpu && work.is_late && rival->end > work.ready)
      log.add(
          {{rival->location, rival->end}, work.location, work.idle_from, work.start, WaitKind::shared_gpu});
    last = {work, rival};
  }
  log.flush();
}

}  // namespace gpuprof::flows
