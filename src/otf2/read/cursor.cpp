#include "otf2/read/cursor.hpp"

#include <utility>

#include "common/progress.hpp"
#include "otf2/errors.hpp"

namespace gpuprof::otf2 {
namespace {

namespace fs = std::filesystem;

std::runtime_error unreadable(const fs::path& file, const std::string& cause) {
  return std::runtime_error("cannot read " + file.string() + ": " + cause);
}

void read_local_definitions(OTF2_Reader* reader, events::LocationId location, uint64_t limit) {
  OTF2_DefReader* file = GPUPROF_OTF2(OTF2_Reader_GetDefReader, reader, location);
  uint64_t count = 0;
  GPUPROF_OTF2(OTF2_Reader_ReadLocalDefinitions, reader, file, limit, &count);
  GPUPROF_OTF2(OTF2_Reader_CloseDefReader, reader, file);
  if (count == limit) throw Otf2Error("it does not end");
}

}  // namespace

fs::path Source::file_of(const events::Location& location, const char* extension) const {
  return fs::path(anchor).replace_extension() / (std::to_string(location.id) + extension);
}

void read_file(const fs::path& file, const std::function<void(uint64_t)>& read) {
  std::error_code error;
  const uint64_t bytes = fs::file_size(file, error);
  if (error) throw unreadable(file, error.message());
  try {
    read(bytes + 1);
  } catch (const Otf2Error& damage) {
    throw unreadable(file, damage.what());
  }
}

ReaderHandle open_anchor(const fs::path& anchor) {
  ReaderHandle reader(nullptr, OTF2_Reader_Close);
  read_file(anchor, [&](uint64_t /*limit*/) {
    reader.reset(GPUPROF_OTF2(OTF2_Reader_Open, anchor.c_str()));
    GPUPROF_OTF2(OTF2_Reader_SetSerialCollectiveCallbacks, reader.get());
  });
  return reader;
}

LocationFiles::LocationFiles(const Source& trace, std::span<const events::Location> locations)
    : source(trace), reader(open_anchor(trace.anchor)) {
  read_file(trace.anchor, [&](uint64_t /*limit*/) {
    for (const events::Location& location : locations)
      GPUPROF_OTF2(OTF2_Reader_SelectLocation, reader.get(), location.id);
    GPUPROF_OTF2(OTF2_Reader_OpenDefFiles, reader.get());
    GPUPROF_OTF2(OTF2_Reader_OpenEvtFiles, reader.get());
  });
}

// Other tools leave out the files of a location with no events, and definitions that would be empty.
Cursor::Cursor(std::shared_ptr<LocationFiles> files, const events::Location& location)
    : files_(std::move(files)), location_(&location) {
  const Source& source = files_->source;
  has_read_all_ = location.event_count == 0 && !fs::exists(source.file_of(location, ".evt"));
  const fs::path definitions = source.file_of(location, ".def");
  if (has_read_all_ || (!source.definitions.creator.starts_with("gpuprof") && !fs::exists(definitions)))
    return;
  read_file(definitions,
            [&](uint64_t limit) { read_local_definitions(files_->reader.get(), location.id, limit); });
}

void Cursor::open() {
  read_file(files_->source.file_of(*location_, ".evt"), [&](uint64_t limit) {
    limit_ = limit;
    file_ = GPUPROF_OTF2(OTF2_Reader_GetEvtReader, files_->reader.get(), location_->id);
    if (position_ == 0) return;
    // OTF2 counts from 1, and cannot seek to the end: so go to the last event that was read, and pass it.
    GPUPROF_OTF2(OTF2_EvtReader_Seek, file_, position_);
    EventBatch passed;
    read_events(files_->reader.get(), file_, 1, files_->source.vocabulary, passed);
  });
}

bool Cursor::advance(uint64_t count) {
  bool has_events = false;
  for (; !has_read_all_ && !has_events; has_events = !events().empty()) {
    if (!is_open()) open();
    try {
      const uint64_t read =
          read_events(files_->reader.get(), file_, count, files_->source.vocabulary, batch_);
      position_ += read;
      Progress::advance(read);
      has_read_all_ = read < count;
      if (position_ >= limit_) throw Otf2Error("it does not end");
    } catch (const Otf2Error& damage) {
      throw unreadable(files_->source.file_of(*location_, ".evt"), damage.what());
    }
  }
  if (has_read_all_) close();
  if (!has_events) batch_ = {};
  return has_events;
}

void Cursor::close() {
  if (is_open())
    GPUPROF_OTF2(OTF2_Reader_CloseEvtReader, files_->reader.get(), std::exchange(file_, nullptr));
}

}  // namespace gpuprof::otf2
