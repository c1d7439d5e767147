#include "gpucc/assembly_hooks.hpp"

#include <algorithm>
#include <span>
#include <unordered_map>
#include <utility>
#include <vector>

#include "common/text.hpp"

namespace gpuprof::gpucc {
namespace {

struct Line {
  std::string text;
  // It is the text of an asm statement.
  bool is_inline = false;

  bool is(std::string_view directive) const { return !is_inline && text.starts_with(directive); }
  bool has(std::string_view word) const { return !is_inline && contains(text, word); }
  void put_before(std::string_view more) { text.insert(0, more); }
};

// A function's lines from its type to its size, those of its cold part included.
using Body = std::span<Line>;

// -dp puts a comment with its length and pattern on the first line of each.
bool is_instruction(const Line& line) {
  return line.is("\t") && !line.is("\t.") && (line.has(" l=") || line.has("[length = "));
}
bool is_tail_call(const Line& line) { return is_instruction(line) && line.has("*sibcall"); }

// The profiler's calls are no instructions of GCC's own making.
bool is_x86_mark(const Line& line, std::string_view profiler) {
  return (line.has("call\t") || line.has("movabs")) && line.has(profiler) && !is_instruction(line) &&
         !line.is("\t.");
}

void hook_for_x86(Body body, Line& mark) {
  const std::string entry = "\tcall\tgpuprof_enter";
  if (mark.has("__fentry__")) {
    mark.text = entry;
  } else {
    const auto first = std::ranges::find_if(
        body, [](const Line& line) { return is_instruction(line) && !line.is("\tendbr64"); });
    (first != body.end() ? *first : mark).put_before(entry + "\n");
  }
  for (Line& line : body) {
    if (is_tail_call(line) ||
        (is_instruction(line) && (line.has(" simple_return_") || line.has("\tsimple_return_"))))
      line.put_before("\tcall\tgpuprof_return\n");
  }
}

// See src/runtime/hooks/hooks_aarch64.S.
std::string arm_call(const std::string& hook, const std::string& kept, bool has_tables) {
  return "\tstp\t" + kept + ", x30, [sp, -16]!\n" +
         (has_tables ? "\t.cfi_def_cfa_offset 16\n\t.cfi_offset 30, -8\n" : "") + "\tbl\t" + hook +
         "\n\tldp\t" + kept + ", x30, [sp], 16\n" +
         (has_tables ? "\t.cfi_def_cfa_offset 0\n\t.cfi_restore 30\n" : "");
}

// GCC has chosen each branch and jump table for the distances that it knows. So no instruction is put between
// two others: a way out becomes a branch to the end of its part of the function, where its hook is.
class ArmFunction {
 public:
  ArmFunction(Body body, size_t& labels) : body_(body), labels_(labels) {}

  void hook() {
    has_tables_ = std::ranges::any_of(body_, [](const Line& line) { return line.is("\t.cfi_startproc"); });
    for (Line& line : body_) visit(line);
    body_.back().put_before(exits_);
  }

 private:
  void visit(Line& line) {
    if (line.is("\t.loc ")) location_ = line.text.substr(0, line.text.find(" view")) + "\n";
    if (line.is("\t.cfi_startproc")) line.text += "\n\t.cfi_remember_state";
    if (line.is("\t.cfi_endproc")) line.put_before("\t.cfi_restore_state\n" + std::exchange(exits_, ""));
    if (!is_instruction(line)) return;
    if (line.is("\tret") || is_tail_call(line)) move_to_end(line);
    // "hint 34" marks a target of indirect calls.
    if (!std::exchange(has_entry_, true))
      line.put_before("\thint\t34\n" + arm_call("gpuprof_enter", "x16", has_tables_));
  }

  void move_to_end(Line& exit) {
    const std::string label = ".Lgpuprof_exit" + std::to_string(labels_++);
    const std::string kept =
        exit.is("\tbr\t") ? exit.text.substr(4, exit.text.find_first_of("\t /", 4) - 4) : "x16";
    exits_ += label + ":\n" + location_ + arm_call("gpuprof_return", kept, has_tables_) + exit.text + "\n";
    exit.text = "\tb\t" + label;
  }

  const Body body_;
  size_t& labels_;
  bool has_tables_ = false;
  bool has_entry_ = false;
  std::string location_;
  std::string exits_;
};

// Of a directive such as .type or .size.
std::string symbol_of(const Line& line) {
  const size_t start = line.text.find('\t', 1) + 1;
  return line.text.substr(start, line.text.find(',') - start);
}

void hook(Body body, size_t& labels, bool counts_for_gprof) {
  const auto x86 = std::ranges::find_if(
      body, [&](const Line& line) { return is_x86_mark(line, counts_for_gprof ? "mcount" : "__fentry__"); });
  if (x86 != body.end()) return hook_for_x86(body, *x86);
  const auto arm = std::ranges::find_if(
      body, [](const Line& line) { return line.is("\tbl\t_mcount\t") || line.has(":got:_mcount\t"); });
  if (arm == body.end()) return;
  if (arm->is("\tbl\t") && !counts_for_gprof) arm->text = "\tnop";
  ArmFunction(body, labels).hook();
}

}  // namespace

std::string with_hooks(std::string_view assembly, bool counts_for_gprof) {
  std::vector<Line> lines;
  bool is_inline = false;
  for (const std::string_view text : split(assembly, '\n')) {
    is_inline = text == "#APP" || (is_inline && text != "#NO_APP");
    lines.push_back({std::string(text), is_inline});
  }
  // An ifunc has a type and no size.
  std::unordered_map<std::string, size_t> starts;
  size_t labels = 0;
  for (size_t i = 0; i < lines.size(); ++i) {
    const Line& line = lines[i];
    if (line.is("\t.type\t") && line.text.ends_with("function")) starts[symbol_of(line)] = i;
    if (!line.is("\t.size\t")) continue;
    if (const auto start = starts.extract(symbol_of(line)))
      hook(Body(lines).subspan(start.mapped(), i + 1 - start.mapped()), labels, counts_for_gprof);
  }
  std::string hooked;
  for (const Line& line : lines) hooked.append(line.text).push_back('\n');
  if (!hooked.empty()) hooked.pop_back();
  return hooked;
}

}  // namespace gpuprof::gpucc
