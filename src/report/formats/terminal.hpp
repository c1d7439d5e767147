// Text for a terminal. Whatever could drive one is escaped here.
#pragma once

#include <optional>
#include <ostream>
#include <string>
#include <vector>

namespace gpuprof::report {

struct Page {
  static constexpr size_t kUnlimited = SIZE_MAX / 2;
  static constexpr size_t kMinWidth = 60;

  std::ostream& out;
  size_t width = kUnlimited;

  // Wraps it at spaces.
  void say(const std::string& text) const;
  // After an empty line.
  void title(const std::string& text) const;
};

struct Label {
  // It may be shortened.
  std::string name;
  size_t depth = 0;
  // These two always stand around the name.
  std::string before{};
  std::string after{};
  // Left out if there is no room.
  std::string detail{};
  // Put on a line of its own if there is no room.
  std::string context{};
  // It is no function's name, so it is cut and not shortened.
  bool is_plain = false;
};

// Columns of figures, aligned to the right, and then one of labels.
class Table {
 public:
  // The last heading is that of the labels. On a narrow page, columns of figures go from the right.
  explicit Table(std::vector<std::string> headings) { add(std::move(headings)); }

  // The last cell is the label.
  void add(std::vector<std::string> cells);
  void add(std::vector<std::string> figures, Label label);
  bool is_empty() const { return rows_.size() == 1; }
  // Whether every column has room.
  bool fits(const Page& page) const { return column_widths(page).size() == rows_.front().figures.size(); }
  void write(const Page& page) const;
  void write(std::ostream& out) const { write(Page{out}); }

 private:
  struct Row {
    std::vector<std::string> figures;
    Label label;
  };

  std::vector<size_t> column_widths(const Page& page) const;

  std::vector<Row> rows_;
};

// To three figures, such as "1.50 ms".
std::string readable_seconds(double seconds);

// Such as "12.5%", or "-" for none.
std::string readable_share(std::optional<double> share);
std::string readable_share(double part, double whole);

}  // namespace gpuprof::report
