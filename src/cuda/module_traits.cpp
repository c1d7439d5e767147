#include "cuda/module_traits.hpp"

#include <elf.h>

#include <algorithm>
#include <map>
#include <set>

#include "common/text.hpp"
#include "cuda/elf_image.hpp"

namespace gpuprof::cuda {
namespace {

// NVIDIA's bits of a symbol's st_other.
constexpr uint8_t kManagedVariable = 0x04;
constexpr uint8_t kKernelEntry = 0x10;

struct CallGraph {
  // By the index of the callee's symbol.
  std::multimap<uint32_t, uint32_t> callers;
  std::set<uint32_t> address_is_taken;
};

// The section is pairs of words, in parts that each begin with 0 and a negative number.
CallGraph read_call_graph(std::string_view section) {
  constexpr int32_t kDirectCalls = -1;
  constexpr int32_t kTakenAddresses = -2;
  struct Entry {
    uint32_t function;
    int32_t other;
  };
  CallGraph graph;
  int32_t part = 0;
  for (size_t offset = 0; const auto entry = read_at<Entry>(section, offset); offset += sizeof(Entry)) {
    if (entry->function == 0) {
      part = entry->other;
    } else if (part == kDirectCalls) {
      graph.callers.emplace(entry->other, entry->function);
    } else if (part == kTakenAddresses) {
      graph.address_is_taken.insert(entry->function);
    }
  }
  return graph;
}

std::set<uint32_t> with_all_callers(std::vector<uint32_t> functions, const CallGraph& graph) {
  std::set<uint32_t> reached;
  while (!functions.empty()) {
    const uint32_t function = functions.back();
    functions.pop_back();
    if (!reached.insert(function).second) continue;
    for (auto [call, end] = graph.callers.equal_range(function); call != end; ++call)
      functions.push_back(call->second);
  }
  return reached;
}

}  // namespace

ModuleTraits traits_of(std::string_view cubin) {
  const std::string_view symbols = section_of(cubin, ".symtab");
  const std::string_view names = section_of(cubin, ".strtab");
  ModuleTraits traits;
  std::map<uint32_t, std::string_view> kernels;
  std::vector<uint32_t> launch_functions;
  for (uint32_t index = 1; const auto symbol = read_at<Elf64_Sym>(symbols, index * sizeof(Elf64_Sym));
       ++index) {
    if (ELF64_ST_TYPE(symbol->st_info) != STT_FUNC) {
      traits.has_managed_variables |= (symbol->st_other & kManagedVariable) != 0;
      continue;
    }
    std::string_view name = names.substr(std::min<size_t>(symbol->st_name, names.size()));
    name = name.substr(0, name.find('\0'));
    if ((symbol->st_other & kKernelEntry) != 0) {
      kernels.emplace(index, name);
    } else if (symbol->st_shndx == SHN_UNDEF && contains_any(name, {"LaunchDevice", "cudaGraphLaunch"})) {
      launch_functions.push_back(index);
    }
  }
  if (launch_functions.empty()) return traits;

  const CallGraph graph = read_call_graph(section_of(cubin, ".nv.callgraph"));
  const std::set<uint32_t> launching = with_all_callers(launch_functions, graph);
  // Any kernel may call through a pointer.
  const bool any_may = graph.callers.empty() || std::ranges::any_of(launching, [&](uint32_t function) {
                         return !kernels.contains(function) && graph.address_is_taken.contains(function);
                       });
  for (const auto& [index, name] : kernels) {
    if (any_may || launching.contains(index)) traits.launching_kernels.emplace_back(name);
  }
  return traits;
}

}  // namespace gpuprof::cuda
