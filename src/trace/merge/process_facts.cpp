#include "trace/merge/process_facts.hpp"

#include "common/overloaded.hpp"

namespace gpuprof::trace {

namespace {

void add_pause(std::vector<TimeSpan>& pauses, const spool::Pause& pause) {
  const bool is_paused = !pauses.empty() && pauses.back().last == UINT64_MAX;
  if (pause.begins && !is_paused) pauses.push_back({pause.ticks, UINT64_MAX});
  if (!pause.begins && is_paused) pauses.back().last = std::max(pause.ticks, pauses.back().first);
}

}  // namespace

void keep_fact(spool::Fact& fact, ProcessFacts& facts, EventFacts& receiver) {
  const Overloaded keep{
      [&](spool::Process& process) { facts.process = std::move(process); },
      [&](spool::ClockSample& sample) { facts.clock_samples.push_back(sample); },
      [&](spool::Thread& thread) { facts.threads[thread.index] = thread; },
      [&](spool::Module& module) { facts.modules.push_back(std::move(module)); },
      [&](spool::CallName& call) { facts.calls[call.id] = call; },
      [&](spool::CallStack& stack) { facts.call_stacks[stack.id] = std::move(stack.addresses); },
      [&](spool::KernelName& kernel) { facts.kernel_names[kernel.id] = std::move(kernel.mangled); },
      [&](spool::KernelStub& stub) { facts.kernel_stubs.push_back(stub); },
      [&](spool::Loss& loss) {
        facts.losses[loss.description] = {facts.losses[loss.description].count + loss.count, loss.was_told};
      },
      [&](spool::Note& note) {
        facts.notes[note.text] = {facts.notes[note.text].count + note.count, note.was_told};
      },
      [&](spool::Serialisation& change) { facts.serialisations.push_back(change); },
      [&](spool::Exit& exit) { facts.exit = exit; },
      [&](events::Gpu& gpu) { facts.gpus[gpu.ordinal] = gpu; },
      [&](events::GpuContext& context) { facts.contexts[context.id] = context; },
      [&](spool::Pause& pause) { add_pause(facts.pauses, pause); },
      [&](spool::Label& label) { facts.labels[label.id] = label; },
      [&](spool::Metadata& entry) { facts.metadata[entry.name] = entry.value; },
      [&](spool::LocationName& named) {
        (named.is_stream ? facts.stream_names : facts.thread_names)[named.id] = named.name;
      },
      [&](spool::CpuEvent& event) {
        if (facts.cpu_events.size() < UINT8_MAX) facts.cpu_events.push_back(event.name);
      },
      [&](spool::Throttled& function) { facts.throttled.emplace(function.address, function.ticks); },
      [&](spool::Rank& rank) { facts.rank = rank; },
      [&](spool::RankProgress& progress) { facts.rank_stage = progress.stage; },
      [&](spool::Communicator& comm) { facts.communicators[comm.index] = comm; },
      [&](spool::ClockOffset& offset) { facts.clock_offsets.push_back(offset); },
      [&](spool::RunFolder& folder) { facts.run_folder = folder.path; },
      [&](spool::Death& /*unused*/) { facts.has_died = true; },
      [](spool::SaveRequest& /*unused*/) {},
      [&](events::GpuMetric& metric) { facts.gpu_metrics[metric.id] = metric; },
      [&](events::LineCounts& line) {
        std::map<uint32_t, double>& sums = facts.line_counts[{line.kernel, {line.file, line.line}}];
        for (size_t i = 0; i < line.counts.size(); ++i) sums[line.counts.metrics[i]] += line.counts.values[i];
      },
      [&](events::KernelCounts& counts) { receiver.add(counts); },
      [&](events::TrackSample& sample) { receiver.add(sample); },
      [&](events::ThreadBlocks& blocks) { receiver.add(blocks); },
      [&](events::GpuWork& work) { receiver.add(work); },
      [&](events::MemoryChange& change) { receiver.add(change); },
      [&](spool::RangeEdge& edge) { receiver.add(edge); },
  };
  std::visit(keep, fact);
}

ProcessFacts read_process_facts(spool::Reader& spool, EventFacts& receiver) {
  ProcessFacts facts;
  spool.read_facts([&](spool::Fact&& fact) { keep_fact(fact, facts, receiver); });
  for (spool::Module& module : facts.modules) {
    if (!module.copy.empty()) module.copy = spool.path().parent_path() / spool::kModulesName / module.copy;
  }
  // A process that was killed may have written a thread's records before it described the thread.
  for (const uint32_t index : spool.threads())
    facts.threads.try_emplace(index, spool::Thread{index, 0, UINT64_MAX});
  facts.threads.try_emplace(0, spool::Thread{0, facts.process.pid, UINT64_MAX});
  return facts;
}

}  // namespace gpuprof::trace
