#include "decode/process_info.hpp"

#include "common/overloaded.hpp"

namespace gpuprof::decode {

bool ProcessInfo::keep(spool::Packet& packet) {
  ProcessInfo& info = *this;
  bool is_kept = true;
  const Overloaded keep{
      [&](spool::Process& process) { info.process = std::move(process); },
      [&](spool::ClockSample& sample) { info.clock_samples.push_back(sample); },
      [&](spool::Thread& thread) {
        // The sampler may describe it before it knows that.
        thread.sequence = std::max(thread.sequence, info.threads[thread.index].sequence);
        info.threads[thread.index] = thread;
      },
      [&](spool::FiberUse& use) { info.threads_with_fibers.insert(use.thread); },
      [&](spool::Module& module) { info.modules.push_back(std::move(module)); },
      [&](spool::CallName& call) { info.calls[call.id] = call, info.has_constructs |= call.address != 0; },
      [&](spool::CallStack& stack) { info.call_stacks[stack.id] = std::move(stack.addresses); },
      [&](spool::KernelName& kernel) {
        info.kernels.insert(info.kernel_names[kernel.id] = std::move(kernel.mangled));
      },
      [&](spool::Sampling& how) { info.sampling = how; },
      [&](spool::PythonCode& code) { info.python_codes[code.id] = code; },
      [&](spool::KernelStub& stub) { info.kernel_stubs.push_back(stub); },
      [&](spool::Loss& loss) {
        info.losses[loss.description] = {info.losses[loss.description].count + loss.count, loss.was_told};
      },
      [&](spool::Note& note) {
        info.notes[note.text] = {info.notes[note.text].count + note.count, note.was_told};
      },
      [&](spool::Serialisation& /*change*/) { info.was_serialised = true, is_kept = false; },
      [&](spool::Exit& exit) { info.exit = exit; },
      [&](events::Gpu& gpu) { info.gpus[gpu.ordinal] = gpu; },
      [&](events::GpuContext& context) { info.contexts[context.id] = context; },
      [&](spool::Pause& pause) {
        info.pause_count += pause.begins && !pause.is_unasked ? 1 : 0, is_kept = false;
      },
      [&](spool::Label& label) { info.labels[label.id] = label; },
      [&](spool::Metadata& entry) { info.metadata[entry.name] = entry.value; },
      [&](spool::LocationName& named) {
        (named.is_stream ? info.stream_names : info.thread_names)[named.id] = named.name;
      },
      [&](spool::CpuEvent& event) {
        if (info.cpu_events.size() < UINT8_MAX) info.cpu_events.push_back(event.name);
      },
      [&](spool::Throttled& function) { info.throttled.emplace(function.address, function.ticks); },
      [&](spool::Rank& rank) { info.rank = rank; },
      [&](spool::RankProgress& progress) { info.rank_stage = progress.stage; },
      [&](spool::Communicator& comm) { info.communicators[comm.index] = comm; },
      [&](spool::Window& window) { info.windows[window.index] = window; },
      [&](spool::RankGroup& group) { info.rank_groups[group.index] = group; },
      [&](spool::ClockOffset& offset) { info.clock_offsets.push_back(offset); },
      [&](spool::RunFolder& folder) { info.run_folder = folder.path; },
      [&](spool::Death& /*unused*/) { info.has_died = true; },
      [&](spool::Dismissal& /*unused*/) { info.is_dismissed = true; },
      [](spool::SaveRequest& /*unused*/) {},
      [&](events::GpuMetric& metric) { info.gpu_metrics[metric.id] = metric; },
      [&](events::LineCounts& line) {
        std::map<uint32_t, double>& sums =
            info.line_counts[{line.kernel, line.instruction, {line.file, line.line}, line.routine}];
        for (size_t i = 0; i < line.counts.size(); ++i) sums[line.counts.metrics[i]] += line.counts.values[i];
      },
      [&](spool::AttributeName& named) { info.attributes[named.id] = named.attribute; },
      [&](auto& /*timed*/) { is_kept = false; },
  };
  std::visit(keep, packet);
  return is_kept;
}

}  // namespace gpuprof::decode
