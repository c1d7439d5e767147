// Values are followed as polynomials, with threadIdx written as the global index less blockIdx * blockDim.
// One that still has blockIdx, or blockDim without gridDim, depends on the block, and may only go into other
// sums and products.

#include "tune/variants/free_axes.hpp"

#include <algorithm>
#include <charconv>
#include <optional>

#include "common/text.hpp"

namespace gpuprof::tune {
namespace {

using ptx::Statement;
using ptx::Tokens;

// A term's factors, and its coefficient.
using Term = std::multiset<std::string>;
using Polynomial = std::map<Term, uint64_t>;

constexpr size_t kMaxTerms = 64;
constexpr size_t kMaxDegree = 8;
constexpr const char* kBlock = "block index";
constexpr const char* kBlockSize = "block size";
constexpr const char* kGridSize = "grid size";

Polynomial sum_of(Polynomial sum, const Polynomial& other, uint64_t factor) {
  for (const auto& [term, coefficient] : other) {
    if ((sum[term] += factor * coefficient) == 0) sum.erase(term);
  }
  return sum;
}

Polynomial product_of(const Polynomial& left, const Polynomial& right) {
  Polynomial product;
  for (const auto& [a, first] : left) {
    for (auto [term, second] : std::vector<std::pair<Term, uint64_t>>(right.begin(), right.end())) {
      term.insert(a.begin(), a.end());
      product = sum_of(std::move(product), {{term, second}}, first);
    }
  }
  return product;
}

Polynomial factor(const std::string& name) { return {{Term{name}, 1}}; }
Polynomial block_start() { return product_of(factor(kBlock), factor(kBlockSize)); }
Polynomial thread_index() { return sum_of(factor("global index"), block_start(), -1); }

bool depends_on_block(const Polynomial& value) {
  return std::ranges::any_of(value, [](const auto& entry) {
    return entry.first.contains(kBlock) || entry.first.count(kBlockSize) != entry.first.count(kGridSize);
  });
}

// It fits in 31 bits under any shape, and so is the same in 64.
bool is_small(const Polynomial& value) {
  return std::ranges::count(std::vector{factor(kBlock), factor(kBlockSize), factor(kGridSize), block_start(),
                                        thread_index()},
                            value) > 0;
}

bool shares_with_its_block(const Statement& statement) {
  return statement.is_instruction() &&
         (contains_any(statement.tokens.front(), {".shared", ".sync", ".aligned"}) ||
          starts_with_any(statement.operation(),
                          {"bar", "mbarrier", "activemask", "shfl", "vote", "griddepcontrol"}) ||
          std::ranges::any_of(statement.tokens, [](std::string_view token) {
            return starts_with_any(
                token, {"%lane", "%warp", "%nwarp", "%smid", "%cluster", "%ncluster", "%dynamic_smem"});
          }));
}

class AxisProof {
 public:
  AxisProof(const ptx::Function& kernel, char axis) {
    const auto of_axis = [&](const char* name) { return std::string(name) + "." + axis; };
    specials_ = {{of_axis("%tid"), thread_index()},
                 {of_axis("%ctaid"), factor(kBlock)},
                 {of_axis("%ntid"), factor(kBlockSize)},
                 {of_axis("%nctaid"), factor(kGridSize)}};
    for (const Statement& statement : kernel.body) {
      const std::vector<Tokens> operands =
          statement.is_instruction() ? statement.operands() : std::vector<Tokens>();
      if (operands.empty() || operands.front().front() == "[") continue;
      for (const std::string_view result : operands.front()) ++definitions_[result];
    }
  }

  bool reads_axis(const Statement& statement) const {
    return std::ranges::any_of(statement.tokens, [&](std::string_view token) {
      return specials_.contains(token) || token == "%tid" || token == "%ctaid" || token == "%ntid" ||
             token == "%nctaid";
    });
  }

  bool holds_for(const ptx::Function& kernel) {
    for (const Statement& statement : kernel.body) {
      if (statement.is_instruction() && !follow(statement)) return false;
    }
    // The text may have a use before its definition.
    return std::ranges::none_of(dependent_,
                                [&](const auto& entry) { return taken_as_plain_.contains(entry.first); });
  }

 private:
  bool follow(const Statement& statement) {
    const std::vector<Tokens> operands = statement.operands();
    const auto is_dependent = [&](std::string_view token) { return dependent_.contains(token); };
    if (!reads_axis(statement) && std::ranges::none_of(statement.tokens, is_dependent)) {
      taken_as_plain_.insert(statement.tokens.begin(), statement.tokens.end());
      return true;
    }
    const std::optional<Polynomial> value = value_of(statement, operands);
    if (!value) return false;
    if (!depends_on_block(*value)) return true;
    const std::string_view result = operands.front().front();
    dependent_[result] = *value;
    return definitions_[result] == 1 && statement.guard.empty() && value->size() <= kMaxTerms &&
           std::ranges::all_of(*value, [](const auto& entry) { return entry.first.size() <= kMaxDegree; });
  }

  // `widening` is "s" or "u" if 32 bits become 64.
  std::optional<Polynomial> operand_value(Tokens operand, std::string_view widening) {
    const std::string_view text = ptx::text_of(operand);
    if (int64_t number = 0; std::from_chars(text.begin(), text.end(), number).ptr == text.end()) {
      if (!widening.empty() && (number < 0 || number > INT32_MAX)) return {};
      return sum_of({}, {{Term(), 1}}, number);
    }
    if (operand.size() > 1 || specials_.contains(text)) return {};
    if (const auto known = dependent_.find(text); known != dependent_.end())
      return widening.empty() || is_small(known->second) ? std::optional(known->second) : std::nullopt;
    taken_as_plain_.insert(text);
    // A register that is set more than once may have another value at each use.
    return factor(std::string(text).append(widening) +
                  (definitions_[text] > 1 ? " " + std::to_string(++uses_) : ""));
  }

  std::optional<Polynomial> value_of(const Statement& statement, const std::vector<Tokens>& operands) {
    const std::vector<std::string_view> parts = split(statement.tokens.front(), '.');
    const auto is_integer = [](std::string_view type) {
      return type.size() == 3 && contains("sub", type.substr(0, 1)) &&
             (type.ends_with("32") || type.ends_with("64"));
    };
    if (operands.size() < 2 || operands.front().size() > 1 || parts.size() > 3 || !is_integer(parts.back()))
      return {};
    const std::string_view operation = parts.front();
    const std::string_view form = parts.size() == 3 ? parts[1] : "";
    const auto special = specials_.find(ptx::text_of(operands[1]));
    if (special != specials_.end())
      return operation == "mov" && parts.back().ends_with("32") ? std::optional(special->second)
                                                                : std::nullopt;
    const bool widens =
        form == "wide" || (operation == "cvt" && form.ends_with("64") && parts.back().ends_with("32"));
    std::vector<Polynomial> in;
    for (const Tokens operand : std::span(operands).subspan(1)) {
      std::optional<Polynomial> value =
          operand_value(operand, widens && in.size() < 2 ? parts.back().substr(0, 1) : "");
      if (!value) return {};
      in.push_back(std::move(*value));
    }
    return combined(operation, form, in, is_integer(form));
  }

  static std::optional<Polynomial> combined(std::string_view operation, std::string_view form,
                                            const std::vector<Polynomial>& in, bool form_is_type) {
    if (in.size() == 1 && (operation == "mov" || (operation == "cvt" && form_is_type))) return in[0];
    if (in.size() == 1 && operation == "neg") return sum_of({}, in[0], -1);
    if (in.size() == 2 && form.empty() && (operation == "add" || operation == "sub"))
      return sum_of(in[0], in[1], operation == "add" ? 1 : -1);
    if (in.size() == 2 && operation == "shl" && in[1].size() == 1 && in[1].begin()->first.empty() &&
        in[1].begin()->second < 32)
      return sum_of({}, in[0], uint64_t{1} << in[1].begin()->second);
    if (in.size() < 2 || (form != "lo" && form != "wide")) return {};
    const Polynomial product = product_of(in[0], in[1]);
    // In a variant the block's index is 0, so that its 24 bits are enough.
    if (operation == "mul" || (operation == "mul24" && product == block_start())) return product;
    return operation == "mad" && in.size() == 3 ? std::optional(sum_of(product, in[2], 1)) : std::nullopt;
  }

  std::map<std::string, Polynomial, std::less<>> specials_;
  std::map<std::string_view, size_t> definitions_;
  std::map<std::string_view, Polynomial> dependent_;
  std::set<std::string_view> taken_as_plain_;
  size_t uses_ = 0;
};

}  // namespace

std::array<bool, 3> free_axes(const KernelCode& code) {
  std::array<bool, 3> are_free{};
  if (std::ranges::count(code.variables(), ".shared", &Variable::space) > 0) return are_free;
  for (size_t axis = 0; axis < are_free.size(); ++axis) {
    AxisProof proof(code.kernel(), "xyz"[axis]);
    are_free[axis] = proof.holds_for(code.kernel());
    for (const ptx::Function* function : code.functions()) {
      for (const Statement& statement : function->body) {
        if (shares_with_its_block(statement) || statement.operation() == ".shared") return {};
        if (function != &code.kernel() && proof.reads_axis(statement)) are_free[axis] = false;
      }
    }
  }
  return are_free;
}

}  // namespace gpuprof::tune
