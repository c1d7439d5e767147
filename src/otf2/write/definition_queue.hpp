#pragma once

#include <functional>
#include <vector>

#include "events/tables.hpp"
#include "otf2/errors.hpp"

namespace gpuprof::otf2 {

// Holds global definitions back until the strings that they name, which must come first, are all known.
class DefinitionQueue {
 public:
  explicit DefinitionQueue(events::Table<std::string>& strings) : strings_(strings) {}

  // A string must fit in a chunk with room to spare.
  static constexpr size_t kMaxStringBytes = 1U << 20U;

  OTF2_StringRef string(const std::string& text) { return strings_.id_of(text); }

  // `record` is an OTF2_GlobalDefWriter_ function, and `fields` are its arguments after the writer.
  template <class Record, class... Fields>
  void add(Record record, Fields... fields) {
    records_.emplace_back([=](OTF2_GlobalDefWriter* writer) { return record(writer, fields...); });
  }

  template <class Record, class... Fields>
  void add_text_property(Record record, const std::string& name, const std::string& value, Fields... owner) {
    add(record, owner..., string(name), OTF2_TYPE_STRING, OTF2_AttributeValue{.stringRef = string(value)});
  }

  OTF2_GroupRef add_group(const std::string& name, OTF2_GroupType type, OTF2_Paradigm paradigm,
                          std::vector<uint64_t> members) {
    add([id = groups_, name = string(name), type, paradigm,
         members = std::move(members)](OTF2_GlobalDefWriter* writer) {
      return OTF2_GlobalDefWriter_WriteGroup(writer, id, name, type, paradigm, OTF2_GROUP_FLAG_NONE,
                                             members.size(), members.data());
    });
    return groups_++;
  }

  void write(OTF2_GlobalDefWriter* writer) const {
    for (uint32_t id = 0; id < strings_.size(); ++id) {
      GPUPROF_OTF2(OTF2_GlobalDefWriter_WriteString, writer, id,
                   strings_[id].substr(0, kMaxStringBytes).c_str());
    }
    for (const auto& record : records_) check(record(writer), "OTF2_GlobalDefWriter");
  }

 private:
  events::Table<std::string>& strings_;
  std::vector<std::function<OTF2_ErrorCode(OTF2_GlobalDefWriter*)>> records_;
  OTF2_GroupRef groups_ = 0;
};

}  // namespace gpuprof::otf2
