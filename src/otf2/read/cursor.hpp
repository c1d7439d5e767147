// Reading the event file of one location, a batch at a time.
#pragma once

#include <filesystem>
#include <functional>
#include <memory>

#include "otf2/read/event_reader.hpp"

namespace gpuprof::otf2 {

// A trace whose global definitions have been read.
struct Source {
  std::filesystem::path anchor;
  events::Definitions definitions{};
  Vocabulary vocabulary{};

  std::filesystem::path file_of(const events::Location& location, const char* extension) const;
};

// Calls `read` with a bound on the file's records, since OTF2 can go round and round in a file that was cut
// short. Puts the file's name into any failure.
void read_file(const std::filesystem::path& file, const std::function<void(uint64_t)>& read);

using ReaderHandle = std::unique_ptr<OTF2_Reader, OTF2_ErrorCode (*)(OTF2_Reader*)>;

ReaderHandle open_anchor(const std::filesystem::path& anchor);

// An OTF2 reader for some locations. OTF2 searches a reader's locations one by one, so it must have few.
struct LocationFiles {
  static constexpr size_t kMaxLocations = 256;

  LocationFiles(const Source& trace, std::span<const events::Location> locations);

  const Source& source;
  ReaderHandle reader;
};

class Cursor {
 public:
  Cursor(std::shared_ptr<LocationFiles> files, const events::Location& location);

  // Replaces events() with up to `count` more, and opens the file if need be. False at its end.
  bool advance(uint64_t count);
  std::span<const events::Event> events() const { return batch_.finished(); }

  bool is_open() const { return file_ != nullptr; }
  // Keeps the events and the position.
  void close();

 private:
  void open();

  std::shared_ptr<LocationFiles> files_;
  const events::Location* location_;
  OTF2_EvtReader* file_ = nullptr;
  uint64_t position_ = 0;
  uint64_t limit_ = 0;
  bool has_read_all_ = false;
  EventBatch batch_;
};

}  // namespace gpuprof::otf2
