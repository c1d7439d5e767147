#include "otf2/read/reader.hpp"

#include <fmt/format.h>
#include <malloc.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "common/text.hpp"
#include "otf2/conventions.hpp"
#include "otf2/errors.hpp"
#include "otf2/names.hpp"
#include "otf2/read/definition_reader.hpp"
#include "otf2/read/interleave.hpp"
#include "spool/format.hpp"
#include "spool/members.hpp"
#include "spool/run_folder.hpp"

namespace gpuprof::otf2 {
namespace {

namespace fs = std::filesystem;

// OTF2 holds up to two chunks for each, and ours and Score-P's are of 1 MiB.
constexpr size_t kMaxOpenFiles = 64;
constexpr size_t kMaxParallelReads = 16;

fs::path find_anchor(const fs::path& given) {
  if (!fs::exists(given)) throw std::runtime_error(given.string() + " does not exist");
  if (!fs::is_directory(given)) {
    if (given.extension() != ".otf2")
      throw std::runtime_error(
          given.string() + " is neither a run's folder nor an .otf2 file" +
          (access(given.c_str(), X_OK) == 0
               ? "; record a program with gpuprof run, or give it to gpuprof advise after --"
               : ""));
    return given;
  }
  if (!fs::exists(given / kAnchorName)) spool::wait_for_last_member(given);
  if (fs::exists(given / kAnchorName)) return given / kAnchorName;
  if (fs::exists(given / spool::kFolderName)) {
    throw std::runtime_error(
        fmt::format("{0} has no trace yet; finish it with: gpuprof merge {0}", given.string()));
  }
  if (!spool::describe_profiles(given).empty())
    throw std::runtime_error(given.string() + " holds profiles and no trace; gpuprof report reads them");
  std::vector<fs::path> anchors;
  for (const fs::directory_entry& entry : fs::directory_iterator(given)) {
    if (entry.path().extension() == ".otf2") anchors.push_back(entry.path());
  }
  if (anchors.size() == 1) return anchors.front();
  throw std::runtime_error(given.string() + (anchors.empty()
                                                 ? " holds no OTF2 trace"
                                                 : " holds several traces; name one's .otf2 file"));
}

// OTF2 hands out memory of malloc's.
template <class T>
using Owned = std::unique_ptr<T, void (*)(void*)>;

std::map<std::string, std::string> properties_of(OTF2_Reader* reader) {
  uint32_t count = 0;
  char** names = nullptr;
  GPUPROF_OTF2(OTF2_Reader_GetPropertyNames, reader, &count, &names);
  const Owned<char*> owned_names(names, std::free);
  std::map<std::string, std::string> properties;
  for (const char* name : std::span(names, count)) {
    char* value = nullptr;
    GPUPROF_OTF2(OTF2_Reader_GetProperty, reader, name, &value);
    properties[name] = Owned<char>(value, std::free).get();
  }
  return properties;
}

void read_anchor(OTF2_Reader* reader, events::Definitions& definitions) {
  char* creator = nullptr;
  GPUPROF_OTF2(OTF2_Reader_GetCreator, reader, &creator);
  if (creator != nullptr) definitions.creator = Owned<char>(creator, std::free).get();

  std::map<std::string, std::string> properties = properties_of(reader);
  if (const std::string version = properties[kVersionProperty]; parse_unsigned(version) > kFormatVersion) {
    throw Otf2Error(
        fmt::format("it has trace format {}, and this gpuprof reads up to {}", version, kFormatVersion));
  }
  for (const char* name : kCompleteProperties) definitions.has_gap |= lower_case(properties[name]) == "false";
  for (auto [prefix, list] :
       {std::pair(kGapProperty, &definitions.gaps), std::pair(kNoteProperty, &definitions.notes)}) {
    for (std::string name; properties.contains(name = prefix + std::to_string(list->size()));)
      list->push_back(properties[name]);
  }
}

std::vector<events::Location> threads_first(std::vector<events::Location> locations) {
  std::stable_partition(locations.begin(), locations.end(), [](const events::Location& location) {
    return location.kind == events::LocationKind::thread;
  });
  return locations;
}

std::vector<Reader::Process> processes_of(const events::Definitions& definitions) {
  std::map<events::GroupId, Reader::Process> by_id;
  for (const events::Location& location : threads_first(definitions.locations)) {
    const events::GroupId id = definitions.process_of(location);
    by_id.try_emplace(id, Reader::Process{id}).first->second.locations.push_back(location);
  }
  std::vector<Reader::Process> processes;
  processes.reserve(by_id.size());
  for (auto& [id, process] : by_id) processes.push_back(std::move(process));
  return processes;
}

// OTF2 allocates and clears a chunk for each file. By default malloc hands each back to the kernel, and with
// many ranks the page faults then take half of the time.
void keep_freed_chunks() {
  mallopt(M_MMAP_THRESHOLD, 8 << 20);
  mallopt(M_TRIM_THRESHOLD, 64 << 20);
}

}  // namespace

struct Reader::State {
  Source source;
  ByTime by_time;
  std::vector<Process> processes{};
  size_t parallel_reads = 1;
  // Then threads name each other, as streams name their launches.
  bool ties_threads = false;

  bool reads_by_time(const Process& process) const {
    return by_time == ByTime::all || (ties_threads && process.locations.size() > 1) ||
           std::ranges::count(process.locations, events::LocationKind::stream, &events::Location::kind) > 0;
  }
};

Reader::Reader(const fs::path& folder_or_anchor, ByTime by_time)
    : state_(new State{{find_anchor(folder_or_anchor)}, by_time}) {
  Source& source = state_->source;
  capture_otf2_errors();
  keep_freed_chunks();
  const ReaderHandle reader = open_anchor(source.anchor);
  read_file(source.anchor, [&](uint64_t /*limit*/) { read_anchor(reader.get(), source.definitions); });
  read_file(fs::path(source.anchor).replace_extension(".def"), [&](uint64_t limit) {
    read_global_definitions(reader.get(), limit, source.definitions, source.vocabulary);
  });
  state_->processes = processes_of(source.definitions);
  state_->ties_threads = std::ranges::any_of(source.definitions.regions, [](const auto& entry) {
    return entry.second.paradigm == events::Paradigm::openmp ||
           entry.second.paradigm == events::Paradigm::pthread;
  });
  size_t widest = 1;
  for (const Process& process : state_->processes) {
    if (state_->reads_by_time(process)) widest = std::max(widest, process.locations.size());
  }
  state_->parallel_reads = std::clamp<size_t>(kMaxOpenFiles / widest, 1, kMaxParallelReads);
}

Reader::~Reader() = default;

bool Reader::is_in(const fs::path& folder) { return fs::exists(folder / kAnchorName); }

const fs::path& Reader::anchor() const { return state_->source.anchor; }

const events::Definitions& Reader::definitions() const { return state_->source.definitions; }

const std::vector<Reader::Process>& Reader::processes() const { return state_->processes; }

size_t Reader::parallel_reads() const { return state_->parallel_reads; }

std::optional<Reader::Start> Reader::start_of(const Process& process) const {
  const std::span<const events::Location> first = std::span(process.locations).first(1);
  Cursor cursor(std::make_shared<LocationFiles>(state_->source, first), first.front());
  if (!cursor.advance(1)) return {};
  const events::Event& begin = cursor.events().front();
  const std::optional<uint64_t> pid = begin.attributes.find(events::kProcessId);
  if (!std::holds_alternative<events::ProgramBegin>(begin.what) || !pid) return {};
  return Start{*pid, begin.time};
}

uint64_t Reader::event_count() const {
  uint64_t count = 0;
  for (const events::Location& location : definitions().locations) count += location.event_count;
  return count;
}

uint64_t Reader::event_bytes() const {
  uint64_t bytes = 0;
  for (const events::Location& location : definitions().locations) {
    std::error_code missing;
    const uint64_t size = fs::file_size(state_->source.file_of(location, ".evt"), missing);
    bytes += missing ? 0 : size;
  }
  return bytes;
}

void Reader::read(events::Sink& sink) const {
  const std::vector<events::Location> locations = threads_first(definitions().locations);
  size_t next = 0;
  const auto begin_next = [&] {
    if (next < locations.size()) sink.begin_location(locations[next++]);
  };
  begin_next();
  read_in_turn(state_->source, locations,
               {[&](size_t /*index*/, std::span<const events::Event> events) {
                  for (const events::Event& event : events) sink.add(event);
                },
                [&](size_t /*index*/) {
                  sink.end_location();
                  begin_next();
                }});
}

void Reader::read(const Process& process, const Receiver& receiver) const {
  if (!state_->reads_by_time(process)) return read_in_turn(state_->source, process.locations, receiver);
  read_by_time(state_->source, process.locations, kMaxOpenFiles / state_->parallel_reads, receiver);
}

}  // namespace gpuprof::otf2
