#include "run/job_remarks.hpp"

#include <algorithm>

#include "common/rank_set.hpp"
#include "common/text.hpp"

namespace gpuprof::run {
namespace {

// The anchor file, which holds them, must fit in a chunk of 256 kB.
constexpr size_t kMaxBytes = 100'000;
constexpr size_t kMaxEntries = 200;
constexpr std::string_view kCutShort = "cut short";

}  // namespace

void JobRemarks::add(const Remark& remark, std::optional<uint32_t> rank) {
  Entry entry{remark.text, 0, remark.is_known_to_user};
  if (const size_t colon = entry.text.rfind(": "); rank && colon != std::string::npos) {
    entry.count = parse_unsigned(entry.text.substr(colon + 2)).value_or(0);
    if (entry.count > 0) entry.text.resize(colon);
  }
  if (rank) entry.ranks = {*rank};
  add(entry);
}

void JobRemarks::add(const JobRemarks& other) {
  for (const Entry& entry : other.entries) add(entry);
  dropped += other.dropped;
}

void JobRemarks::add(const Entry& entry) {
  const auto same = std::ranges::find_if(entries, [&](const Entry& known) {
    return !known.ranks.empty() && !entry.ranks.empty() && known.text == entry.text;
  });
  if (same != entries.end()) {
    same->count += entry.count;
    same->is_known_to_user &= entry.is_known_to_user;
    same->ranks.insert(same->ranks.end(), entry.ranks.begin(), entry.ranks.end());
  } else if (entries.size() < kMaxEntries || (!entry.ranks.empty() && entry.text.starts_with(kCutShort))) {
    entries.push_back(entry);
  } else {
    ++dropped;
  }
}

std::vector<Remark> JobRemarks::remarks() const {
  std::vector<Entry> ordered = entries;
  std::stable_partition(ordered.begin(), ordered.end(), [](const Entry& entry) {
    return !entry.ranks.empty() && entry.text.starts_with(kCutShort);
  });
  std::vector<Remark> result;
  size_t bytes = 0;
  for (auto& [text, count, is_known_to_user, ranks] : ordered) {
    std::ranges::sort(ranks);
    ranks.erase(std::unique(ranks.begin(), ranks.end()), ranks.end());
    const bool are_many = ranks.size() > 1;
    if (!ranks.empty()) text = (are_many ? "MPI Ranks " : "MPI Rank ") + readable_ranks(ranks) + ": " + text;
    if (count > 0) text += ": " + std::to_string(count) + (are_many ? " in all" : "");
    if ((bytes += text.size()) <= kMaxBytes) result.push_back({text, is_known_to_user});
  }
  if (const uint64_t unsaid = dropped + ordered.size() - result.size())
    result.push_back({"further remarks, for which there is no room: " + std::to_string(unsaid)});
  return result;
}

void ProcessRemarks::add(const Remark& remark, const std::string& process) {
  const auto [place, is_new] = places_.try_emplace(remark.text, entries_.size());
  if (is_new) entries_.push_back({remark, {}});
  entries_[place->second].processes.push_back(process);
}

void ProcessRemarks::drop(std::string_view start) {
  std::erase_if(entries_, [&](const Entry& entry) { return entry.remark.text.starts_with(start); });
}

void ProcessRemarks::add_to(JobRemarks& remarks) const {
  constexpr size_t kMaxNamed = 3;
  for (const auto& [remark, processes] : entries_) {
    const size_t named = std::min(processes.size(), kMaxNamed);
    const std::string others =
        named < processes.size() ? " and " + std::to_string(processes.size() - named) + " more" : "";
    remarks.add({joined(std::span(processes).first(named), ", ") + others + ": " + remark.text,
                 remark.is_known_to_user},
                std::nullopt);
  }
}

}  // namespace gpuprof::run
