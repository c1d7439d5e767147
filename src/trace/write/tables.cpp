#include "trace/write/tables.hpp"

namespace gpuprof::trace {
namespace {

template <class Item>
std::vector<uint64_t> absorb_table(Table<Item>& into, const Table<Item>& from) {
  std::vector<uint64_t> ids(from.size());
  for (uint32_t id = 0; id < from.size(); ++id) ids[id] = into.id_of(from[id]);
  return ids;
}

}  // namespace

Mappings Tables::absorb(const Tables& other) {
  return {{OTF2_MAPPING_STRING, absorb_table(strings, other.strings)},
          {OTF2_MAPPING_REGION, absorb_table(regions, other.regions)},
          {OTF2_MAPPING_SOURCE_CODE_LOCATION, absorb_table(source_lines, other.source_lines)},
          {OTF2_MAPPING_METRIC, absorb_table(metrics, other.metrics)},
          {OTF2_MAPPING_COMM, absorb_table(communicators, other.communicators)},
          {OTF2_MAPPING_RMA_WIN, absorb_table(windows, other.windows)}};
}

}  // namespace gpuprof::trace
