#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "spool/records.hpp"

namespace gpuprof::decode {

// What a spool says of its process, apart from its events.
struct ProcessInfo {
  struct Count {
    uint64_t count = 0;
    bool was_told = false;
  };

  spool::Process process;
  std::vector<spool::ClockSample> clock_samples;
  std::optional<spool::Exit> exit;
  bool has_died = false;
  bool is_dismissed = false;
  std::map<uint32_t, spool::Thread> threads;
  std::set<uint32_t> threads_with_fibers;
  std::vector<spool::Module> modules;
  std::vector<spool::KernelStub> kernel_stubs;
  std::unordered_map<uint32_t, spool::CallName> calls;
  // Some are of OpenMP or OpenACC, and stand for the functions that the compiler makes of their bodies.
  bool has_constructs = false;
  std::unordered_map<uint32_t, std::vector<uint64_t>> call_stacks;
  std::unordered_map<uint32_t, std::string> kernel_names;
  // The same names.
  std::set<std::string> kernels;
  std::optional<spool::Sampling> sampling;
  std::unordered_map<uint32_t, spool::PythonCode> python_codes;
  std::map<uint32_t, events::Gpu> gpus;
  std::map<uint32_t, events::GpuContext> contexts;
  bool was_serialised = false;
  uint64_t pause_count = 0;
  std::unordered_map<uint32_t, events::Attribute> attributes;
  std::unordered_map<uint32_t, spool::Label> labels;
  std::map<std::string, std::string> metadata;
  std::map<uint64_t, std::string> thread_names;
  std::map<uint64_t, std::string> stream_names;
  std::vector<std::string> cpu_events;
  // The address of each function, and when.
  std::multimap<uint64_t, uint64_t> throttled;
  std::optional<spool::Rank> rank;
  std::optional<spool::RankStage> rank_stage;
  std::map<uint32_t, spool::Communicator> communicators;
  std::map<uint32_t, spool::Window> windows;
  std::map<uint32_t, spool::RankGroup> rank_groups;
  std::vector<spool::ClockOffset> clock_offsets;
  std::string run_folder;
  std::map<uint32_t, events::GpuMetric> gpu_metrics;
  // By kernel, instruction, line and routine, and then by metric.
  std::map<std::tuple<std::string, events::MachineInstruction, events::SourceLine, std::string>,
           std::map<uint32_t, double>>
      line_counts;
  std::map<std::string, Count> losses;
  std::map<std::string, Count> notes;

  // What the spool's reader says of it.
  std::string damage;

  // False for a packet that has a time, of which there may be more than memory holds.
  bool keep(spool::Packet& packet);

  // A thread's records may come before its description.
  spool::Thread thread(uint32_t index) const {
    return threads.contains(index) ? threads.at(index)
                                   : spool::Thread{index, index == 0 ? process.pid : 0, UINT64_MAX};
  }
  bool is_cut_short() const { return !exit && (!is_dismissed || rank); }
  uint64_t first_ticks() const { return clock_samples.empty() ? 0 : clock_samples.front().ticks; }
  // The last moment at which the process is known to have lived.
  uint64_t last_ticks() const {
    return exit ? exit->ticks : clock_samples.empty() ? 0 : clock_samples.back().ticks;
  }
};

}  // namespace gpuprof::decode
