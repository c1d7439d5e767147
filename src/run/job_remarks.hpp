#pragma once

#include <map>
#include <optional>
#include <vector>

#include "run/merge.hpp"

namespace gpuprof::run {

// The remarks of many processes. What several ranks say is said once, with their counts added up.
struct JobRemarks {
  struct Entry {
    std::string text;
    // 0 if the text did not end in a count.
    uint64_t count = 0;
    bool is_known_to_user = false;
    // Empty if it is not about ranks.
    std::vector<uint32_t> ranks{};
  };

  void add(const Remark& remark, std::optional<uint32_t> rank);
  void add(const JobRemarks& other);
  std::vector<Remark> remarks() const;

  std::vector<Entry> entries;
  uint64_t dropped = 0;

 private:
  void add(const Entry& entry);
};

// Those of the processes that are no ranks. What several say alike is said once.
class ProcessRemarks {
 public:
  void add(const Remark& remark, const std::string& process);
  // Call these last. The first drops the remarks that begin so.
  void drop(std::string_view start);
  void add_to(JobRemarks& remarks) const;

 private:
  struct Entry {
    Remark remark;
    std::vector<std::string> processes;
  };
  std::vector<Entry> entries_;
  std::map<std::string, size_t> places_;
};

}  // namespace gpuprof::run
