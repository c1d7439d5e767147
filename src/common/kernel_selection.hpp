#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace gpuprof {

// Whether a kernel's demangled name matches a pattern with the wildcards * and ?. The pattern may leave out
// the return type, the namespaces, the template arguments and the parameters.
bool matches_kernel(std::string_view pattern, std::string_view name);

// The launches that GPUPROF_KERNELS picks: a list of PATTERN, PATTERN:N, PATTERN:FIRST-LAST and N.
class KernelSelection {
 public:
  // Each kernel's launches are numbered from 1.
  struct Launches {
    uint64_t first = 1;
    uint64_t last = UINT64_MAX;
  };
  // Those of one kernel.
  struct Picked {
    std::vector<Launches> ranges;

    bool includes(uint64_t number) const;
  };

  // With no text it picks every launch. Throws std::invalid_argument.
  explicit KernelSelection(std::string_view text = "");

  Picked launches_of(std::string_view name) const;
  const std::string& text() const { return text_; }

 private:
  struct Item {
    std::string pattern;
    Launches launches;
  };

  std::string text_;
  std::vector<Item> items_;
};

}  // namespace gpuprof
