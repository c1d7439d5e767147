// A table is declared once, and every format draws it. docs/extending.md has an example.
#pragma once

#include <algorithm>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "report/tables/units.hpp"

namespace gpuprof::report {

// The first means that there is no value.
using Cell = std::variant<std::monostate, bool, uint64_t, double, std::string>;

template <class T>
Cell cell_if(bool has_value, T value) {
  return has_value ? Cell(std::move(value)) : Cell();
}

template <class T>
Cell cell_of(const std::optional<T>& value) {
  return value ? Cell(std::conditional_t<std::is_unsigned_v<T>, uint64_t, T>(*value)) : Cell();
}

struct Column {
  // In CSV and JSON.
  std::string name;
  // In text and on the page, which leave out a column that has none.
  std::string heading{};
  Unit unit = readable_number;
  const char* help = "";
};

struct Field {
  Column column;
  Cell value;
  // In place of what the unit makes of the value.
  std::string spelling{};

  // For people. It is "-" if there is no value.
  std::string text() const;
};

// What a row is about. It comes after the figures.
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

struct Row {
  std::vector<Field> fields;
  std::string label_heading;
  Label label;
  // Rows that follow each other with one title make a table of their own, for people.
  std::string title;
  // The kernel that such a table is about. The page shows it under that kernel's row.
  std::string subject;
  std::vector<const char*> footnotes;

  Row& add(std::string name, Cell value) { return show({std::move(name)}, std::move(value)); }
  Row& show(Column column, Cell value, std::string spelling = "");
  // The field has the label's name.
  Row& name(Column column, Label its_label);
  // Puts a sign before the last field's text.
  Row& mark_if(bool is_marked, const char* sign, const char* footnote);
};

// Its rows are made as they are drawn, and all have the same columns.
struct Table {
  size_t size = 0;
  // With `size` as the index it gives a row of which only the columns matter.
  std::function<Row(size_t)> row;
  std::string name{};
  std::string title{};
  // The rows that people get, the most important first. Text shows only so many under one title.
  std::optional<std::vector<size_t>> ranking{};
  size_t max_ranked = 20;
  // Lines below its rows, and a paragraph that comes even if it has none.
  std::vector<std::string> notes{};
  std::string remark{};
  // Text draws these in its place if they all fit.
  std::vector<Table> if_room{};

  Table titled(std::string text) && { return title = std::move(text), std::move(*this); }
  Table named(std::string text) && { return name = std::move(text), std::move(*this); }
};

// The item, or an empty one for the row that only has the columns.
template <class Item>
const Item& item_at(const std::vector<Item>& items, size_t index) {
  static const Item none{};
  return index < items.size() ? items[index] : none;
}

// `describe` takes a row and an item, and must be able to take an empty one.
template <class Item>
Table table_of(std::vector<Item> items, auto describe) {
  items.emplace_back();
  return {items.size() - 1,
          [all = std::make_shared<std::vector<Item>>(std::move(items)), describe](size_t i) {
            Row row;
            describe(row, all->at(i));
            return row;
          }};
}

template <class Item>
Table table_of(std::string name, std::vector<Item> items, Row (*row_of)(const Item&)) {
  return table_of(std::move(items), [row_of](Row& row, const Item& item) { row = row_of(item); })
      .named(std::move(name));
}

// Of the items in all owners' lists, with no copy of them. `describe` also takes the owner's index.
template <class Owner, class Item>
Table table_of_lists(const std::vector<Owner>& owners, std::vector<Item> Owner::*list, auto describe) {
  std::vector<size_t> starts = {0};
  for (const Owner& owner : owners) starts.push_back(starts.back() + (owner.*list).size());
  return {starts.back(), [&owners, list, starts, describe](size_t i) {
            const size_t owner = std::ranges::upper_bound(starts, i) - starts.begin() - 1;
            Row row;
            describe(row, owner, item_at(item_at(owners, owner).*list, i - starts[owner]));
            return row;
          }};
}

// Of the items whose score is above zero.
template <class Item>
Table ranking_of(const std::vector<Item>& items, auto score, auto describe) {
  std::vector<Item> scoring;
  std::ranges::copy_if(items, std::back_inserter(scoring), [&](const Item& item) { return score(item) > 0; });
  std::vector<size_t> order(scoring.size());
  for (size_t i = 0; i < order.size(); ++i) order[i] = i;
  std::ranges::stable_sort(order, std::greater(), [&](size_t i) { return score(scoring[i]); });
  Table table = table_of(std::move(scoring), describe);
  table.ranking = std::move(order);
  return table;
}

// For rows that are few, or made anyway. Without any it has no columns.
inline Table table_of_rows(std::string name, std::vector<Row> rows) {
  const size_t size = rows.size();
  return {size, [all = std::move(rows)](size_t i) { return item_at(all, std::min(i, all.size() - 1)); },
          std::move(name)};
}

// With the one column "text".
Table table_of_texts(std::string name, std::vector<std::string> texts);

// What text and the page show of a table under one title. If none of its columns has a heading, each has its
// name.
struct Section {
  std::string title;
  std::vector<Row> rows{};
  size_t left_out = 0;
};
std::vector<Section> sections_of(const Table& table, size_t max_rows);
// Those of its rows, and then the table's own.
std::vector<std::string> notes_of(const Table& table, std::span<const Section> sections);

// A field names no more of a path than this, or a deep recursion would fill the disk.
inline constexpr size_t kMaxNamedDepth = 32;

// Such as "main => solve", and "< solve < main". `names` are the innermost first.
std::string path_text(std::span<const std::string_view> names, bool has_more);
std::string callers_text(std::span<const std::string_view> names);

}  // namespace gpuprof::report
