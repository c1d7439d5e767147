#include <fmt/format.h>

#include <algorithm>

#include "probes/ptx/counting_probes.hpp"

namespace gpuprof::ptx {
namespace {

constexpr const char* kFindFirstThread = R"(	mov.u32 %gpuprof_a, %tid.x;
	mov.u32 %gpuprof_b, %tid.y;
	mov.u32 %gpuprof_c, %tid.z;
	or.b32 %gpuprof_a, %gpuprof_a, %gpuprof_b;
	or.b32 %gpuprof_a, %gpuprof_a, %gpuprof_c;
	setp.eq.u32 %gpuprof_p, %gpuprof_a, 0;
)";

// Sets %gpuprof_p in the first lane of a warp that splits here. Lanes differ in a table's index if they do
// not all match.
std::string find_split(const Statement& branch) {
  const std::string agree =
      branch.operation() == "brx"
          ? fmt::format("\tmatch.all.sync.b32 %gpuprof_a|%gpuprof_p, {}, %gpuprof_active;\n",
                        text_of(branch.operands().front()))
          : fmt::format("\tvote.sync.uni.pred %gpuprof_p, {}, %gpuprof_active;\n", branch.guard);
  return Counters::kElect + agree +
         "\tnot.pred %gpuprof_p, %gpuprof_p;\n\tand.pred %gpuprof_p, %gpuprof_p, %gpuprof_leads;\n";
}

// Warps split and join, so no block's count follows from the others', as that of its threads does.
class WarpProbe final : public Probe {
 public:
  explicit WarpProbe(const CountingSite& site) : site_(site), counters_(site.counters) {}

  void instrument(Twin& twin) override {
    const BasicBlocks& blocks = site_.blocks;
    Counters::Value entering = kNone;
    if (twin.function().is_kernel) {
      entering = count_warps(twin, 0);
      counters_.attribute(site_.first_line(), "warps_launched", entering, 1);
      const Counters::Value first_threads = counters_.new_counter(0);
      twin.at_entry(fixed(kFindFirstThread));
      twin.at_entry(counters_.count_once(first_threads, "%gpuprof_p"));
      counters_.attribute(site_.first_line(), "blocks_launched", first_threads, 1);
    }
    for (size_t block = 1; block < blocks.size(); ++block) {
      Counters::Value warps = block == 1 && blocks.nesting[1].depth == 0 ? entering : kNone;
      for (const Statement* statement : blocks.instructions[block]) {
        const InstructionClass kind = Instruction(*statement).kind;
        if (kind == InstructionClass::none) continue;
        if (warps == kNone) warps = count_warps(twin, block);
        const SourceLine line = site_.module.line_of(*statement);
        counters_.attribute(line, "instructions_" + std::string(name_of(kind)), warps, 1);
        if (kind != InstructionClass::branch || statement->has_modifier("uni")) continue;
        const Counters::Value splits = counters_.new_counter(blocks.nesting[block].depth);
        twin.before(*statement, fixed(find_split(*statement)));
        twin.before(*statement, counters_.count_once(splits, "%gpuprof_p"));
        counters_.attribute(line, "divergent_branches", splits, 1);
      }
    }
  }

 private:
  static constexpr Counters::Value kNone = UINT32_MAX;

  Counters::Value count_warps(Twin& twin, size_t block) {
    const Counters::Value warps = counters_.new_counter(site_.blocks.nesting[block].depth);
    site_.blocks.at_start(twin, block, fixed(Counters::kElect));
    site_.blocks.at_start(twin, block, counters_.count_once(warps, "%gpuprof_leads"));
    return warps;
  }

  const CountingSite& site_;
  Counters& counters_;
};

}  // namespace

std::unique_ptr<Probe> warp_probe(const CountingSite& site) { return std::make_unique<WarpProbe>(site); }

}  // namespace gpuprof::ptx
