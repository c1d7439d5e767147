#include "decode/process_facts.hpp"

#include "common/overloaded.hpp"

namespace gpuprof::decode {

bool ProcessFacts::keep(spool::Fact& fact) {
  ProcessFacts& facts = *this;
  bool is_kept = true;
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
      [&](spool::Serialisation& /*change*/) { facts.was_serialised = true, is_kept = false; },
      [&](spool::Exit& exit) { facts.exit = exit; },
      [&](events::Gpu& gpu) { facts.gpus[gpu.ordinal] = gpu; },
      [&](events::GpuContext& context) { facts.contexts[context.id] = context; },
      [&](spool::Pause& pause) { facts.pause_count += pause.begins ? 1 : 0, is_kept = false; },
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
      [&](spool::AttributeName& named) { facts.attributes[named.id] = named.attribute; },
      [&](auto& /*timed*/) { is_kept = false; },
  };
  std::visit(keep, fact);
  return is_kept;
}

}  // namespace gpuprof::decode
