#include "otf2/write/archive.hpp"

// OTF2's next header needs this one.
#include <cstdlib>
#include <cstring>
//
#include <otf2/OTF2_Pthread_Locks.h>

#include "config.h"
#include "otf2/conventions.hpp"
#include "otf2/errors.hpp"
#include "otf2/names.hpp"
#include "otf2/write/chunk_pool.hpp"
#include "otf2/write/global_definitions.hpp"
#include "otf2/write/location_writer.hpp"

namespace gpuprof::otf2 {
namespace {

constexpr uint64_t kEventChunkBytes = 1U << 20U;
// A group must fit in one chunk. This holds about 400,000 locations.
constexpr uint64_t kDefinitionChunkBytes = 4U << 20U;

OTF2_FlushType always_flush(void* /*unused*/, OTF2_FileType /*file*/, OTF2_LocationRef /*location*/,
                            void* /*caller*/, bool /*is_final*/) {
  return OTF2_FLUSH;
}

constexpr OTF2_FlushCallbacks kFlushCallbacks = {always_flush, nullptr};

template <class... Parameters>
OTF2_CallbackCode succeed(Parameters... /*unused*/) {
  return OTF2_CALLBACK_SUCCESS;
}

template <uint32_t kAnswer>
OTF2_CallbackCode answer(void* /*unused*/, OTF2_CollectiveContext* /*all*/, uint32_t* number) {
  *number = kAnswer;
  return OTF2_CALLBACK_SUCCESS;
}

// The first process would send only whether it has made the folders, and success is 0.
OTF2_CallbackCode broadcast(void* /*unused*/, OTF2_CollectiveContext* /*all*/, void* data, uint32_t count,
                            OTF2_Type type, uint32_t /*root*/) {
  const bool is_wide = type == OTF2_TYPE_INT64 || type == OTF2_TYPE_UINT64;
  if (count != 1 || (!is_wide && type != OTF2_TYPE_INT32 && type != OTF2_TYPE_UINT32))
    return OTF2_CALLBACK_ERROR;
  std::memset(data, 0, is_wide ? sizeof(uint64_t) : sizeof(uint32_t));
  return OTF2_CALLBACK_SUCCESS;
}

// Only OTF2's first process makes folders and the anchor.
constexpr OTF2_CollectiveCallbacks kLoneSecondProcess = {.otf2_release = nullptr,
                                                         .otf2_get_size = answer<2>,
                                                         .otf2_get_rank = answer<1>,
                                                         .otf2_create_local_comm = nullptr,
                                                         .otf2_free_local_comm = nullptr,
                                                         .otf2_barrier = succeed,
                                                         .otf2_bcast = broadcast,
                                                         .otf2_gather = succeed,
                                                         .otf2_gatherv = succeed,
                                                         .otf2_scatter = succeed,
                                                         .otf2_scatterv = succeed};

void set_numbered_properties(OTF2_Archive* archive, const char* prefix, std::span<const std::string> values) {
  for (size_t i = 0; i < values.size(); ++i) {
    GPUPROF_OTF2(OTF2_Archive_SetProperty, archive, (prefix + std::to_string(i)).c_str(), values[i].c_str(),
                 false);
  }
}

// For each kind of definition, the archive's id of each of a process's ids.
using Mappings = std::map<OTF2_MappingType, std::vector<uint64_t>>;

void write_local_definitions(OTF2_Archive* archive, events::LocationId location, const Mappings& mappings,
                             const events::ClockCorrections& corrections) {
  OTF2_DefWriter* writer = GPUPROF_OTF2(OTF2_Archive_GetDefWriter, archive, location);
  for (const auto& [type, ids] : mappings) {
    if (std::ranges::all_of(ids, [next = uint64_t{0}](uint64_t id) mutable { return id == next++; }))
      continue;
    const std::unique_ptr<OTF2_IdMap, void (*)(OTF2_IdMap*)> map(
        GPUPROF_OTF2(OTF2_IdMap_CreateFromUint64Array, ids.size(), ids.data(), true), OTF2_IdMap_Free);
    GPUPROF_OTF2(OTF2_DefWriter_WriteMappingTable, writer, type, map.get());
  }
  for (const auto& [time, offset, error] : corrections)
    GPUPROF_OTF2(OTF2_DefWriter_WriteClockOffset, writer, time, offset, static_cast<double>(error));
  GPUPROF_OTF2(OTF2_Archive_CloseDefWriter, archive, writer);
}

}  // namespace

struct Archive::State {
  ChunkPool chunks;
  OTF2_Archive* archive = nullptr;
  events::Tables tables;
  std::vector<events::ProcessLayout> processes;
};

Archive::Archive(const std::filesystem::path& folder, Role role) : state_(std::make_unique<State>()) {
  capture_otf2_errors();
  OTF2_Archive* const archive = state_->archive =
      GPUPROF_OTF2(OTF2_Archive_Open, folder.c_str(), kArchiveName, OTF2_FILEMODE_WRITE, kEventChunkBytes,
                   kDefinitionChunkBytes, OTF2_SUBSTRATE_POSIX, OTF2_COMPRESSION_NONE);
  GPUPROF_OTF2(OTF2_Archive_SetFlushCallbacks, archive, &kFlushCallbacks, nullptr);
  state_->chunks.attach(archive);
  if (role == Role::whole) {
    GPUPROF_OTF2(OTF2_Archive_SetSerialCollectiveCallbacks, archive);
  } else {
    GPUPROF_OTF2(OTF2_Archive_SetCollectiveCallbacks, archive, &kLoneSecondProcess, nullptr, nullptr,
                 nullptr);
  }
  GPUPROF_OTF2(OTF2_Pthread_Archive_SetLockingCallbacks, archive, nullptr);
  GPUPROF_OTF2(OTF2_Archive_SetCreator, archive, PACKAGE_STRING);
  GPUPROF_OTF2(OTF2_Archive_OpenEvtFiles, archive);
  GPUPROF_OTF2(OTF2_Archive_OpenDefFiles, archive);
}

Archive::~Archive() = default;

std::unique_ptr<events::LocationSink> Archive::Process::open(events::LocationLayout& location) {
  return open_location(archive_.state_->archive, location, tables);
}

void Archive::add(events::ProcessSink&& process) {
  events::Tables& all = state_->tables;
  const events::Tables& own = process.tables;
  std::vector<uint64_t> groups = all.rank_groups.absorb(own.rank_groups);
  for (uint64_t& id : groups) id += kFirstRankGroup;
  const Mappings mappings = {{OTF2_MAPPING_GROUP, groups},
                             {OTF2_MAPPING_STRING, all.strings.absorb(own.strings)},
                             {OTF2_MAPPING_ATTRIBUTE, all.attributes.absorb(own.attributes)},
                             {OTF2_MAPPING_REGION, all.regions.absorb(own.regions)},
                             {OTF2_MAPPING_SOURCE_CODE_LOCATION, all.source_lines.absorb(own.source_lines)},
                             {OTF2_MAPPING_METRIC, all.metrics.absorb(own.metrics)},
                             {OTF2_MAPPING_COMM, all.communicators.absorb(own.communicators)},
                             {OTF2_MAPPING_RMA_WIN, all.windows.absorb(own.windows)},
                             {OTF2_MAPPING_IO_HANDLE, all.files.absorb(own.files)}};
  for (const events::RegionId id : own.throttled)
    all.throttled.push_back(mappings.at(OTF2_MAPPING_REGION).at(id));
  for (const events::LocationLayout& location : process.layout.locations)
    write_local_definitions(state_->archive, location.id, mappings, process.layout.corrections);
  state_->processes.push_back(std::move(process.layout));
}

const std::vector<events::ProcessLayout>& Archive::processes() const { return state_->processes; }

void Archive::write_definitions(uint32_t mpi_ranks, std::span<const std::string> gaps,
                                std::span<const std::string> notes) {
  OTF2_Archive* const archive = state_->archive;
  write_global_definitions(GPUPROF_OTF2(OTF2_Archive_GetGlobalDefWriter, archive), state_->tables,
                           state_->processes, mpi_ranks);
  // A pause was asked for, and so is no gap. It may still leave records unmatched.
  bool is_complete = gaps.empty();
  const events::Table<events::Region>& regions = state_->tables.regions;
  for (uint32_t id = 0; id < regions.size(); ++id) is_complete &= regions[id].name != events::kPauseRegion;
  for (const char* property : kCompleteProperties)
    GPUPROF_OTF2(OTF2_Archive_SetBoolProperty, archive, property, is_complete, false);
  GPUPROF_OTF2(OTF2_Archive_SetBoolProperty, archive, "OTF2::PTHREAD_LOCATION_REUSED", false, false);
  GPUPROF_OTF2(OTF2_Archive_SetProperty, archive, kVersionProperty, std::to_string(kFormatVersion).c_str(),
               false);
  set_numbered_properties(archive, kGapProperty, gaps);
  set_numbered_properties(archive, kNoteProperty, notes);
}

void Archive::close() {
  OTF2_Archive* const archive = state_->archive;
  GPUPROF_OTF2(OTF2_Archive_CloseEvtFiles, archive);
  GPUPROF_OTF2(OTF2_Archive_CloseDefFiles, archive);
  GPUPROF_OTF2(OTF2_Archive_Close, archive);
  throw_if_otf2_complained("OTF2_Archive_Close");
}

}  // namespace gpuprof::otf2
