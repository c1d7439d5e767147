#include "otf2/write/global_definitions.hpp"

#include <utility>

#include "otf2/conventions.hpp"
#include "otf2/write/communicator_definitions.hpp"
#include "otf2/write/system_definitions.hpp"

namespace gpuprof::otf2 {
namespace {

using events::LocationId;
using events::LocationKind;
using Processes = std::span<const events::ProcessLayout>;

constexpr uint64_t kNanosecondsPerSecond = 1'000'000'000;

void write_clock(OTF2_GlobalDefWriter* writer, Processes processes) {
  events::TimeSpan span;
  for (const events::ProcessLayout& process : processes) {
    for (const events::LocationLayout& location : process.locations) span.include(location.times);
  }
  if (span.empty()) span = {0, 0};
  // A rank that was not recorded has no clock.
  const auto dated =
      std::ranges::find_if(processes, [](const auto& process) { return process.realtime_offset != 0; });
  GPUPROF_OTF2(OTF2_GlobalDefWriter_WriteClockProperties, writer, kNanosecondsPerSecond, span.first,
               span.last - span.first,
               dated != processes.end() ? span.first + dated->realtime_offset : OTF2_UNDEFINED_TIMESTAMP);
}

void define_paradigms(DefinitionQueue& queue, const events::Tables& tables, Processes processes) {
  bool uses_cuda = std::ranges::any_of(
      processes, [](const events::ProcessLayout& process) { return !process.gpus.empty(); });
  for (uint32_t id = 0; id < tables.regions.size(); ++id)
    uses_cuda |= tables.regions[id].paradigm == events::Paradigm::cuda;
  if (uses_cuda) {
    queue.add(OTF2_GlobalDefWriter_WriteParadigm, OTF2_PARADIGM_CUDA, queue.string("CUDA"),
              OTF2_PARADIGM_CLASS_ACCELERATOR);
    queue.add(OTF2_GlobalDefWriter_WriteParadigmProperty, OTF2_PARADIGM_CUDA, OTF2_PARADIGM_PROPERTY_RMA_ONLY,
              OTF2_TYPE_UINT8, OTF2_AttributeValue{.uint8 = 1});
  }
  if (std::ranges::any_of(processes, [](const events::ProcessLayout& process) {
        return process.locations_of_kind(LocationKind::thread).size() > 1;
      })) {
    queue.add(OTF2_GlobalDefWriter_WriteParadigm, OTF2_PARADIGM_PTHREAD, queue.string("Pthread"),
              OTF2_PARADIGM_CLASS_THREAD_CREATE_WAIT);
  }
  std::set<events::Paradigm> used;
  for (uint32_t id = 0; id < tables.regions.size(); ++id) used.insert(tables.regions[id].paradigm);
  if (used.contains(events::Paradigm::openmp)) {
    queue.add(OTF2_GlobalDefWriter_WriteParadigm, OTF2_PARADIGM_OPENMP, queue.string("OpenMP"),
              OTF2_PARADIGM_CLASS_THREAD_FORK_JOIN);
    queue.add(OTF2_GlobalDefWriter_WriteParadigmProperty, OTF2_PARADIGM_OPENMP,
              OTF2_PARADIGM_PROPERTY_COMM_NAME_TEMPLATE, OTF2_TYPE_STRING,
              OTF2_AttributeValue{.stringRef = queue.string("Thread team ${id}")});
  }
  if (used.contains(events::Paradigm::openacc))
    queue.add(OTF2_GlobalDefWriter_WriteParadigm, OTF2_PARADIGM_OPENACC, queue.string("OpenACC"),
              OTF2_PARADIGM_CLASS_ACCELERATOR);
  if (used.contains(events::Paradigm::kokkos))
    queue.add(OTF2_GlobalDefWriter_WriteParadigm, OTF2_PARADIGM_KOKKOS, queue.string("Kokkos"),
              OTF2_PARADIGM_CLASS_ACCELERATOR);
}

void define_mpi_paradigm(DefinitionQueue& queue) {
  queue.add(OTF2_GlobalDefWriter_WriteParadigm, OTF2_PARADIGM_MPI, queue.string("MPI"),
            OTF2_PARADIGM_CLASS_PROCESS);
  for (const auto& [property, text] : {std::pair(OTF2_PARADIGM_PROPERTY_COMM_NAME_TEMPLATE, "Comm ${id}"),
                                       {OTF2_PARADIGM_PROPERTY_RMA_WIN_NAME_TEMPLATE, "Win ${id}"}}) {
    queue.add(OTF2_GlobalDefWriter_WriteParadigmProperty, OTF2_PARADIGM_MPI, property, OTF2_TYPE_STRING,
              OTF2_AttributeValue{.stringRef = queue.string(text)});
  }
}

void define_regions(DefinitionQueue& queue, const events::Tables& tables) {
  for (uint32_t id = 0; id < tables.regions.size(); ++id) {
    const events::Region& region = tables.regions[id];
    const OTF2_StringRef file =
        region.source.file.empty() ? OTF2_UNDEFINED_STRING : queue.string(region.source.file);
    queue.add(OTF2_GlobalDefWriter_WriteRegion, id, queue.string(region.name),
              queue.string(region.mangled_name), queue.string(""),
              kRoles.at(static_cast<size_t>(region.role)),
              kParadigms.at(static_cast<size_t>(region.paradigm)),
              region.role == events::RegionRole::phase ? OTF2_REGION_FLAG_PHASE : OTF2_REGION_FLAG_NONE, file,
              region.source.line, region.last_line);
  }
  for (uint32_t id = 0; id < tables.source_lines.size(); ++id) {
    const events::SourceLine& source = tables.source_lines[id];
    queue.add(OTF2_GlobalDefWriter_WriteSourceCodeLocation, id, queue.string(source.file), source.line);
  }
}

void define_region_groups(DefinitionQueue& queue, const events::Tables& tables) {
  std::map<std::string, std::vector<uint64_t>> groups;
  for (uint32_t id = 0; id < tables.regions.size(); ++id) {
    if (!tables.regions[id].group.empty()) groups[tables.regions[id].group].push_back(id);
  }
  for (const uint32_t id : std::set(tables.throttled.begin(), tables.throttled.end()))
    groups[kThrottledGroup].push_back(id);
  for (const auto& [name, members] : groups)
    queue.add_group(name, OTF2_GROUP_TYPE_REGIONS, OTF2_PARADIGM_UNKNOWN, members);
}

void define_stream_group(DefinitionQueue& queue, Processes processes) {
  std::vector<LocationId> streams;
  for (const events::ProcessLayout& process : processes) {
    for (const LocationId stream : process.locations_of_kind(LocationKind::stream)) streams.push_back(stream);
  }
  if (!streams.empty())
    queue.add_group("CUDA_GROUP", OTF2_GROUP_TYPE_LOCATIONS, OTF2_PARADIGM_UNKNOWN, streams);
}

void define_metrics(DefinitionQueue& queue, const events::Tables& tables) {
  OTF2_MetricMemberRef next_member = 0;
  for (uint32_t id = 0; id < tables.metrics.size(); ++id) {
    using Recorder = events::Metric::Recorder;
    constexpr std::array<OTF2_MetricMode, 3> kModes = {OTF2_METRIC_ABSOLUTE_NEXT, OTF2_METRIC_ABSOLUTE_LAST,
                                                       OTF2_METRIC_ABSOLUTE_POINT};
    constexpr std::array<OTF2_MetricType, 4> kTypes = {OTF2_METRIC_TYPE_OTHER, OTF2_METRIC_TYPE_USER,
                                                       OTF2_METRIC_TYPE_PAPI, OTF2_METRIC_TYPE_OTHER};
    constexpr std::array<OTF2_RecorderKind, 4> kRecorders = {
        OTF2_RECORDER_KIND_ABSTRACT, OTF2_RECORDER_KIND_CPU, OTF2_RECORDER_KIND_CPU, OTF2_RECORDER_KIND_GPU};
    const events::Metric& metric = tables.metrics[id];
    const auto recorder = static_cast<size_t>(metric.recorder);
    std::vector<OTF2_MetricMemberRef> members;
    for (const events::MetricMember& member : metric.members) {
      queue.add(OTF2_GlobalDefWriter_WriteMetricMember, next_member, queue.string(member.name),
                queue.string(member.description), kTypes.at(recorder),
                member.accumulates ? OTF2_MetricMode{OTF2_METRIC_ACCUMULATED_START}
                                   : kModes.at(static_cast<size_t>(member.span)),
                member.is_integer ? OTF2_TYPE_UINT64 : OTF2_TYPE_DOUBLE, OTF2_BASE_DECIMAL, 0,
                queue.string(member.unit));
      members.push_back(next_member++);
    }
    const OTF2_MetricOccurrence occurrence = !metric.is_per_region ? OTF2_METRIC_ASYNCHRONOUS
                                             : metric.recorder == Recorder::cpu
                                                 ? OTF2_METRIC_SYNCHRONOUS_STRICT
                                                 : OTF2_METRIC_SYNCHRONOUS;
    queue.add([=, kind = kRecorders.at(recorder)](OTF2_GlobalDefWriter* writer) {
      return OTF2_GlobalDefWriter_WriteMetricClass(writer, id, members.size(), members.data(), occurrence,
                                                   kind);
    });
  }
}

void define_attributes(DefinitionQueue& queue, const events::Tables& tables) {
  for (uint32_t id = 0; id < tables.attributes.size(); ++id) {
    const auto& [name, description, type, use] = tables.attributes[id];
    if (use == events::AttributeUse::parameter && id < events::kStandardAttributes.size())
      queue.add(OTF2_GlobalDefWriter_WriteParameter, parameter_of(id), queue.string(name),
                OTF2_PARAMETER_TYPE_UINT64);
    queue.add(OTF2_GlobalDefWriter_WriteAttribute, id, queue.string(name),
              queue.string(description + std::string(use == events::AttributeUse::summed ? kSummedMark : "")),
              kAttributeTypes.at(static_cast<size_t>(type)));
  }
  queue.add(OTF2_GlobalDefWriter_WriteParameter, kLineParameter, queue.string(kLineParameterName),
            OTF2_PARAMETER_TYPE_INT64);
}

// A file has one handle, however often it is opened.
void define_files(DefinitionQueue& queue, const events::Tables& tables) {
  constexpr OTF2_IoParadigmRef kPosix = 0;
  if (tables.files.size() == 0) return;
  queue.add(OTF2_GlobalDefWriter_WriteIoParadigm, kPosix, queue.string("POSIX"), queue.string("POSIX I/O"),
            OTF2_IO_PARADIGM_CLASS_SERIAL, OTF2_IO_PARADIGM_FLAG_OS, 0, nullptr, nullptr, nullptr);
  constexpr OTF2_IoParadigmRef kMpi = 1;
  bool has_mpi = false;
  for (uint32_t id = 0; id < tables.files.size(); ++id) has_mpi |= tables.files[id].is_of_mpi;
  if (has_mpi)
    queue.add(OTF2_GlobalDefWriter_WriteIoParadigm, kMpi, queue.string("MPI-IO"), queue.string("MPI I/O"),
              OTF2_IO_PARADIGM_CLASS_PARALLEL, OTF2_IO_PARADIGM_FLAG_NONE, 0, nullptr, nullptr, nullptr);
  for (uint32_t id = 0; id < tables.files.size(); ++id) {
    const OTF2_StringRef path = queue.string(tables.files[id].path);
    queue.add(OTF2_GlobalDefWriter_WriteIoRegularFile, id, path, OTF2_SystemTreeNodeRef{0});
    queue.add(OTF2_GlobalDefWriter_WriteIoHandle, id, path, id, tables.files[id].is_of_mpi ? kMpi : kPosix,
              OTF2_IO_HANDLE_FLAG_PRE_CREATED, OTF2_UNDEFINED_COMM, OTF2_UNDEFINED_IO_HANDLE);
    queue.add(OTF2_GlobalDefWriter_WriteIoPreCreatedHandleState, id, OTF2_IO_ACCESS_MODE_READ_WRITE,
              OTF2_IO_STATUS_FLAG_NONE);
  }
}

}  // namespace

void write_global_definitions(OTF2_GlobalDefWriter* writer, events::Tables& tables, Processes processes,
                              uint32_t mpi_ranks) {
  write_clock(writer, processes);
  DefinitionQueue queue(tables.strings);
  define_paradigms(queue, tables, processes);
  if (mpi_ranks > 0) define_mpi_paradigm(queue);
  define_system(queue, processes);
  define_regions(queue, tables);
  // Its groups come first.
  define_communicators(queue, tables, processes, mpi_ranks);
  define_region_groups(queue, tables);
  define_stream_group(queue, processes);
  define_metrics(queue, tables);
  define_attributes(queue, tables);
  define_files(queue, tables);
  queue.write(writer);
}

}  // namespace gpuprof::otf2
