#include "probes/ptx/counting_twins.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "common/demangle.hpp"
#include "common/hash.hpp"
#include "common/text.hpp"
#include "probes/ptx/calls.hpp"
#include "probes/ptx/editor.hpp"
#include "probes/ptx/obstacles.hpp"
#include "probes/ptx/user_probe.hpp"

namespace gpuprof::ptx {
namespace {

using events::CountLevel;

constexpr std::string_view kBeginning = "\n// gpuprof's counting twins\n";
constexpr unsigned kFirstTargetWithMatch = 70;
// With these, any block fits.
constexpr uint64_t kRegistersOfLargestBlock = 64;

bool may_wait_for_others(const Function& function) {
  return std::ranges::any_of(function.body, [](const Statement& statement) {
    return statement.operation() == "atom" ||
           (statement.operation() == "ld" && !statement.has_modifier("shared") &&
            contains_any(statement.tokens.front(), {".volatile", ".relaxed", ".acquire", ".cv", ".cg"})) ||
           starts_with_any(statement.operation(), {"fence", "membar"});
  });
}

// Spilling costs more than fewer blocks at once, which is safe unless blocks wait for each other.
bool may_lose_occupancy(const Function& twin) {
  return !may_wait_for_others(twin) && std::ranges::count(twin.body, "call", &Statement::operation) == 0;
}

std::string variable_with(const std::string& name, const events::CountMap& map) {
  const std::string bytes = std::string(events::CountMap::kHeaderBytes, '\0') + map.text();
  std::string code =
      fmt::format(".global .align 4 .b8 {}{}[{}] = {{", name, events::CountMap::kSuffix, bytes.size());
  for (const char byte : bytes) code += std::to_string(static_cast<unsigned char>(byte)) + ",";
  code.back() = '}';
  return code + ";\n";
}

class Twinner {
 public:
  Twinner(std::string_view text, const Extras& extras)
      : module_(text), calls_(module_), extras_(extras), tag_(fmt::format("{:012x}", hash_of(text) >> 16U)) {
    if (extras.addresses || extras.user != nullptr) levels_.push_back(CountLevel::full);
  }

  Twinned run() && {
    std::vector<Refusal> refusals;
    std::set<const Function*> wanted;
    for (const Function& root : module_.functions()) {
      if (!root.is_kernel && !is_shared(root)) continue;
      std::set<const Function*> code = calls_.reached_from(root);
      code.insert(&root);
      if (const std::string reason = obstacle(root, code); reason.empty()) {
        wanted.merge(code);
      } else if (root.is_kernel) {
        refusals.push_back({std::string(root.name), reason});
      }
    }
    // In the order of the text, so that a build can be repeated.
    std::vector<const Function*> ordered(wanted.begin(), wanted.end());
    std::ranges::sort(ordered, {}, [](const Function* function) { return function->text.data(); });
    std::string text(kBeginning);
    if (extras_.user != nullptr && !ordered.empty()) text += extras_.user->support_for(module_);
    for (const Function* function : ordered) text += twins_.at(function).declarations;
    for (const Function* function : ordered) text += twins_.at(function).definitions;
    return {text, refusals};
  }

 private:
  struct Twins {
    std::string declarations;
    std::string definitions;
    std::string obstacle;
  };

  // Other files call it by its name.
  static bool is_shared(const Function& function) {
    return !function.is_kernel && (function.linkage == ".visible" || function.opening_brace.empty());
  }

  std::string name_of(const Function& function, CountLevel level) const {
    return events::TwinName{function.name, parameters_of(function), false, level,
                            is_shared(function) ? std::string_view("shared") : tag_}
        .text();
  }

  std::string obstacle(const Function& root, const std::set<const Function*>& code) {
    if (module_.target() < kFirstTargetWithMatch) return "it is built for a GPU before Volta";
    if (std::string reason = obstacle_to_twin(root, module_); !reason.empty()) return reason;
    std::set<std::string> reasons;
    for (const Function* function : code) {
      const auto [entry, is_new] = twins_.try_emplace(function);
      if (is_new) entry->second = twins_of(*function);
      const std::string& reason = entry->second.obstacle;
      if (!reason.empty())
        reasons.insert(function == &root
                           ? reason
                           : "it calls " + demangled(std::string(function->name)) + ", and " + reason);
    }
    return reasons.empty() ? "" : *reasons.begin();
  }

  Twins twins_of(const Function& function) const {
    Twins twins;
    if (!function.parameters.empty() && contains(text_of(function.parameters), "[]"))
      return {"", "", "it takes any number of arguments"};
    if (function.opening_brace.empty()) {
      // The linker takes the real twin, if the function's file has one. If not, the runtime finds no map, and
      // launches no twin that would come here.
      for (const CountLevel level : {CountLevel::threads, CountLevel::warps, CountLevel::full})
        twins.declarations +=
            ".weak " + Twin(function, name_of(function, level)).header() + "\n{\n\ttrap;\n}\n";
      return twins;
    }
    try {
      twins.obstacle = function.is_kernel ? "" : obstacle_to_twin(function, module_);
      for (const CountLevel level : levels_) add_twin(function, level, twins);
    } catch (const std::runtime_error& error) {
      twins.obstacle = error.what();
    }
    return twins;
  }

  void add_twin(const Function& function, CountLevel level, Twins& twins) const {
    Twin twin(function, name_of(function, level));
    const BasicBlocks blocks(twin);
    const Operands operands(function);
    Counters counters(module_.target(), !calls_.reached_from(function).contains(&function));
    const CountingSite site{module_, blocks, operands, counters};
    std::vector<std::unique_ptr<Probe>> probes;
    probes.push_back(thread_probe(site, level == CountLevel::threads));
    if (level >= CountLevel::warps) probes.push_back(warp_probe(site));
    if (level == CountLevel::full && extras_.addresses) probes.push_back(address_probe(site));
    if (level == CountLevel::full && extras_.user != nullptr)
      probes.push_back(user_probe(site, *extras_.user));
    probes.push_back(
        call_probe(site, calls_, [&](const Function& callee) { return name_of(callee, level); }));
    counters.instrument(twin);
    for (const auto& probe : probes) probe->instrument(twin);

    events::CountMap map = counters.finish();
    map.may_wait = may_wait_for_others(function);
    twins.declarations += (is_shared(function) ? ".visible " : ".weak ") + variable_with(twin.name(), map);
    if (!function.is_kernel) twins.declarations += twin.header() + ";\n";
    twins.definitions += twin.text() + "\n";
  }

  const Module module_;
  const CallGraph calls_;
  const Extras extras_;
  const std::string tag_;
  std::vector<CountLevel> levels_ = {CountLevel::threads, CountLevel::warps};
  std::map<const Function*, Twins> twins_;
};

}  // namespace

Twinned counting_twins(std::string_view text, const Extras& extras) { return Twinner(text, extras).run(); }

Twinned remove_counting_twins(std::string_view text, const std::string& reason) {
  const size_t beginning = std::min(text.find(kBeginning), text.size());
  Twinned plain{std::string(text.substr(0, beginning))};
  const Module added(text.substr(beginning));
  for (const Function& function : added.functions()) {
    const auto name = events::TwinName::parse(function.name);
    if (function.is_kernel && name && name->level == CountLevel::threads)
      plain.refusals.push_back({std::string(name->kernel), reason});
  }
  return plain;
}

std::string limit_registers(std::string_view text, const std::map<std::string_view, uint64_t>& limits,
                            bool is_relocatable) {
  const Module module(text);
  Editor editor(text);
  for (const Function& twin : module.functions()) {
    const auto limit = limits.find(twin.name);
    if (limit == limits.end() ||
        (is_relocatable && std::ranges::count(twin.body, "call", &Statement::operation) > 0))
      continue;
    const std::vector<std::string_view> header = tokens_of(twin.header());
    const uint64_t registers =
        std::max(limit->second, may_lose_occupancy(twin) ? kRegistersOfLargestBlock : 0);
    if (const auto own = std::ranges::find(header, ".maxnreg"); own != header.end()) {
      editor.replace(own[1], std::to_string(registers));
    } else {
      editor.replace(twin.opening_brace, fmt::format(".maxnreg {}\n{{", registers));
    }
  }
  return std::move(editor).finish();
}

}  // namespace gpuprof::ptx
