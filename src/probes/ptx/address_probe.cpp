#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <utility>

#include "probes/ptx/access_costs.hpp"
#include "probes/ptx/counting_probes.hpp"

namespace gpuprof::ptx {
namespace {

constexpr std::array kAddressQuantities = {"global_load_sectors", "global_store_sectors", "excess_sectors",
                                           "shared_wavefronts", "bank_conflicts"};

// Each waits in a register until the group is examined.
constexpr size_t kLargestGroup = 6;
constexpr int64_t kSectorBytes = 32;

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

bool is_examined(const Instruction& instruction) {
  if (!instruction.is_plain_access) return false;
  const Access& access = instruction.accesses.front();
  return access.reads != access.writes && access.space != Space::local && access.space != Space::constant;
}

// Accesses from one register cost the same if their offsets differ by whole sectors, or in shared memory by
// whole words. This is the part of the offset that matters.
std::string significant_offset(const Access& access, Space space) {
  const Tokens rest = access.address.subspan(2, access.address.size() - 3);
  std::string text(rest.empty() ? "0" : text_of(rest));
  std::erase_if(text, [](char letter) { return letter == '+' || letter == ' '; });
  int64_t offset = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), offset);
  if (error != std::errc() || *end != '\0') return text;
  return std::to_string(offset & (space == Space::global ? kSectorBytes - 1 : 3));
}

class AddressProbe final : public Probe {
 public:
  explicit AddressProbe(const CountingSite& site) : site_(site), counters_(site.counters) {}

  void instrument(Twin& twin) override {
    for (const char* quantity : kAddressQuantities) counters_.declare(quantity);
    twin.at_entry(fixed("\t.reg .b32 %gpuprof_taking, %gpuprof_lower;\n"));
    for (size_t block = 0; block < site_.blocks.size(); ++block) instrument(twin, block);
  }

 private:
  // The addresses of one or more accesses, which lie in the register `kept`. Its "_runs" has their guard.
  struct Pattern {
    // The base register and the guard, until either changes.
    std::string_view base;
    std::string guard;
    std::string offset;
    Space space;
    uint32_t bytes;
    bool is_generic;
    std::string kept{};
    // How many accesses of a line read, and how many write.
    std::map<std::pair<SourceLine, bool>, uint32_t> accesses{};

    bool is_like(const Pattern& other) const {
      const auto key = [](const Pattern& p) {
        return std::tie(p.base, p.guard, p.offset, p.space, p.bytes, p.is_generic);
      };
      return key(*this) == key(other);
    }
  };

  // Accesses are examined in groups, as ptxas moves no load across a probe, and they would wait in turn.
  void instrument(Twin& twin, size_t block) {
    const std::vector<const Statement*>& instructions = site_.blocks.instructions[block];
    const std::vector<size_t> places = places_between_products(instructions);
    bool is_due = false;
    for (size_t i = 0; i < instructions.size(); ++i) {
      const Statement& statement = *instructions[i];
      const Statement* const next = i + 1 < instructions.size() ? instructions[i + 1] : nullptr;
      if (const Instruction instruction(statement); is_examined(instruction)) {
        const Access& access = instruction.accesses.front();
        for (const Space space : {Space::global, Space::shared}) {
          if (access.space == space || access.space == Space::generic) keep(twin, statement, access, space);
        }
      }
      forget_changed_registers(statement, next);
      is_due |= group_.size() >= kLargestGroup || next == nullptr || jumps(*next) || may_synchronise(*next) ||
                twin.call_around(*next) != nullptr;
      if (!is_due || places[i] != i) continue;
      is_due = false;
      for (const Pattern& pattern : std::exchange(group_, {}))
        examine(twin, statement, pattern, site_.blocks.nesting[block].depth);
    }
  }

  void keep(Twin& twin, const Statement& statement, const Access& access, Space space) {
    Pattern pattern{access.address[1],
                    statement.guard,
                    significant_offset(access, space),
                    space,
                    access.bytes,
                    access.space == Space::generic};
    auto known = std::ranges::find_if(group_, [&](const Pattern& other) { return other.is_like(pattern); });
    if (known == group_.end()) {
      const std::string& kept = pattern.kept = "%gpuprof_access" + std::to_string(++patterns_);
      twin.at_entry(fixed(fmt::format("\t.reg .b32 {0};\n\t.reg .pred {0}_runs;\n", kept)));
      std::string code = site_.operands.copy_address(statement, access.address, "%gpuprof_x") +
                         copy_guard(statement.guard, kept + "_runs");
      if (pattern.is_generic) code += require_space(space, "%gpuprof_x", kept + "_runs");
      if (space == Space::global) code += "\tshr.u64 %gpuprof_x, %gpuprof_x, 5;\n";
      twin.before(statement, fixed(code + fmt::format("\tcvt.u32.u64 {}, %gpuprof_x;\n", kept)));
      known = group_.insert(known, std::move(pattern));
    }
    ++known->accesses[{site_.module.line_of(statement), access.reads}];
  }

  // Inline assembly may have registers of the same names.
  void forget_changed_registers(const Statement& statement, const Statement* next) {
    const std::vector<Tokens> operands = group_.empty() ? std::vector<Tokens>() : statement.operands();
    const Tokens results = operands.empty() || operands.front().front() == "[" ? Tokens() : operands.front();
    for (Pattern& pattern : group_) {
      const auto changes = [&](std::string_view result) {
        return result == pattern.base || pattern.guard.ends_with(result);
      };
      if ((next != nullptr && next->scope != statement.scope) || std::ranges::any_of(results, changes))
        pattern.base = {};
    }
  }

  void examine(Twin& twin, const Statement& place, const Pattern& pattern, uint32_t depth) {
    const std::string done = twin.new_label();
    std::string code = fmt::format(R"(
	mov.pred %gpuprof_q, {}_runs;
{}	mov.u32 %gpuprof_lower, %lanemask_lt;
	vote.sync.ballot.b32 %gpuprof_taking, %gpuprof_q, %gpuprof_active;
)",
                                   pattern.kept, Counters::kElect);
    if (pattern.is_generic)
      code += "\tsetp.eq.u32 %gpuprof_p, %gpuprof_taking, 0;\n\t@%gpuprof_p bra " + done + ";\n";
    const bool is_global = pattern.space == Space::global;
    code += is_global ? count_sectors(pattern.kept, pattern.bytes)
                      : count_wavefronts(pattern.kept, pattern.bytes, done);
    twin.after(place, fixed(code + "\tsetp.ne.and.u32 %gpuprof_p, %gpuprof_c, 0, %gpuprof_leads;\n"));
    for (const auto& [kind, times] : pattern.accesses) {
      const auto add = [&, line = kind.first, times = times](const char* quantity, const char* guard,
                                                             const char* amount, uint32_t loop_depth) {
        twin.after(place, fixed(fmt::format("\tmul.lo.u32 %gpuprof_a, {}, {};\n", amount, times)));
        twin.after(place, counters_.add(total_of(line, quantity), guard, "%gpuprof_a", loop_depth));
      };
      add(!is_global    ? "shared_wavefronts"
          : kind.second ? "global_load_sectors"
                        : "global_store_sectors",
          "%gpuprof_leads", "%gpuprof_b", depth);
      // Waste is rare, and slow in any case, so it is the last to get a register.
      add(is_global ? "excess_sectors" : "bank_conflicts", "%gpuprof_p", "%gpuprof_c", 0);
    }
    if (pattern.is_generic) twin.after(place, fixed(done + ":\n"));
  }

  Counters::Value total_of(const SourceLine& line, const std::string& quantity) {
    const auto [entry, is_new] = totals_.try_emplace({line, quantity});
    if (is_new) counters_.attribute(line, quantity, entry->second = counters_.new_total(), 1);
    return entry->second;
  }

  const CountingSite& site_;
  Counters& counters_;
  size_t patterns_ = 0;
  std::vector<Pattern> group_;
  std::map<std::pair<SourceLine, std::string>, Counters::Value> totals_;
};

}  // namespace

std::unique_ptr<Probe> address_probe(const CountingSite& site) {
  return std::make_unique<AddressProbe>(site);
}

}  // namespace gpuprof::ptx
