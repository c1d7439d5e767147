#pragma once

#include <filesystem>
#include <span>
#include <string>

#include "trace/write/chunk_pool.hpp"
#include "trace/write/event_writer.hpp"
#include "trace/write/tables.hpp"

namespace gpuprof::trace {

// An OTF2 archive being written. Threads may write the events of different locations at once.
// After a failure it is left as it is: OTF2 can crash while it closes an archive that it could not write.
class Archive {
 public:
  // Any number of parts may write events into one folder, which must exist. They write no definitions.
  enum class Role { whole, part };
  Archive(const std::filesystem::path& folder, Role role);
  Archive(const Archive&) = delete;
  Archive& operator=(const Archive&) = delete;

  EventWriter open_location(events::LocationId location) { return {archive_, location}; }

  // Call the rest in this order, once the events are written.
  void write_local_definitions(events::LocationId location, const Mappings& mappings,
                               const ClockCorrections& corrections);
  void close_locations();
  OTF2_GlobalDefWriter* global_definition_writer();
  void set_properties(std::span<const std::string> gaps, std::span<const std::string> notes);
  void close();

 private:
  ChunkPool chunks_;
  OTF2_Archive* archive_ = nullptr;
};

}  // namespace gpuprof::trace
