#include "tune/variants/source_changes.hpp"

#include <fmt/format.h>

#include <bit>
#include <cctype>
#include <set>

#include "common/file.hpp"
#include "common/text.hpp"

namespace gpuprof::tune {
namespace {

// The line may be that of the kernel's name, or of the brace behind its parameters.
constexpr size_t kMaxHeaderLines = 24;

bool is_in_name(unsigned char letter) { return std::isalnum(letter) != 0 || letter == '_'; }

std::string without_comments(std::string_view text) {
  std::string code;
  while (!text.empty()) {
    const std::string_view end = text.starts_with("//") ? "\n" : text.starts_with("/*") ? "*/" : "";
    code += end.empty() ? text.front() : ' ';
    text.remove_prefix(end.empty() ? 1 : std::min(text.find(end, 2), text.size() - end.size()) + end.size());
  }
  return code;
}

std::string last_name_in(std::string_view text) {
  text = trimmed(text.substr(0, text.find_first_of("[=")));
  size_t first = text.size();
  while (first > 0 && is_in_name(text[first - 1])) --first;
  return std::string(text.substr(first));
}

// Those of the last list before the brace that follows __global__.
std::vector<std::string> parameter_names(const KernelResult& result) {
  const std::string source = contents_or_empty(result.file);
  const std::vector<std::string_view> lines = split(source, '\n');
  size_t first = std::min<size_t>(result.line, lines.size());
  while (first > 0 && first + kMaxHeaderLines > result.line && !contains(lines[first - 1], "__global__"))
    --first;
  if (first == 0 || !contains(lines[first - 1], "__global__")) return {};
  const std::string code =
      without_comments(std::string_view(source).substr(lines[first - 1].data() - source.data(), 16384));
  std::vector<std::string> names;
  int depth = 0;
  for (size_t i = code.find("__global__"), start = 0; i < code.size() && code[i] != '{'; ++i) {
    if (depth == 1 && (code[i] == ',' || code[i] == ')'))
      names.push_back(last_name_in(code.substr(start, i - start)));
    if (depth == 0 && code[i] == '(') names.clear();
    depth += contains("(<", {&code[i], 1}) ? 1 : contains(")>", {&code[i], 1}) ? -1 : 0;
    if (depth == 1 && (code[i] == '(' || code[i] == ',')) start = i + 1;
  }
  return names;
}

std::string value_of(const Constant& constant) {
  if (constant.type == "f32")
    return fmt::format("{}", std::bit_cast<float>(static_cast<uint32_t>(constant.bits)));
  if (constant.type == "f64") return fmt::format("{}", std::bit_cast<double>(constant.bits));
  const uint32_t spare = 64 - 8 * constant.slot.bytes;
  return std::to_string(static_cast<int64_t>(constant.bits << spare) >> spare);
}

std::string text_of(const Shape& block) {
  return block[2] > 1   ? fmt::format("dim3({}, {}, {})", block[0], block[1], block[2])
         : block[1] > 1 ? fmt::format("dim3({}, {})", block[0], block[1])
                        : std::to_string(block[0]);
}

}  // namespace

std::vector<std::string> source_changes(const KernelResult& result, const TunedKernel& winner,
                                        const MemberNames& members) {
  const Variant& variant = winner.variant;
  const std::vector<std::string> names = parameter_names(result);
  bool lacks_names = false;
  const auto name_of = [&](const Slot& slot) {
    const bool is_named = names.size() == winner.parameter_bytes.size() && !names[slot.parameter].empty();
    std::string name = is_named ? names[slot.parameter] : fmt::format("parameter {}", slot.parameter + 1);
    if (const auto member = members.find(slot); member != members.end()) return name + member->second;
    if (slot.bytes == winner.parameter_bytes[slot.parameter]) return name;
    lacks_names = members.empty();
    return fmt::format("the member at byte {} of {}", slot.offset, name);
  };
  std::vector<std::string> changes;
  if (variant.block != winner.block)
    changes.push_back(
        fmt::format("Launch it with blocks of {} instead of {}, in a grid with as many threads along each "
                    "axis. If you round that up, the extra threads must return.",
                    text_of(variant.block), text_of(winner.block)));
  std::vector<std::string> items;
  for (const Constant& constant : variant.constants)
    items.push_back(name_of(constant.slot) + " = " + value_of(constant));
  if (!items.empty())
    changes.push_back(
        "Fix these at compile time, as template parameters or constants: " + joined(items, ", ") + ".");
  items.clear();
  for (const Slot& slot : variant.read_only) items.push_back(name_of(slot));
  if (!items.empty())
    changes.push_back("Declare these pointers const and __restrict__, or load through them with __ldg: " +
                      joined(items, ", ") + ".");
  if (variant.min_blocks > 0)
    changes.push_back(
        fmt::format("Give it __launch_bounds__({}, {}).", volume_of(variant.block), variant.min_blocks));
  if (variant.max_registers > 0)
    changes.push_back(
        fmt::format("Give it __maxnreg__({}), and no __launch_bounds__.", variant.max_registers));
  if (variant.carve_out >= 0)
    changes.push_back(
        fmt::format("Call cudaFuncSetAttribute with cudaFuncAttributePreferredSharedMemoryCarveout and {} "
                    "before it runs.",
                    variant.carve_out));
  if (variant.has_fast_maths) changes.emplace_back("Compile it with -prec-div=false -prec-sqrt=false.");
  if (lacks_names) changes.emplace_back("To get the names of those members, build with -g.");
  return changes;
}

}  // namespace gpuprof::tune
