#include "analysis/advice/instruction_mix.hpp"

namespace gpuprof::analysis::advice {
namespace {

using code::Step;

// Sums by one key, each with the other key that has the most of it.
template <class Key, class Other>
class SumsWithParts {
 public:
  void add(const Key& key, const Other& other, double share) { parts_[key][other] += share; }

  std::vector<InstructionShare> ranked(auto make) const {
    std::vector<InstructionShare> shares;
    for (const auto& [key, parts] : parts_) {
      InstructionShare& sum = shares.emplace_back(make(
          key, std::ranges::max_element(parts, {}, [](const auto& part) { return part.second; })->first));
      for (const auto& [other, share] : parts) sum.share += share;
    }
    std::ranges::stable_sort(shares, std::greater(), &InstructionShare::share);
    return shares;
  }

 private:
  std::map<Key, std::map<Other, double>> parts_;
};

}  // namespace

std::vector<InstructionShare> shares_by(const code::Code& code,
                                        const std::function<std::string(const Step&)>& name_of) {
  SumsWithParts<std::string, events::SourceLine> sums;
  const double all = code.executions();
  for (const Step& step : code.steps) {
    if (const std::string name = name_of(step); !name.empty())
      sums.add(name, step.source, step.executions / all);
  }
  return sums.ranked([](const std::string& name, const events::SourceLine& source) {
    return InstructionShare{name, source};
  });
}

InstructionMix instruction_mix(const MeasuredKernel& kernel) {
  InstructionMix mix;
  SumsWithParts<events::SourceLine, std::string_view> lines;
  if (kernel.code) {
    mix.kinds = shares_by(*kernel.code, [](const Step& step) { return std::string(name_of(step.kind)); });
    mix.routines = shares_by(*kernel.code, &Step::routine);
    const double all = kernel.code->executions();
    for (const Step& step : kernel.code->steps) {
      if (step.source.line > 0) lines.add(step.source, name_of(step.kind), step.executions / all);
    }
  } else {
    // A warp that is sampled as selected is issuing.
    const char* count = kernel.lines.total.count("executions") > 0 ? "executions" : "stall_selected";
    for (const LineMeasures& line : kernel.lines.lines) {
      if (line.source.line > 0 && line.count(count) > 0)
        lines.add(line.source, "", line.count(count) / kernel.lines.total.count(count));
    }
  }
  mix.lines = lines.ranked([](const events::SourceLine& source, std::string_view kind) {
    return InstructionShare{std::string(kind), source};
  });
  return mix;
}

}  // namespace gpuprof::analysis::advice
