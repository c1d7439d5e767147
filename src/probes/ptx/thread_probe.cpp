#include <algorithm>
#include <utility>

#include "probes/ptx/counting_probes.hpp"
#include "probes/ptx/usual_path.hpp"

namespace gpuprof::ptx {
namespace {

class ThreadProbe final : public Probe {
 public:
  ThreadProbe(const CountingSite& site, bool is_alone)
      : site_(site), counters_(site.counters), is_alone_(is_alone) {}

  void instrument(Twin& twin) override {
    const BasicBlocks& blocks = site_.blocks;
    const Placement placement = place_counters(blocks.graph, blocks.nesting);
    std::vector<Value> threads(blocks.size());
    for (const uint32_t block : placement.counted) {
      threads[block] = counters_.new_counter(blocks.nesting[block].depth);
      blocks.at_start(twin, block, counters_.count(threads[block]));
    }
    if (is_alone_ && twin.function().is_kernel) spare_usual_path(placement, threads);
    for (auto [block, parts] : placement.derived) {
      for (auto& [part, sign] : parts) part = threads[part];
      threads[block] = counters_.new_sum(parts);
    }
    if (twin.function().is_kernel) counters_.attribute(site_.first_line(), "threads_launched", threads[0], 1);
    for (size_t block = 0; block < blocks.size(); ++block) {
      depth_ = blocks.nesting[block].depth;
      known_.clear();
      size_t scope = 0;
      for (const Statement* statement : blocks.instructions[block]) {
        // Inline assembly may have registers of the same names.
        if (std::exchange(scope, statement->scope) != statement->scope) known_.clear();
        count_instruction(twin, *statement, threads[block]);
        forget_results_of(*statement);
      }
    }
  }

 private:
  using Value = Counters::Value;
  // A guard, and the register and the space of a generic address or else "".
  using Condition = std::tuple<std::string, std::string_view, Space>;

  // In a kernel of short threads, adding the counters up is most of the cost.
  void spare_usual_path(const Placement& placement, std::vector<Value>& threads) {
    std::set<uint32_t> path = usual_path(site_.blocks, Counters::kMostOnes);
    std::erase_if(path, [&](uint32_t block) { return std::ranges::count(placement.counted, block) == 0; });
    if (!path.contains(0)) return;
    std::vector<Value> ones;
    for (const uint32_t block : path) ones.push_back(threads[block]);
    const Value spared = counters_.leave_out(ones);
    for (const uint32_t block : path) threads[block] = counters_.new_sum({{threads[block], 1}, {spared, 1}});
  }

  void count_instruction(Twin& twin, const Statement& statement, Value threads) {
    const Instruction instruction(statement);
    if (instruction.kind == InstructionClass::none) return;
    const SourceLine line = site_.module.line_of(statement);
    counters_.attribute(line, "thread_instructions_" + std::string(name_of(instruction.kind)), threads, 1);
    if (instruction.work.empty() && instruction.accesses.empty()) return;
    if (!statement.guard.empty()) threads = threads_with(twin, statement, nullptr, Space::generic);
    for (const auto& [quantity, weight] : instruction.work)
      counters_.attribute(line, quantity, threads, weight);
    for (const Access& access : instruction.accesses) {
      const auto add_bytes = [&](Space space, Value value, int64_t sign) {
        const std::string name(name_of(space));
        if (access.reads) counters_.attribute(line, name + "_read_bytes", value, sign * access.bytes);
        if (access.writes) counters_.attribute(line, name + "_write_bytes", value, sign * access.bytes);
      };
      Value units = threads;
      if (!access.bytes_register.empty()) {
        units = counters_.new_total();
        twin.before(statement,
                    counters_.add(units, statement.guard, std::string(access.bytes_register), depth_));
      }
      add_bytes(access.space == Space::generic ? Space::global : access.space, units, 1);
      if (access.space != Space::generic) continue;
      for (const Space space : {Space::shared, Space::local}) {
        const Value there = threads_with(twin, statement, &access, space);
        add_bytes(space, there, 1);
        add_bytes(Space::global, there, -1);
      }
    }
  }

  // Those whose guard holds and, with an access, whose address is of this space.
  Value threads_with(Twin& twin, const Statement& statement, const Access* access, Space space) {
    const auto [entry, is_new] =
        known_.try_emplace({statement.guard, access != nullptr ? access->address[1] : "", space});
    if (!is_new) return entry->second;
    std::string code = copy_guard(statement.guard, "%gpuprof_q");
    if (access != nullptr)
      code += site_.operands.copy_address(statement, access->address, "%gpuprof_x") +
              require_space(space, "%gpuprof_x", "%gpuprof_q");
    entry->second = counters_.new_counter(depth_);
    twin.before(statement, fixed(code));
    twin.before(statement, counters_.count(entry->second, "%gpuprof_q"));
    return entry->second;
  }

  // A later instruction shares a counter only while the registers of its condition stay as they are.
  void forget_results_of(const Statement& statement) {
    const std::vector<Tokens> operands = known_.empty() ? std::vector<Tokens>() : statement.operands();
    if (operands.empty() || operands.front().front() == "[") return;
    for (const std::string_view result : operands.front()) {
      std::erase_if(known_, [&](const auto& entry) {
        return std::get<0>(entry.first).ends_with(result) || std::get<1>(entry.first) == result;
      });
    }
  }

  const CountingSite& site_;
  Counters& counters_;
  const bool is_alone_;
  uint32_t depth_ = 0;
  std::map<Condition, Value> known_;
};

}  // namespace

std::unique_ptr<Probe> thread_probe(const CountingSite& site, bool is_alone) {
  return std::make_unique<ThreadProbe>(site, is_alone);
}

}  // namespace gpuprof::ptx
