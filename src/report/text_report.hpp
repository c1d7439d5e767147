// The sections of the text report, and what they share.
#pragma once

#include "analysis/totals.hpp"
#include "report/formats/terminal.hpp"

namespace gpuprof::report {

class TextReport {
 public:
  TextReport(const profile::Profile& profile, const Page& page);

  // text.cpp
  void heading() const;
  void call_paths() const;
  void functions() const;
  void counters() const;
  void values() const;
  // text_gpu.cpp
  void kernels() const;
  void thread_blocks() const;
  void copies() const;
  void launches() const;
  void idle_time() const;
  // text_counters.cpp
  void kernel_counters() const;
  void energy() const;
  // text_mpi.cpp
  void ranks() const;
  void mpi_waits() const;
  void messages() const;

 private:
  // A ranking shows no more than these.
  static constexpr size_t kMaxRows = 20;

  std::string time(events::Ticks ticks) const { return readable_seconds(profile_.seconds(ticks)); }
  static std::string value_text(double value);
  std::string mean_time(double ticks, uint64_t calls) const;
  Label region_label(uint32_t region) const;
  Label flat_label(const analysis::RegionTotal& total) const;
  // The path's last region, with its callers as the context.
  Label path_label(profile::PathId path) const;

  // The items with the greatest scores above zero.
  template <class Item, class Score>
  static std::vector<const Item*> ranking(const std::vector<Item>& items, Score score) {
    std::vector<std::pair<double, size_t>> order;
    for (size_t i = 0; i < items.size(); ++i) {
      if (const auto value = static_cast<double>(score(items[i])); value > 0) order.emplace_back(-value, i);
    }
    std::ranges::sort(order);
    std::vector<const Item*> ranked(order.size());
    for (size_t i = 0; i < order.size(); ++i) ranked[i] = &items[order[i].second];
    return ranked;
  }

  // Writes nothing for an empty ranking. `add_row` takes an item.
  template <class Item, class AddRow>
  void write_ranking(const std::string& title, const std::vector<const Item*>& ranked, const Table& table,
                     AddRow add_row) const {
    if (ranked.empty()) return;
    for (size_t i = 0; i < std::min(ranked.size(), kMaxRows); ++i) add_row(*ranked[i]);
    page_.title(title);
    table.write(page_);
    if (ranked.size() > kMaxRows)
      page_.say("  and " + std::to_string(ranked.size() - kMaxRows) + " more, in --format csv or json");
  }

  const profile::Profile& profile_;
  const Page& page_;
  std::vector<analysis::PathTotal> tree_;
  analysis::Flattener flattener_;
  std::vector<analysis::RegionTotal> flat_;
};

}  // namespace gpuprof::report
