#include "probes/ptx/basic_blocks.hpp"

#include <algorithm>
#include <stdexcept>

namespace gpuprof::ptx {
namespace {

// All blocks, in the order of the text.
class Layout {
 public:
  explicit Layout(const Twin& twin) : twin_(twin) {
    const std::vector<Statement>& body = twin.function().body;
    bool begins_block = true;
    for (size_t i = 0; i < body.size(); ++i) {
      const Statement& statement = body[i];
      const std::string_view next = i + 1 < body.size() ? body[i + 1].operation() : "";
      if (statement.is_label && next != ".callprototype" && next != ".calltargets") {
        const bool is_table = next == ".branchtargets";
        labels_[{statement.scope, statement.tokens.front()}] = {blocks_.size(),
                                                                is_table ? &body[i + 1] : nullptr};
        begins_block |= !is_table;
      } else if (statement.is_instruction()) {
        if (begins_block) blocks_.emplace_back();
        blocks_.back().push_back(&statement);
        begins_block = jumps(statement);
      }
    }
  }

  const std::vector<const Statement*>& operator[](size_t block) const { return blocks_[block]; }
  // As a block, it is the exit.
  size_t size() const { return blocks_.size(); }

  std::set<size_t> successors(size_t block) const {
    const Statement* const last = block > 0 ? blocks_[block].back() : nullptr;
    std::set<size_t> found;
    if (last == nullptr || !jumps(*last) || !last->guard.empty()) found.insert(block + 1);
    if (last == nullptr || !jumps(*last)) return found;
    if (twin_.leaves(*last) || last->operation() == "trap") {
      found.insert(size());
    } else if (const Label& label = find(last->scope, last->tokens.back()); label.table == nullptr) {
      found.insert(label.block);
    } else {
      for (const Tokens target : label.table->operands())
        found.insert(find(label.table->scope, text_of(target)).block);
    }
    return found;
  }

 private:
  struct Label {
    size_t block;
    const Statement* table;
  };

  const Label& find(size_t scope, std::string_view name) const {
    for (;; scope = twin_.function().scopes[scope].parent) {
      if (const auto found = labels_.find({scope, name}); found != labels_.end()) return found->second;
      if (scope == 0) throw std::runtime_error("it branches to the unknown label " + std::string(name));
    }
  }

  const Twin& twin_;
  std::vector<std::vector<const Statement*>> blocks_{1};
  std::map<std::pair<size_t, std::string_view>, Label> labels_;
};

}  // namespace

bool jumps(const Statement& statement) {
  constexpr std::string_view kJumps[] = {"bra", "brx", "ret", "exit", "trap"};
  return std::ranges::count(kJumps, statement.operation()) > 0;
}

BasicBlocks::BasicBlocks(const Twin& twin) {
  const Layout layout(twin);
  std::map<size_t, uint32_t> numbers = {{0, 0}, {layout.size(), kExit}};
  for (std::vector<size_t> reached = {0}; graph.size() < reached.size();) {
    const size_t block = reached[graph.size()];
    instructions.push_back(layout[block]);
    graph.emplace_back();
    for (const size_t next : layout.successors(block)) {
      const auto [entry, is_new] = numbers.try_emplace(next, reached.size());
      if (is_new) reached.push_back(next);
      graph.back().push_back(entry->second);
    }
  }
  nesting = nesting_of(graph);
}

void BasicBlocks::at_start(Twin& twin, size_t block, Twin::Code code) const {
  if (block == 0) return twin.at_entry(std::move(code));
  twin.before(*instructions[block].front(), std::move(code));
}

}  // namespace gpuprof::ptx
