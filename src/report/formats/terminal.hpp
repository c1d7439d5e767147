// Text for a terminal. Whatever could drive one is escaped here.
#pragma once

#include <ostream>

#include "report/tables/table.hpp"

namespace gpuprof::report {

struct Terminal {
  static constexpr size_t kUnlimited = SIZE_MAX / 2;
  static constexpr size_t kMinWidth = 60;

  std::ostream& out;
  size_t width = kUnlimited;

  // Wraps it at spaces.
  void say(const std::string& text) const;
  // After an empty line.
  void title(const std::string& text) const;
};

// Columns of figures, aligned to the right, and then one of labels.
class Grid {
 public:
  // The last heading is that of the labels. On a narrow terminal, columns of figures go from the right.
  explicit Grid(std::vector<std::string> headings) { add(std::move(headings)); }

  // The last cell is the label.
  void add(std::vector<std::string> cells);
  void add(std::vector<std::string> figures, Label label);
  bool is_empty() const { return rows_.size() == 1; }
  // Whether every column has room.
  bool fits(const Terminal& terminal) const {
    return column_widths(terminal).size() == rows_.front().figures.size();
  }
  void write(const Terminal& terminal) const;
  void write(std::ostream& out) const { write(Terminal{out}); }

 private:
  struct Line {
    std::vector<std::string> figures;
    Label label;
  };

  std::vector<size_t> column_widths(const Terminal& terminal) const;

  std::vector<Line> rows_;
};

}  // namespace gpuprof::report
