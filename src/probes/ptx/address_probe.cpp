#include <fmt/core.h>

#include <bit>

#include "probes/ptx/counting_probes.hpp"

namespace gpuprof::ptx {
namespace {

constexpr std::array kAddressQuantities = {"global_load_sectors", "global_store_sectors", "excess_sectors",
                                           "shared_wavefronts", "bank_conflicts"};

// Among the lanes of %gpuprof_taking, only the first with each value of %gpuprof_a stay there, and keep
// %gpuprof_q.
constexpr const char* kKeepDistinct = R"(	match.any.sync.b32 %gpuprof_a, %gpuprof_a, %gpuprof_active;
	and.b32 %gpuprof_a, %gpuprof_a, %gpuprof_taking;
	and.b32 %gpuprof_a, %gpuprof_a, %gpuprof_lower;
	setp.eq.and.u32 %gpuprof_q, %gpuprof_a, 0, %gpuprof_q;
	vote.sync.ballot.b32 %gpuprof_taking, %gpuprof_q, %gpuprof_active;
)";

// Each of these two leaves what the warp's access takes in %gpuprof_b, and how much of that is waste in
// %gpuprof_c.
std::string count_sectors(uint32_t bytes) {
  return fmt::format(R"(	popc.b32 %gpuprof_c, %gpuprof_taking;
	mad.lo.u32 %gpuprof_c, %gpuprof_c, {}, 31;
	shr.u32 %gpuprof_c, %gpuprof_c, 5;
	shr.u64 %gpuprof_x, %gpuprof_x, 5;
	cvt.u32.u64 %gpuprof_a, %gpuprof_x;
{}	popc.b32 %gpuprof_b, %gpuprof_taking;
	min.u32 %gpuprof_c, %gpuprof_c, %gpuprof_b;
	sub.u32 %gpuprof_c, %gpuprof_b, %gpuprof_c;
)",
                     bytes, kKeepDistinct);
}

// A pass serves 128 bytes, so wide accesses go by halves or quarters of a warp. A lane's turn is the number
// of earlier lanes of its part that want another word of its bank, and each turn of a part is a pass.
std::string count_wavefronts(uint32_t bytes) {
  const int word_bits = std::countr_zero(std::max(std::bit_ceil(bytes), 4U));
  const int lane_bits = 7 - word_bits;
  return fmt::format(R"(	mov.u32 %gpuprof_b, %laneid;
	shr.u32 %gpuprof_b, %gpuprof_b, {1};
	shl.b32 %gpuprof_b, %gpuprof_b, 24;
	cvt.u32.u64 %gpuprof_c, %gpuprof_x;
	bfe.u32 %gpuprof_a, %gpuprof_c, {0}, 20;
	or.b32 %gpuprof_a, %gpuprof_a, %gpuprof_b;
{2}	bfe.u32 %gpuprof_a, %gpuprof_c, {0}, {1};
	or.b32 %gpuprof_a, %gpuprof_a, %gpuprof_b;
	match.any.sync.b32 %gpuprof_a, %gpuprof_a, %gpuprof_active;
	and.b32 %gpuprof_a, %gpuprof_a, %gpuprof_taking;
	and.b32 %gpuprof_a, %gpuprof_a, %gpuprof_lower;
	popc.b32 %gpuprof_c, %gpuprof_a;
	or.b32 %gpuprof_a, %gpuprof_c, %gpuprof_b;
{2}	popc.b32 %gpuprof_b, %gpuprof_taking;
	setp.ne.and.u32 %gpuprof_q, %gpuprof_c, 0, %gpuprof_q;
	vote.sync.ballot.b32 %gpuprof_c, %gpuprof_q, %gpuprof_active;
	popc.b32 %gpuprof_c, %gpuprof_c;
)",
                     word_bits, lane_bits, kKeepDistinct);
}

class AddressProbe final : public Probe {
 public:
  explicit AddressProbe(const CountingSite& site) : site_(site), counters_(site.counters) {}

  void instrument(Twin& twin) override {
    for (const char* quantity : kAddressQuantities) counters_.declare(quantity);
    twin.at_entry(fixed("\t.reg .b32 %gpuprof_taking, %gpuprof_lower;\n"));
    for (size_t block = 0; block < site_.blocks.size(); ++block) {
      for (const Statement* statement : site_.blocks.instructions[block]) {
        const Instruction instruction(*statement);
        if (!instruction.is_plain_access) continue;
        const Access& access = instruction.accesses.front();
        for (const Space space : {Space::global, Space::shared}) {
          if (access.reads != access.writes && (access.space == space || access.space == Space::generic))
            examine(twin, *statement, access, space, site_.blocks.nesting[block].depth);
        }
      }
    }
  }

 private:
  void examine(Twin& twin, const Statement& statement, const Access& access, Space space, uint32_t depth) {
    const std::string done = twin.new_label();
    std::string code = site_.operands.copy_address(statement, access.address, "%gpuprof_x") +
                       copy_guard(statement.guard, "%gpuprof_q");
    if (access.space == Space::generic) code += require_space(space, "%gpuprof_x", "%gpuprof_q");
    code += Counters::kElect;
    code +=
        "\tmov.u32 %gpuprof_lower, %lanemask_lt;\n\tvote.sync.ballot.b32 %gpuprof_taking, %gpuprof_q, "
        "%gpuprof_active;\n";
    if (access.space == Space::generic)
      code += "\tsetp.eq.u32 %gpuprof_p, %gpuprof_taking, 0;\n\t@%gpuprof_p bra " + done + ";\n";
    const bool is_global = space == Space::global;
    code += is_global ? count_sectors(access.bytes) : count_wavefronts(access.bytes);
    twin.before(statement, fixed(code + "\tsetp.ne.and.u32 %gpuprof_p, %gpuprof_c, 0, %gpuprof_leads;\n"));

    const SourceLine line = site_.module.line_of(statement);
    const char* const taken = !is_global     ? "shared_wavefronts"
                              : access.reads ? "global_load_sectors"
                                             : "global_store_sectors";
    twin.before(statement, counters_.add(total_of(line, taken), "%gpuprof_leads", "%gpuprof_b", depth));
    twin.before(statement, counters_.add(total_of(line, is_global ? "excess_sectors" : "bank_conflicts"),
                                         "%gpuprof_p", "%gpuprof_c", depth));
    if (access.space == Space::generic) twin.before(statement, fixed(done + ":\n"));
  }

  Counters::Value total_of(const SourceLine& line, const std::string& quantity) {
    const auto [entry, is_new] = totals_.try_emplace({line, quantity});
    if (is_new) counters_.attribute(line, quantity, entry->second = counters_.new_total(), 1);
    return entry->second;
  }

  const CountingSite& site_;
  Counters& counters_;
  std::map<std::pair<SourceLine, std::string>, Counters::Value> totals_;
};

}  // namespace

std::unique_ptr<Probe> address_probe(const CountingSite& site) {
  return std::make_unique<AddressProbe>(site);
}

}  // namespace gpuprof::ptx
