#include "analysis/code/routines.hpp"

#include <array>
#include <utility>

#include "common/demangle.hpp"
#include "common/text.hpp"

namespace gpuprof::analysis::code {
namespace {

// The instructions of a routine's usual path, as CUDA 13 compiles it: FP32, FP64, special and all others.
using Length = std::array<int, 4>;

struct Routine {
  std::string_view name;
  Length length;
  // The share that goes with the usual remedy: an intrinsic for a float, and sharing or hoisting it for a
  // double.
  double avoidable;
  Kind kind = Kind::costly_maths;
};

struct KnownByConstant {
  uint32_t immediate;
  Routine routine;
};

// One that contains a division comes before the divisions.
constexpr KnownByConstant kKnownByConstant[] = {{0x43180000, {"powf", {38, 0, 4, 22}, 0.95}},
                                                {0xc0d55555, {"logf", {14, 0, 0, 11}, 0.9}},
                                                {0x3f22f983, {"sinf or cosf", {11, 0, 1, 14}, 0.9}},
                                                {0x41102cb4, {"tanhf", {9, 0, 2, 5}, 0.9}},
                                                {0x3f8060fe, {"erff", {9, 0, 1, 14}, 0.5}},
                                                {0xcb40007f, {"expf", {6, 0, 1, 1}, 0.85}},
                                                {0x727fffff, {"sqrtf", {4, 0, 1, 5}, 1}},
                                                {0x01ffffff, {"reciprocal of a float", {3, 0, 1, 6}, 1}},
                                                {0x3ff6a09f, {"log", {0, 30, 1, 35}, 0.5}},
                                                {0x41e00000, {"sin or cos", {0, 15, 2, 22}, 0.5}},
                                                {0xc3380000, {"exp", {0, 15, 0, 25}, 0.5}}};

constexpr Routine kFloatDivision{"division of floats", {5, 0, 2, 5}, 0.9};
constexpr Routine kDoubleDivision{"division of doubles", {1, 8, 1, 5}, 0.5};
constexpr Routine kDoubleRoot{"sqrt", {0, 8, 1, 6}, 0.5};
// A divisor that is known beforehand needs no reciprocal, and its quotient is a product and a shift.
constexpr Routine kIntegerReciprocal{"division of integers", {0, 0, 3, 6}, 1, Kind::integer_division};
constexpr Routine kIntegerQuotient{"division of integers", {0, 0, 0, 9}, 0.7, Kind::integer_division};

// By a part of their symbols, which also give their lengths.
constexpr Length kOfDoubles = {0, 1, 0, 0};
constexpr std::pair<std::string_view, Routine> kSubroutines[] = {
    {"_s64", {"division of 64-bit integers", {}, 0.9, Kind::integer_division}},
    {"_u64", {"division of 64-bit integers", {}, 0.9, Kind::integer_division}},
    {"_s16", {"division of integers", {}, 0.8, Kind::integer_division}},
    {"_u16", {"division of integers", {}, 0.8, Kind::integer_division}},
    {"accurate_pow", {"pow", kOfDoubles, 0.95}},
    {"trig_reduction", {"sin or cos of a large angle", kOfDoubles, 1}},
    {"sqrt_rn_f32", {"sqrtf, on its slow path", {}, 1}},
    {"sqrt", {"sqrt, on its slow path", kOfDoubles, 0.5}},
    {"_f32", {"division of floats, on its slow path", {}, 1}},
    {"", {"division of doubles, on its slow path", kOfDoubles, 0.5}}};

// Its place in a Length.
std::optional<size_t> class_of(const Step& step) {
  using enum Operation;
  const Operation operation = step.operation();
  if (step.kind == Kind::costly_maths || step.kind == Kind::integer_division ||
      step.kind == Kind::index_arithmetic)
    return {};
  if (operation == fp32) return 0;
  if (operation == fp64) return 1;
  if (operation == special ||
      (operation == conversion && step.instruction.scoreboard && !step.instruction.converts_doubles()))
    return 2;
  const bool is_other = (operation >= integer && operation <= uniform) || operation == branch;
  return is_other ? std::optional<size_t>(3) : std::nullopt;
}

void label(Step& step, const Routine& routine) {
  step.kind = routine.kind;
  step.avoidable = routine.avoidable;
  step.is_of_double_routine = routine.length[1] > 0;
  if (step.routine.empty()) step.routine = routine.name;
}

// The scheduler mixes a routine with its surroundings, so it gets the nearest instructions of each class that
// have its line and its count. Its size is then right, though some of its members may be another's.
void claim(Code& code, size_t anchor, const Routine& routine, bool looks_back = true) {
  constexpr size_t kReach = 400;
  const Step& known = code.steps[anchor];
  Length left = routine.length;
  // The hardware's approximation stays.
  bool keeps_special = routine.kind == Kind::costly_maths && routine.length[1] == 0;
  const auto take = [&](Step& step) {
    const std::optional<size_t> its_class = class_of(step);
    if (!its_class || left.at(*its_class) == 0 || step.executions != known.executions ||
        step.source != known.source)
      return;
    --left.at(*its_class);
    label(step, routine);
    if (its_class == 2U && !step.instruction.checks_division() && std::exchange(keeps_special, false))
      step.avoidable = 0;
  };
  for (size_t distance = 0; distance < kReach && left != Length{}; ++distance) {
    if (anchor + distance < code.steps.size()) take(code.steps[anchor + distance]);
    if (looks_back && distance > 0 && distance <= anchor) take(code.steps[anchor - distance]);
  }
}

// nvcc puts a function of internal linkage into a namespace of the file's own.
std::string routine_name(const std::string& symbol) {
  std::string name;
  int depth = 0;
  for (const char letter : demangled(symbol)) {
    if (letter == '(' && depth == 0 && !name.empty() && !name.ends_with("operator")) break;
    const bool is_operator = contains(name, "operator");
    if (letter == '<' && (!is_operator || !name.ends_with("operator"))) ++depth;
    if (depth == 0) name += letter;
    if (letter == '>' && depth > 0) --depth;
  }
  name = std::string(trimmed(name));
  name.erase(0, name.substr(0, name.find("operator")).rfind(' ') + 1);
  std::vector<std::string> parts;
  for (const std::string_view part : split(name, ':')) {
    if (!part.empty() && !part.starts_with("_INTERNAL") &&
        !parse_unsigned(part.substr(std::min<size_t>(2, part.size()))))
      parts.emplace_back(part);
  }
  return joined(parts, "::");
}

}  // namespace

void name_library_routines(Code& code) {
  // The most frequent call of each subroutine, by its offset.
  std::map<uint64_t, const Step*> calls;
  for (const Step& step : code.steps) {
    if (!step.instruction.is_call()) continue;
    const Step*& most = calls[step.instruction.target.value_or(0)];
    if (most == nullptr || step.executions > most->executions) most = &step;
  }
  std::map<std::string, std::string> names;
  for (Step& step : code.steps) {
    if (starts_with_any(step.routine,
                        {"__cuda_sm", "__internal_accurate_pow", "__internal_trig_reduction"})) {
      const std::string symbol = std::exchange(step.routine, "");
      label(step, std::ranges::find_if(kSubroutines, [&](const auto& each) {
                    return contains(symbol, each.first);
                  })->second);
      if (const auto after = calls.upper_bound(step.instruction.bits.offset); after != calls.begin())
        step.source = std::prev(after)->second->source;
    } else if (!step.routine.empty()) {
      const auto [name, is_new] = names.try_emplace(step.routine);
      if (is_new) name->second = routine_name(step.routine);
      step.routine = name->second;
    }
  }
}

// The reciprocal of a divisor that does not change may lie far ahead of its quotients.
void label_integer_divisions(Code& code, const DataFlow& flow) {
  const auto reads = [&](size_t reader, auto is_wanted) {
    return std::ranges::any_of(flow[reader], [&](const Writers& writers) {
      size_t writer = writers.earlier;
      while (writer != kNoStep && code.steps[writer].operation() == Operation::move &&
             flow[writer].size() == 1)
        writer = flow[writer].front().earlier;
      return writer != kNoStep && is_wanted(writer);
    });
  };
  const auto is_reciprocal = [&](size_t step) {
    return code.steps[step].instruction.multiplies_high() && reads(step, [&](size_t writer) {
             return code.steps[writer].operation() == Operation::conversion;
           });
  };
  for (size_t i = 0; i < code.steps.size(); ++i) {
    const Step& step = code.steps[i];
    if (step.kind != Kind::integer_division && step.instruction.rounds_integer_up())
      claim(code, i, kIntegerReciprocal, false);
  }
  for (size_t i = 0; i < code.steps.size(); ++i) {
    if (code.steps[i].instruction.multiplies_high() && !contains(code.steps[i].routine, "64-bit") &&
        reads(i, is_reciprocal))
      claim(code, i, kIntegerQuotient, false);
  }
}

void label_costly_maths(Code& code) {
  std::vector<bool> is_in_subroutine;
  for (const Step& step : code.steps)
    is_in_subroutine.push_back(step.kind == Kind::costly_maths || step.kind == Kind::integer_division);
  for (size_t i = 0; i < code.steps.size(); ++i) {
    const auto* known =
        std::ranges::find(kKnownByConstant, code.steps[i].instruction.immediate, &KnownByConstant::immediate);
    if (known == std::end(kKnownByConstant) || is_in_subroutine[i]) continue;
    // Any program may have such a number, but not with the routine's special functions around it.
    const auto around =
        std::span(code.steps).first(std::min(code.steps.size(), i + 64)).subspan(i - std::min<size_t>(i, 64));
    const auto has = [&](size_t its_class) {
      return std::ranges::any_of(around, [&](const Step& step) { return class_of(step) == its_class; });
    };
    const Length& length = known->routine.length;
    if (has(length[1] > 0 ? 1 : 0) && (length[2] == 0 || has(2))) claim(code, i, known->routine);
  }
  for (size_t i = 0; i < code.steps.size(); ++i) {
    const Instruction& instruction = code.steps[i].instruction;
    if (instruction.checks_division() && !is_in_subroutine[i]) claim(code, i, kFloatDivision);
    if (code.steps[i].kind == Kind::costly_maths) continue;
    if (instruction.guesses_reciprocal()) claim(code, i, kDoubleDivision);
    if (instruction.guesses_root()) claim(code, i, kDoubleRoot);
  }
}

}  // namespace gpuprof::analysis::code
