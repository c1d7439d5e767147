#include "profile/sum.hpp"

#include <stdexcept>
#include <utility>

namespace gpuprof::profile {
namespace {

void renumber(std::vector<Count>& counts, const std::vector<uint32_t>& counters) {
  const std::vector<Count> old = std::exchange(counts, {});
  for (size_t i = 0; i < old.size(); ++i) {
    if (counts.size() <= counters[i]) counts.resize(counters[i] + 1);
    counts[counters[i]] = old[i];
  }
}

}  // namespace

std::vector<PathId> Sum::add(Profile part, const std::string& source) {
  Profile& sum = table_.profile();
  if (std::exchange(is_empty_, false)) {
    sum.creator = part.creator;
    sum.ticks_per_second = part.ticks_per_second;
  } else if (sum.ticks_per_second != part.ticks_per_second) {
    throw std::runtime_error("the clock of " + source + " has " + std::to_string(part.ticks_per_second) +
                             " ticks a second, and that of the rest of the run has " +
                             std::to_string(sum.ticks_per_second));
  }
  sum.length = std::max(sum.length, part.length);
  for (auto [from, to] : {std::pair(&part.gaps, &sum.gaps), std::pair(&part.notes, &sum.notes)}) {
    for (std::string& remark : *from) {
      if (remarks_.insert(remark).second) to->push_back(std::move(remark));
    }
  }

  std::vector<uint32_t> counters;
  for (const std::string& name : part.counters) counters.push_back(table_.counter(name));
  std::vector<uint32_t> regions;
  for (const events::Region& region : part.regions) regions.push_back(table_.region(region));
  std::vector<PathId> paths = {kRoot};
  for (size_t id = 1; id < part.paths.size(); ++id) {
    Path& path = part.paths[id];
    path.parent = paths[path.parent];
    path.region = regions[path.region];
    paths.push_back(table_.path(path));
  }

  for (LocationProfile& location : part.locations) {
    location.process += sum.processes.size();
    for (auto& [path, measures] : location.paths) {
      path = paths[path];
      renumber(measures.counts, counters);
    }
    sum.locations.push_back(std::move(location));
  }
  for (InstructionProfile& instruction : part.instructions) {
    instruction.line += sum.lines.size();
    sum.instructions.push_back(std::move(instruction));
  }
  for (LineProfile& line : part.lines) {
    line.kernel = regions[line.kernel];
    sum.lines.push_back(std::move(line));
  }
  for (HostLine& line : part.host_lines) {
    line.region = regions[line.region];
    sum.host_lines.push_back(std::move(line));
  }
  for (BlockProfile& blocks : part.blocks) {
    blocks.kernel = regions[blocks.kernel];
    blocks.process += sum.processes.size();
    sum.blocks.push_back(std::move(blocks));
  }
  for (Process& process : part.processes) sum.processes.push_back(std::move(process));
  return paths;
}

std::vector<bool> find_twins(std::span<const Process> processes, std::span<const Process> others) {
  std::map<std::pair<std::string, uint64_t>, std::vector<size_t>> namesakes;
  for (size_t i = 0; i < processes.size(); ++i) {
    if (processes[i].pid) namesakes[{processes[i].host, *processes[i].pid}].push_back(i);
  }
  std::vector<bool> is_twin(processes.size());
  for (const Process& other : others) {
    const auto found = other.pid ? namesakes.find({other.host, *other.pid}) : namesakes.end();
    if (found == namesakes.end()) continue;
    is_twin[std::ranges::min(found->second, {}, [&](size_t i) {
      return elapsed(processes[i].begin, other.begin) + elapsed(other.begin, processes[i].begin);
    })] = true;
  }
  return is_twin;
}

}  // namespace gpuprof::profile
