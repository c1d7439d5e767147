#include "common/process_status.hpp"

#include <cstdlib>

#include "common/file.hpp"
#include "common/text.hpp"

namespace gpuprof {

std::optional<ProcessStatus> ProcessStatus::in(const std::string& folder, pid_t pid) {
  constexpr size_t kUserTimeField = 11;
  constexpr size_t kStartField = 19;
  constexpr size_t kStatusField = 49;
  const std::string line = contents_or_empty(folder + "/stat");
  // The name may hold anything.
  const size_t end_of_name = line.rfind(") ");
  if (end_of_name == std::string::npos) return {};
  const std::vector<std::string_view> fields = split(std::string_view(line).substr(end_of_name + 2), ' ');
  if (fields.size() <= kStartField || fields[0].empty()) return {};
  const auto number = [&](size_t field) {
    return field < fields.size() ? parse_unsigned(trimmed(fields[field])).value_or(0) : 0;
  };
  return ProcessStatus{pid,
                       fields[0][0],
                       static_cast<pid_t>(number(1)),
                       number(kStartField),
                       static_cast<int>(number(kStatusField)),
                       number(kUserTimeField)};
}

bool ProcessStatus::is_still_running() const {
  const std::optional<ProcessStatus> now = of(pid);
  return now && now->start == start && now->state != 'Z' && now->state != 'X';
}

uint64_t signals_in(const std::string& status, const std::string& set) {
  const std::string label = "\n" + set + ":";
  const size_t place = status.find(label);
  return place != std::string::npos ? std::strtoull(&status[place + label.size()], nullptr, 16) : 0;
}

std::vector<ProcessStatus> ancestry_of(pid_t pid) {
  constexpr size_t kMaxGenerations = 256;
  std::vector<ProcessStatus> line;
  for (auto each = ProcessStatus::of(pid); each && line.size() < kMaxGenerations;
       each = ProcessStatus::of(each->parent))
    line.push_back(*each);
  return line;
}

}  // namespace gpuprof
