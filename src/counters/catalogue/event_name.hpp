// The grammar of event names: [cuda:::]METRIC[:stat=S][:device=N][:as=double][:mode=sampled|probed]
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace gpuprof::counters {

inline constexpr std::string_view kPrefix = "cuda:::";
inline constexpr size_t kMaxNameLength = 512;

struct EventName {
  // With any suffixes, as in "dram__bytes_read.sum".
  std::string metric;
  std::optional<std::string> stat{};
  std::optional<uint32_t> device{};
  bool as_double = false;
  bool sampled = false;
  bool probed = false;
};

// Throws UnknownEvent, which says what is wrong.
EventName parse_event_name(std::string_view text);

}  // namespace gpuprof::counters
