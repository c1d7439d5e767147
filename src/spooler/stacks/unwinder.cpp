#include "spooler/stacks/unwinder.hpp"

#include <algorithm>
#include <filesystem>
#include <span>
#include <utility>
#include <vector>

#include "common/text.hpp"
#include "spooler/stacks/python_code.hpp"

namespace gpuprof::spooler {

using channel::Address;
using channel::StackBlock;
using channel::UnwindRule;

Unwinder::Unwinder(StackBlock& block, pid_t process, std::function<void(spool::PythonCode)> describe)
    : block_(block), memory_(process), describe_(std::move(describe)) {
  block_.is_unreadable = !memory_.is_readable();
}

void Unwinder::add_module(const spool::Module& module, std::string file) {
  const auto overlaps = [&](const auto& each) {
    return each.second.begin < module.end && module.begin < each.first;
  };
  if (std::erase_if(modules_, overlaps) > 0) forget_rules();
  const std::string name = std::filesystem::path(module.path).filename();
  const UnwindRule::Owner owner = name.starts_with("libgpuprof") ? UnwindRule::Owner::gpuprof
                                  : starts_with_any(name, {"python", "libpython3"})
                                      ? UnwindRule::Owner::python
                                      : UnwindRule::Owner::program;
  Module& added = modules_.emplace(module.end, Module{module.begin, module.load_bias, std::move(file), owner})
                      .first->second;
  if (name.starts_with("linux-vdso")) added.tables.emplace(symbols::UnwindTables::of_vdso());

  // From the last down, so that a thread which looks meanwhile misses none.
  const size_t count = std::min(modules_.size(), block_.modules.size());
  auto each = std::next(modules_.begin(), static_cast<ptrdiff_t>(count));
  for (size_t place = count; place-- > 0; block_.module_count = count) {
    --each;
    block_.modules.at(place) = {each->second.begin, each->first};
  }
}

// A thread that is using them meanwhile gets one wrong stack.
void Unwinder::forget_rules() {
  block_.pieces.clear();
  std::fill_n(block_.rules.begin(), std::exchange(rules_used_, 1), UnwindRule{});
  ++block_.generation;
}

const channel::Stack& Unwinder::walk(channel::StackStart start, Address self) {
  memory_.forget();
  if (self != 0) start.python_thread = find_python_thread(memory_, block_, self);
  channel::StackWalk(*this, block_, start, stack_).run();
  return stack_;
}

channel::Stack Unwinder::walk(const channel::StackCopy& copy) {
  struct Copied {
    Unwinder& live;
    const Address bottom;
    const std::span<const uint64_t> stack;
    std::span<const uint64_t> python;

    uint64_t read(Address address) {
      const size_t word = (address - bottom) / sizeof(uint64_t);
      return word < stack.size() ? stack[word] : live.read(address);
    }
    uint64_t read_stack(Address address) { return read(address); }
    uint64_t read_python(Address /*address*/) {
      return python.empty() ? 0 : std::exchange(python, python.subspan(1)).front();
    }
    UnwindRule rule_at(Address address) { return live.rule_at(address); }
    uint32_t id_of_code(Address code, uint64_t key) { return live.id_of_code(code, key); }
    static bool has_given_up() { return false; }
  };
  memory_.forget();
  const channel::StackStart start = copy.start;
  const auto words = std::span(copy.words).first(std::min(copy.all_words, copy.words.size()));
  const size_t stack_words = std::min(copy.stack_words, words.size());
  Copied copied{*this, start.stack_pointer, words.first(stack_words), words.subspan(stack_words)};
  channel::Stack stack;
  channel::StackWalk(copied, block_, start, stack).run();
  return stack;
}

UnwindRule Unwinder::rule_at(Address address) {
  if (const UnwindRule* const known = block_.find_rule(address)) return *known;
  const auto above = modules_.upper_bound(address);
  if (above == modules_.end() || address < above->second.begin) return {};
  Module& module = above->second;
  if (!module.tables) module.tables.emplace(module.file);
  const Address piece = address / StackBlock::kPiece;
  const std::vector<UnwindRule> rules =
      module.tables->rules_of_piece(piece * StackBlock::kPiece - module.load_bias);
  if (block_.pieces.is_full() || rules_used_ + rules.size() >= block_.rules.size()) forget_rules();
  const size_t first = rules_used_;
  UnwindRule found{};
  for (UnwindRule rule : rules) {
    rule.owner = module.owner;
    block_.rules.at(rules_used_++) = rule;
    if (rule.first <= address % StackBlock::kPiece) found = rule;
  }
  block_.pieces.set(piece, first);
  return found;
}

uint32_t Unwinder::id_of_code(Address code, uint64_t key) {
  auto& known = block_.python_codes;
  if (const uint32_t id = known.find(key); id != 0 || last_code_ == known.kMaxValue) return id;
  spool::PythonCode found = read_python_code(memory_, block_.python_version, code);
  found.id = ++last_code_;
  describe_(std::move(found));
  if (known.is_full()) known.clear();
  known.set(key, last_code_);
  return last_code_;
}

}  // namespace gpuprof::spooler
