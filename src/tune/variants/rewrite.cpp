#include "tune/variants/rewrite.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>

#include "common/text.hpp"
#include "probes/abi/stamps.hpp"
#include "probes/ptx/editor.hpp"
#include "tune/variants/free_axes.hpp"
#include "tune/variants/parameters.hpp"

namespace gpuprof::tune {
namespace {

using ptx::Statement;

// By the part of the kernel's body that each replaces.
using Edits = std::map<std::pair<const char*, size_t>, std::string>;

std::string& edit_of(Edits& edits, std::string_view part) { return edits[{part.data(), part.size()}]; }

// As nvcc's -prec-div=false and -prec-sqrt=false have them.
const char* fast_form_of(const Statement& statement) {
  constexpr std::pair<std::string_view, const char*> kForms[] = {
      {"div.rn.f32", "div.full.f32"},     {"div.rn.ftz.f32", "div.full.ftz.f32"},
      {"rcp.rn.f32", "rcp.approx.f32"},   {"rcp.rn.ftz.f32", "rcp.approx.ftz.f32"},
      {"sqrt.rn.f32", "sqrt.approx.f32"}, {"sqrt.rn.ftz.f32", "sqrt.approx.ftz.f32"}};
  for (const auto& [exact, fast] : kForms) {
    if (statement.is_instruction() && statement.tokens.front() == exact) return fast;
  }
  return nullptr;
}

// By the names that cicc gives them, or 0.
uint32_t bits_of_register(std::string_view name) {
  const std::string_view stem = name.substr(0, name.find_first_of("0123456789"));
  return stem == "%rd" || stem == "%fd" ? 64 : stem == "%r" || stem == "%f" ? 32 : stem == "%rs" ? 16 : 0;
}

// The load stays, as it may be of a vector, and ptxas drops it if it can.
void put_constants(const KernelCode& code, const Variant& variant, Edits& edits) {
  for (const ParameterLoad& load : parameter_loads(code.kernel())) {
    const auto constant = std::ranges::find(variant.constants, load.slot, &Constant::slot);
    const uint32_t width = bits_of_register(load.target);
    if (constant == variant.constants.end() || width == 0) continue;
    const uint32_t spare = 64 - 8 * load.slot.bytes;
    const uint64_t bits =
        load.type.starts_with('s') ? static_cast<int64_t>(constant->bits << spare) >> spare : constant->bits;
    const std::string& guard = load.statement->guard;
    edit_of(edits, load.statement->text.substr(load.statement->text.size())) +=
        fmt::format("\n\t{}mov.b{} {}, {:#x};", guard.empty() ? "" : "@" + guard + " ", width, load.target,
                    bits << (64 - width) >> (64 - width));
  }
}

void put_read_only_loads(const KernelCode& code, const Variant& variant, Edits& edits) {
  if (variant.read_only.empty()) return;
  const PointerUses uses(code);
  const auto is_in = [](const std::vector<Slot>& slots) {
    return [&slots](const Slot& slot) { return std::ranges::count(slots, slot) > 0; };
  };
  if (uses.writes_anywhere || uses.writes_variables ||
      !std::ranges::all_of(uses.written, is_in(variant.written)))
    throw std::runtime_error("it may write what it is to read only");
  for (const auto& [statement, slots] : uses.loads) {
    const auto is_accounted_for = [&](const Slot& slot) {
      return is_in(variant.read_only)(slot) || is_in(variant.indexes)(slot);
    };
    if (std::ranges::any_of(slots, is_in(variant.read_only)) && std::ranges::all_of(slots, is_accounted_for))
      edit_of(edits, statement->tokens.front().substr(0, std::string_view("ld.global").size())) =
          "ld.global.nc";
  }
}

// Along each axis that changes, the code sees one block that has all the threads. Those beyond them leave.
std::string reshape(const KernelCode& code, const TunedKernel& tuned, Edits& edits) {
  std::string entry;
  for (size_t axis = 0; axis < tuned.block.size(); ++axis) {
    if (tuned.variant.block[axis] == tuned.block[axis]) continue;
    if (!free_axes(code)[axis]) throw std::runtime_error("its result may depend on its block");
    const char name = "xyz"[axis];
    entry += fmt::format(R"(
	.reg .b32 %gpuprof_index_{0}, %gpuprof_threads_{0};
	.reg .pred %gpuprof_beyond_{0};
	mov.u32 %gpuprof_index_{0}, %tid.{0};
	mov.u32 %gpuprof_threads_{0}, %ctaid.{0};
	mad.lo.u32 %gpuprof_index_{0}, %gpuprof_threads_{0}, {1}, %gpuprof_index_{0};
	ld.param.u32 %gpuprof_threads_{0}, [gpuprof_threads+{2}];
	setp.ge.u32 %gpuprof_beyond_{0}, %gpuprof_index_{0}, %gpuprof_threads_{0};
	@%gpuprof_beyond_{0} ret;
)",
                         name, tuned.variant.block[axis], axis * sizeof(uint32_t));
    const std::map<std::string, std::string, std::less<>> stand_ins = {
        {fmt::format("%tid.{}", name), fmt::format("%gpuprof_index_{}", name)},
        {fmt::format("%ntid.{}", name), fmt::format("%gpuprof_threads_{}", name)},
        {fmt::format("%ctaid.{}", name), "0"},
        {fmt::format("%nctaid.{}", name), "1"}};
    for (const Statement& statement : code.kernel().body) {
      for (const std::string_view token : statement.tokens) {
        if (const auto found = stand_ins.find(token); found != stand_ins.end())
          edit_of(edits, token) = found->second;
      }
    }
  }
  return entry;
}

std::string header_of(const ptx::Function& kernel, const TunedKernel& tuned) {
  const Variant& variant = tuned.variant;
  const ptx::Tokens parameters = kernel.parameters;
  std::string header = fmt::format(
      "{} .entry {}(\n{}.param .align 8 .b8 gpuprof_threads[{}]\n)", kernel.linkage, tuned.twin_name(),
      parameters.size() > 2 ? std::string(ptx::text_of(parameters.subspan(1, parameters.size() - 2))) + ",\n"
                            : "",
      sizeof(events::ProbeArgument));
  const char* const end = (parameters.empty() ? kernel.name : parameters.back()).end();
  const std::string_view own_bounds(end, kernel.opening_brace.begin());
  if (variant.max_registers > 0) return header + fmt::format("\n.maxnreg {}\n", variant.max_registers);
  if (variant.min_blocks == 0 && variant.block == tuned.block) return header + std::string(own_bounds);
  header += fmt::format("\n.maxntid {}, {}, {}\n", variant.block[0], variant.block[1], variant.block[2]);
  return variant.min_blocks > 0 ? header + fmt::format(".minnctapersm {}\n", variant.min_blocks) : header;
}

}  // namespace

std::string variant_text(const KernelCode& code, const TunedKernel& tuned) {
  const ptx::Function& kernel = code.kernel();
  Edits edits;
  put_constants(code, tuned.variant, edits);
  put_read_only_loads(code, tuned.variant, edits);
  edit_of(edits, kernel.opening_brace) = "{" + reshape(code, tuned, edits);
  for (const Statement& statement : kernel.body) {
    if (const char* const fast = tuned.variant.has_fast_maths ? fast_form_of(statement) : nullptr)
      edit_of(edits, statement.tokens.front()) = fast;
  }
  ptx::Editor editor(kernel.scopes.front().text);
  for (const auto& [part, text] : edits) editor.replace({part.first, part.second}, text);
  return header_of(kernel, tuned) + std::move(editor).finish();
}

std::map<Slot, std::string_view> scalar_slots(const KernelCode& code) {
  std::map<Slot, std::string_view> slots;
  for (const ParameterLoad& load : parameter_loads(code.kernel())) {
    if (bits_of_register(load.target) > 0) slots.emplace(load.slot, load.type);
  }
  return slots;
}

bool has_exact_maths(const KernelCode& code) {
  return std::ranges::any_of(code.kernel().body,
                             [](const Statement& statement) { return fast_form_of(statement) != nullptr; });
}

}  // namespace gpuprof::tune
