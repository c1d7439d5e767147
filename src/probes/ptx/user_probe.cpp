#include "probes/ptx/user_probe.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace gpuprof::ptx {
namespace {

// gpuprof_probe.cuh reads these.
constexpr const char* kHookRegisters = R"(	.reg .pred %gpuprof_runs;
	.reg .b32 %gpuprof_line, %gpuprof_lanes, %gpuprof_bytes, %gpuprof_space, %gpuprof_format, %gpuprof_width;
	.reg .b32 %gpuprof_operands, %gpuprof_depth, %gpuprof_is_header, %gpuprof_instructions;
	.reg .b64 %gpuprof_row, %gpuprof_address, %gpuprof_bits, %gpuprof_operand<3>;
)";
constexpr size_t kMaxOperands = 3;

std::string set_input(const char* name, uint64_t value) {
  return fmt::format("\tmov.u32 %gpuprof_{}, {};\n", name, value);
}

// As gpuprof::Format numbers them.
unsigned format_of(std::string_view type) {
  return type.starts_with("bf") ? 3 : type.starts_with('f') ? 2 : type.starts_with('s') ? 1 : 0;
}

// Of the first lane, if it has two.
unsigned width_of(std::string_view type) { return bits_of_type(type) / (type.ends_with("x2") ? 2 : 1); }

bool is_of_class(const Instruction& instruction, std::string_view event) {
  if (event == "any" || event == name_of(instruction.kind)) return instruction.kind != InstructionClass::none;
  if (!instruction.is_plain_access) return false;
  const Access& access = instruction.accesses.front();
  return event == (!access.writes ? "load" : !access.reads ? "store" : "atomic");
}

class UserProbe final : public Probe {
 public:
  UserProbe(const CountingSite& site, const UserCode& code) : site_(site), code_(code) {}

  void instrument(Twin& twin) override {
    for (const events::ProbeResult& result : code_.results())
      site_.counters.declare(result.quantity(), result.combination);
    twin.at_entry(fixed(kHookRegisters));
    for (const UserCode::Hook& hook : code_.hooks()) {
      if (hook.event == "start" && twin.function().is_kernel)
        twin.at_entry(run(hook, site_.first_line(), twin.new_label()));
      if (hook.event == "end" && twin.function().is_kernel) hook_end(twin, hook);
      for (size_t block = 1; hook.event == "block" && block < site_.blocks.size(); ++block)
        hook_block(twin, hook, block);
    }
    for (const auto& instructions : site_.blocks.instructions) {
      for (const Statement* statement : instructions) hook_instruction(twin, *statement);
    }
  }

 private:
  Counters::Value row_of(const SourceLine& line) {
    const auto [entry, is_new] = rows_.try_emplace(line);
    if (!is_new) return entry->second;
    // A probe without results still has a row.
    entry->second = site_.counters.new_words(std::max<size_t>(code_.results().size(), 1));
    for (uint32_t i = 0; i < code_.results().size(); ++i)
      site_.counters.attribute(line, code_.results()[i].quantity(), entry->second + i, 1);
    return entry->second;
  }

  std::string code_of(const UserCode::Hook& hook, uint32_t line, Counters::Value row,
                      const std::string& label) const {
    return set_input("line", line) +
           fmt::format("\tactivemask.b32 %gpuprof_lanes;\n\tadd.u64 %gpuprof_row, %gpuprof_words, {};\n",
                       site_.counters.offset_of(row)) +
           hook.inlined(label);
  }

  Twin::Code run(const UserCode::Hook& hook, const SourceLine& line, const std::string& label) {
    return [this, &hook, line, label, row = row_of(line)] { return code_of(hook, line.line, row, label); };
  }

  void hook_end(Twin& twin, const UserCode::Hook& hook) {
    const std::vector<Statement>& body = twin.function().body;
    const SourceLine line = body.empty() ? SourceLine() : site_.module.line_of(body.back());
    twin.at_exit([this, &hook, line, row = row_of(line), name = twin.new_label()](const std::string& label) {
      return code_of(hook, line.line, row, label + "_" + name);
    });
  }

  // A loop's statement is where its last branch is.
  SourceLine line_of_block(size_t block) const {
    const BasicBlocks& blocks = site_.blocks;
    const Statement* statement = blocks.instructions[block].front();
    for (size_t from = block; blocks.nesting[block].is_header && from < blocks.size(); ++from) {
      if (blocks.nesting[from].depth >= blocks.nesting[block].depth &&
          std::ranges::count(blocks.graph[from], block) > 0)
        statement = blocks.instructions[from].back();
    }
    return site_.module.line_of(*statement);
  }

  void hook_block(Twin& twin, const UserCode::Hook& hook, size_t block) {
    const BasicBlocks& blocks = site_.blocks;
    const auto counted = std::ranges::count_if(blocks.instructions[block], [](const Statement* statement) {
      return Instruction(*statement).kind != InstructionClass::none;
    });
    if (counted == 0) return;
    blocks.at_start(twin, block,
                    fixed(set_input("depth", blocks.nesting[block].depth) +
                          set_input("is_header", blocks.nesting[block].is_header ? 1 : 0) +
                          set_input("instructions", counted)));
    blocks.at_start(twin, block, run(hook, line_of_block(block), twin.new_label()));
  }

  // Its inputs are kept before it, as it may overwrite them. The hooks follow it, unless it leads elsewhere.
  void hook_instruction(Twin& twin, const Statement& statement) {
    const Instruction instruction(statement);
    const Access* const access = instruction.is_plain_access ? &instruction.accesses.front() : nullptr;
    std::vector<const UserCode::Hook*> hooks;
    for (const UserCode::Hook& hook : code_.hooks()) {
      const bool may_be_in_space =
          hook.space == "any" ||
          (access != nullptr && (access->space == Space::generic || hook.space == name_of(access->space)));
      if (may_be_in_space && is_of_class(instruction, hook.event)) hooks.push_back(&hook);
    }
    if (hooks.empty()) return;
    const bool is_branch = instruction.kind == InstructionClass::branch;
    const bool follows = !is_branch && instruction.kind != InstructionClass::call &&
                         instruction.kind != InstructionClass::barrier && statement.operation() != "trap";
    const auto place = [&](Twin::Code code) {
      follows ? twin.after(statement, std::move(code)) : twin.before(statement, std::move(code));
    };
    twin.before(statement, fixed(copy_guard(is_branch ? "" : statement.guard, "%gpuprof_runs") +
                                 keep_inputs(statement, instruction)));
    place(fixed("\n" + keep_value(statement, instruction)));
    for (const UserCode::Hook* hook : hooks) {
      const std::string label = twin.new_label();
      std::string test = "\tmov.pred %gpuprof_q, %gpuprof_runs;\n";
      for (const Space space : {Space::global, Space::shared, Space::local, Space::constant}) {
        if (hook->space == name_of(space) && access->space == Space::generic)
          test += require_space(space, "%gpuprof_address", "%gpuprof_q");
      }
      place(fixed(test + "\t@!%gpuprof_q bra " + label + ";\n"));
      place(run(*hook, site_.module.line_of(statement), label));
    }
  }

  std::string keep_inputs(const Statement& statement, const Instruction& instruction) const {
    const std::vector<Tokens> operands = statement.operands();
    const bool computes =
        instruction.kind == InstructionClass::floating || instruction.kind == InstructionClass::integer;
    const size_t inputs = computes ? std::min(operands.size() - 1, kMaxOperands) : 0;
    std::string code = set_input("operands", inputs);
    for (size_t i = 0; i < kMaxOperands; ++i) {
      const std::string target = fmt::format("%gpuprof_operand{}", i);
      code += i < inputs ? site_.operands.copy_bits(statement, operands[i + 1], instruction.type, target)
                         : "\tmov.b64 " + target + ", 0;\n";
    }
    if (!instruction.is_plain_access)
      return code + "\tmov.u64 %gpuprof_address, 0;\n" + set_input("bytes", 0) + set_input("space", 0);
    const Access& access = instruction.accesses.front();
    code += site_.operands.copy_address(statement, access.address, "%gpuprof_address") +
            set_input("bytes", access.bytes) +
            set_input("space",
                      static_cast<unsigned>(access.space == Space::generic ? Space::global : access.space));
    if (access.space != Space::generic) return code;
    for (const Space space : {Space::shared, Space::local, Space::constant}) {
      code += copy_guard("", "%gpuprof_q") + require_space(space, "%gpuprof_address", "%gpuprof_q") +
              fmt::format("\tselp.u32 %gpuprof_space, {}, %gpuprof_space, %gpuprof_q;\n",
                          static_cast<unsigned>(space));
    }
    return code;
  }

  // What it gives or stores. A branch gives whether it is taken, or its table's index.
  std::string keep_value(const Statement& statement, const Instruction& instruction) const {
    const std::vector<Tokens> operands = statement.operands();
    const std::vector<std::string_view> modifiers = split(statement.tokens.front(), '.');
    const std::string_view type = statement.operation() == "cvt" && modifiers.size() > 2
                                      ? modifiers[modifiers.size() - 2]
                                      : instruction.type;
    const unsigned width = width_of(type) * (statement.has_modifier("wide") ? 2 : 1);
    const std::string format =
        set_input("format", format_of(type)) + set_input("width", width > 0 && width < 64 ? width : 64);
    if (statement.operation() == "brx")
      return format + site_.operands.copy_bits(statement, operands.front(), type, "%gpuprof_bits");
    if (instruction.kind == InstructionClass::branch)
      return format + copy_guard(statement.guard, "%gpuprof_q") +
             "\tselp.u64 %gpuprof_bits, 1, 0, %gpuprof_q;\n";
    const bool stores = !operands.empty() && operands.front().front() == "[";
    const bool has_value =
        instruction.is_plain_access || instruction.kind == InstructionClass::floating ||
        instruction.kind == InstructionClass::integer ||
        (instruction.kind == InstructionClass::other && !type.empty() && !operands.empty() && !stores);
    return format + (has_value ? site_.operands.copy_bits(statement, operands.at(stores ? 1 : 0), type,
                                                          "%gpuprof_bits")
                               : "\tmov.b64 %gpuprof_bits, 0;\n");
  }

  const CountingSite& site_;
  const UserCode& code_;
  std::map<SourceLine, Counters::Value> rows_;
};

}  // namespace

std::unique_ptr<Probe> user_probe(const CountingSite& site, const UserCode& code) {
  return std::make_unique<UserProbe>(site, code);
}

}  // namespace gpuprof::ptx
