// The source lines of a cubin's instructions. CUPTI gives only the innermost line of inlined code, which is
// often in a header of the toolkit.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace gpuprof::cuda {

struct CodePlace {
  // "" and 0 without line information. Library code belongs to the line of the user's that uses it.
  std::string file;
  uint32_t line = 0;
  // The symbol of the library's function that the instruction is part of, inlined or called; or "".
  std::string routine;
};

class LineTable {
 public:
  // The cubin must outlive it. A damaged table gives the lines before the damage.
  explicit LineTable(std::string_view cubin);

  CodePlace place_of(std::string_view function, uint64_t offset) const;

 private:
  // A section's index, and an offset in it.
  using Address = std::pair<uint32_t, uint64_t>;

  struct Row {
    size_t file;
    uint32_t line;
    // Of inlined code: its function, and 1 + the index of the row that calls it.
    std::string_view function;
    size_t caller;
  };
  class Reader;

  void read_symbols(std::string_view cubin);
  void read_unit(Reader& in, const std::map<uint64_t, Address>& relocations, std::string_view strings);

  std::vector<Address> symbols_;
  std::map<std::string_view, Address> functions_;
  // What ptxas appends to a kernel's code for divisions and the like.
  std::map<Address, std::pair<std::string_view, uint64_t>> subroutines_;
  std::vector<std::string> files_;
  std::vector<Row> rows_;
  std::map<Address, size_t> row_at_;
};

}  // namespace gpuprof::cuda
