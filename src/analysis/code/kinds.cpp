#include "analysis/code/kinds.hpp"

#include "analysis/code/routines.hpp"

namespace gpuprof::analysis::code {
namespace {

Kind plain_kind(Operation operation) {
  using enum Operation;
  switch (operation) {
    case fp32: case fp64: case fp16: case tensor: case asynchronous_tensor: case special:
      return Kind::arithmetic;
    case conversion: return Kind::conversion;
    case integer: case integer_multiply: return Kind::integer;
    case comparison: case move: case uniform: case constant_load: case special_register: return Kind::move;
    case global_load: case global_store: case global_atomic: case texture: case asynchronous_copy: return Kind::global_access;
    case shared_load: case shared_store: case shared_atomic: case shuffle: return Kind::shared_access;
    case local_load: case local_store: return Kind::local_access;
    case barrier: case wait: case branch: return Kind::control;
    case other: break;
  }
  return Kind::other;
}

// The integer work from which addresses come, and the comparisons of its results.
void label_index_arithmetic(Code& code, const DataFlow& flow) {
  std::vector<size_t> readers;
  std::vector<bool> is_index(code.steps.size());
  for (size_t i = 0; i < code.steps.size(); ++i) {
    if (code.steps[i].instruction.is_access()) readers.push_back(i);
  }
  while (!readers.empty()) {
    const size_t reader = readers.back();
    readers.pop_back();
    for (const Writers& writers : flow[reader]) {
      for (const size_t writer : {writers.earlier, writers.carried}) {
        if (writer == kNoStep || is_index[writer]) continue;
        const Operation operation = code.steps[writer].operation();
        is_index[writer] = plain_kind(operation) == Kind::integer || operation == Operation::move;
        if (is_index[writer]) readers.push_back(writer);
      }
    }
  }
  for (size_t i = 0; i < code.steps.size(); ++i) {
    Step& step = code.steps[i];
    const bool compares_index = step.instruction.result.count == 0 && std::ranges::any_of(flow[i], [&](const Writers& writers) {
      return writers.earlier != kNoStep && is_index[writers.earlier];
    });
    if (step.kind == Kind::integer && (is_index[i] || compares_index)) step.kind = Kind::index_arithmetic;
  }
}

bool orders_memory(const Step& step) {
  const Operation operation = step.operation();
  return operation == Operation::barrier || operation == Operation::wait || operation == Operation::global_atomic || operation == Operation::shared_atomic;
}

// The compiler repeats an access if a store through another pointer might have touched its place.
void label_redundant_accesses(Code& code, const DataFlow& flow) {
  using Place = std::tuple<Operation, uint8_t, size_t, uint32_t>;
  std::map<Place, double> accessed;
  for (size_t i = 0; i < code.steps.size(); ++i) {
    Step& step = code.steps[i];
    const Instruction& access = step.instruction;
    if (orders_memory(step) || step.operation() == Operation::branch) accessed.clear();
    const bool is_plain = step.operation() == Operation::global_load || step.operation() == Operation::global_store ||
                          step.operation() == Operation::shared_load || step.operation() == Operation::shared_store;
    if (!is_plain || access.is_predicated || !access.displacement || access.sources.empty()) continue;
    const Writers& base = flow[i].front();
    const Loop* loop = code.innermost_loop(i);
    if (!accessed.try_emplace({step.operation(), access.sources.front(), base.earlier, *access.displacement}).second) {
      step.avoidable = 1;
    } else if (loop != nullptr && !loop->holds(base.earlier) && !loop->holds(base.carried) &&
               std::ranges::none_of(std::span(code.steps).subspan(loop->first, loop->last - loop->first + 1), orders_memory)) {
      step.avoidable = std::max(0.0, 1 - loop->entries / step.executions);
    }
    if (step.avoidable > 0) step.kind = Kind::redundant_access;
  }
}

}  // namespace

void label_kinds(Code& code) {
  for (Step& step : code.steps) step.kind = plain_kind(step.operation());
  const DataFlow flow = data_flow_of(code);
  name_library_routines(code);
  label_integer_divisions(code, flow);
  label_index_arithmetic(code, flow);
  label_costly_maths(code);
  label_redundant_accesses(code, flow);
}

}  // namespace gpuprof::analysis::code
