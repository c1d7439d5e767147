#include <fmt/core.h>

#include <algorithm>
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

// Most accesses are of neighbouring elements, which take one pass for each part of the warp, and matching is
// slow.
std::string count_wavefronts_quickly(uint32_t bytes, const std::string& label) {
  const uint32_t lanes_of_part = 128 / std::max(std::bit_ceil(bytes), 4U);
  return fmt::format(R"(	mov.u32 %gpuprof_b, %laneid;
	cvt.u32.u64 %gpuprof_a, %gpuprof_x;
	mad.lo.s32 %gpuprof_a, %gpuprof_b, -{0}, %gpuprof_a;
	or.b32 %gpuprof_c, %gpuprof_taking, 1;
	bfind.u32 %gpuprof_c, %gpuprof_c;
	shfl.sync.idx.b32 %gpuprof_c, %gpuprof_a, %gpuprof_c, 31, %gpuprof_active;
	setp.ne.and.u32 %gpuprof_p, %gpuprof_a, %gpuprof_c, %gpuprof_q;
	vote.sync.any.pred %gpuprof_p, %gpuprof_p, %gpuprof_active;
	@%gpuprof_p bra {1}_scattered;
	and.b32 %gpuprof_b, %gpuprof_b, {2};
	and.b32 %gpuprof_a, %gpuprof_taking, %gpuprof_lower;
	shr.u32 %gpuprof_a, %gpuprof_a, %gpuprof_b;
	setp.eq.and.u32 %gpuprof_q, %gpuprof_a, 0, %gpuprof_q;
	vote.sync.ballot.b32 %gpuprof_b, %gpuprof_q, %gpuprof_active;
	popc.b32 %gpuprof_b, %gpuprof_b;
	mov.u32 %gpuprof_c, 0;
	bra {1}_counted;
{1}_scattered:
{3}{1}_counted:
)",
                     bytes, label, 32 - lanes_of_part, count_wavefronts(bytes));
}

// For each instruction of a block, the first from there on behind which no product waits for its addition.
// ptxas may fuse the two, but not across a probe that talks to other lanes, and the result would then differ.
std::vector<size_t> places_between_products(const std::vector<const Statement*>& instructions) {
  std::vector<size_t> last_use(instructions.size());
  std::map<std::string_view, size_t> products;
  for (size_t i = 0; i < instructions.size(); ++i) {
    const Statement& statement = *instructions[i];
    const std::string_view operation = statement.operation();
    if (Instruction(statement).kind != InstructionClass::floating || statement.has_modifier("rn")) continue;
    if (operation == "add" || operation == "sub" || operation == "neg") {
      for (const std::string_view operand : statement.tokens.subspan(2)) {
        if (const auto product = products.find(operand); product != products.end())
          last_use[product->second] = i;
      }
    }
    if (operation == "mul" || operation == "neg") products[statement.tokens[1]] = i;
  }
  std::vector<size_t> places;
  for (size_t i = 0, until = 0; i < instructions.size(); ++i) {
    until = std::max({until, i, last_use[i]});
    if (until == i) places.resize(i + 1, i);
  }
  return places;
}

class AddressProbe final : public Probe {
 public:
  explicit AddressProbe(const CountingSite& site) : site_(site), counters_(site.counters) {}

  void instrument(Twin& twin) override {
    for (const char* quantity : kAddressQuantities) counters_.declare(quantity);
    twin.at_entry(fixed("\t.reg .b32 %gpuprof_taking, %gpuprof_lower;\n"));
    for (size_t block = 0; block < site_.blocks.size(); ++block) {
      const std::vector<const Statement*>& instructions = site_.blocks.instructions[block];
      const std::vector<size_t> places = places_between_products(instructions);
      for (size_t i = 0; i < instructions.size(); ++i) {
        const Statement& statement = *instructions[i];
        const Instruction instruction(statement);
        if (!instruction.is_plain_access) continue;
        const Access& access = instruction.accesses.front();
        if (access.reads == access.writes || access.space == Space::local || access.space == Space::constant)
          continue;
        const std::string kept = "%gpuprof_access" + std::to_string(++accesses_);
        twin.at_entry(fixed(fmt::format("\t.reg .b64 {0};\n\t.reg .pred {0}_runs;\n", kept)));
        twin.before(statement, fixed(site_.operands.copy_address(statement, access.address, kept) +
                                     copy_guard(statement.guard, kept + "_runs")));
        for (const Space space : {Space::global, Space::shared}) {
          if (access.space != space && access.space != Space::generic) continue;
          for (Twin::Code& code : examine(access, kept, space, site_.module.line_of(statement),
                                          site_.blocks.nesting[block].depth, twin.new_label()))
            twin.after(*instructions[places[i]], std::move(code));
        }
      }
    }
  }

 private:
  // The registers `kept` and its "_runs" have the access's address and guard.
  std::vector<Twin::Code> examine(const Access& access, const std::string& kept, Space space,
                                  const SourceLine& line, uint32_t depth, const std::string& done) {
    std::string code = fmt::format("\n\tmov.u64 %gpuprof_x, {0};\n\tmov.pred %gpuprof_q, {0}_runs;\n", kept);
    if (access.space == Space::generic) code += require_space(space, "%gpuprof_x", "%gpuprof_q");
    code += Counters::kElect;
    code +=
        "\tmov.u32 %gpuprof_lower, %lanemask_lt;\n\tvote.sync.ballot.b32 %gpuprof_taking, %gpuprof_q, "
        "%gpuprof_active;\n";
    if (access.space == Space::generic)
      code += "\tsetp.eq.u32 %gpuprof_p, %gpuprof_taking, 0;\n\t@%gpuprof_p bra " + done + ";\n";
    const bool is_global = space == Space::global;
    code += is_global ? count_sectors(access.bytes) : count_wavefronts_quickly(access.bytes, done);
    const char* const taken = !is_global     ? "shared_wavefronts"
                              : access.reads ? "global_load_sectors"
                                             : "global_store_sectors";
    // Waste is rare, and slow in any case, so it is the last to get a register.
    return {fixed(code + "\tsetp.ne.and.u32 %gpuprof_p, %gpuprof_c, 0, %gpuprof_leads;\n"),
            counters_.add(total_of(line, taken), "%gpuprof_leads", "%gpuprof_b", depth),
            counters_.add(total_of(line, is_global ? "excess_sectors" : "bank_conflicts"), "%gpuprof_p",
                          "%gpuprof_c", 0),
            fixed(access.space == Space::generic ? done + ":\n" : "")};
  }

  Counters::Value total_of(const SourceLine& line, const std::string& quantity) {
    const auto [entry, is_new] = totals_.try_emplace({line, quantity});
    if (is_new) counters_.attribute(line, quantity, entry->second = counters_.new_total(), 1);
    return entry->second;
  }

  const CountingSite& site_;
  Counters& counters_;
  size_t accesses_ = 0;
  std::map<std::pair<SourceLine, std::string>, Counters::Value> totals_;
};

}  // namespace

std::unique_ptr<Probe> address_probe(const CountingSite& site) {
  return std::make_unique<AddressProbe>(site);
}

}  // namespace gpuprof::ptx
