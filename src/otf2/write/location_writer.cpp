#include "otf2/write/location_writer.hpp"

#include <bit>
#include <utility>

#include "otf2/conventions.hpp"
#include "otf2/errors.hpp"

namespace gpuprof::otf2 {
namespace {

using namespace events;

class LocationWriter final : public LocationSink {
 public:
  LocationWriter(OTF2_Archive* archive, LocationLayout& location, Tables& tables)
      : archive_(archive),
        location_(location),
        tables_(tables),
        writer_(GPUPROF_OTF2(OTF2_Archive_GetEvtWriter, archive, location.id)),
        list_(check(OTF2_AttributeList_New(), "OTF2_AttributeList_New"), OTF2_AttributeList_Delete) {}

  void close() override {
    GPUPROF_OTF2(OTF2_EvtWriter_GetNumberOfEvents, writer_, &location_.event_count);
    location_.times = times();
    GPUPROF_OTF2(OTF2_Archive_CloseEvtWriter, archive_, writer_);
    throw_if_otf2_complained("OTF2_Archive_CloseEvtWriter");
  }

 private:
  void write_enter(Ticks time, RegionId region) override { put(OTF2_EvtWriter_Enter, time_ = time, region); }
  void write_leave(Ticks time, RegionId region) override { put(OTF2_EvtWriter_Leave, time_ = time, region); }

  void write(const Event& event) override {
    if (std::holds_alternative<Leave>(event.what) && !event.attributes.empty()) write_io(event);
    const bool enters = std::holds_alternative<Enter>(event.what);
    time_ = event.time;
    for (const AttributeValue& attribute : event.attributes) {
      if (!enters || !is_parameter(attribute.id)) attach(attribute);
    }
    std::visit([this](const auto& what) { record(what); }, event.what);
    for (const auto& [id, value] : enters ? event.attributes : Attributes()) {
      if (is_parameter(id)) put(OTF2_EvtWriter_ParameterUnsignedInt, time_, kParameterIds[id], value);
    }
  }

  static constexpr auto kParameterIds = [] {
    std::array<OTF2_ParameterRef, kStandardAttributes.size()> ids{};
    for (AttributeId id = 0; id < ids.size(); ++id) ids[id] = parameter_of(id);
    return ids;
  }();

  static bool is_parameter(AttributeId id) {
    return id < kStandardAttributes.size() && kStandardAttributes[id].use == AttributeUse::parameter;
  }

  void attach(const AttributeValue& attribute) {
    const AttributeType type = attribute.id < kStandardAttributes.size()
                                   ? kStandardAttributes[attribute.id].type
                                   : tables_.attributes.copy_of(attribute.id).type;
    // Each member of the union begins with the low bytes.
    GPUPROF_OTF2(OTF2_AttributeList_AddAttribute, list_.get(), attribute.id,
                 kAttributeTypes.at(static_cast<size_t>(type)), {.uint64 = attribute.value});
    attached_ = list_.get();
  }

  // `function` is an OTF2_EvtWriter_ one, and `fields` are its arguments after the time.
  template <class Function, class... Fields>
  void put(Function function, Ticks time, Fields... fields) {
    check(function(writer_, std::exchange(attached_, nullptr), time, fields...), "OTF2_EvtWriter");
  }

  // The operation fills its call.
  void write_io(const Event& leave) {
    const std::optional<uint32_t> path = leave.attributes.find(kFile);
    const std::optional<uint64_t> read = leave.attributes.find(kBytesRead);
    const std::optional<uint64_t> bytes = read ? read : leave.attributes.find(kBytesWritten);
    if (!path || !bytes) return;
    const RegionId call = std::get<Leave>(leave.what).region;
    const auto [handle, is_new] = handles_.try_emplace(uint64_t{call} << 32U | *path);
    if (is_new)
      handle->second = tables_.files.id_of(
          {tables_.strings.copy_of(*path), tables_.regions.copy_of(call).paradigm == Paradigm::mpi});
    put(OTF2_EvtWriter_IoOperationBegin, time_, handle->second,
        read ? OTF2_IO_OPERATION_MODE_READ : OTF2_IO_OPERATION_MODE_WRITE, OTF2_IO_OPERATION_FLAG_NONE,
        *bytes, ++operations_);
    put(OTF2_EvtWriter_IoOperationComplete, leave.time, handle->second, *bytes, operations_);
  }

  void record(const Enter& enter) { put(OTF2_EvtWriter_Enter, time_, enter.region); }
  void record(const Leave& leave) { put(OTF2_EvtWriter_Leave, time_, leave.region); }

  void record_access(const TransferBegin& transfer) {
    const auto& [window, target, bytes, id, kind, access, got] = transfer;
    if (access == WindowAccess::put || access == WindowAccess::get)
      return put(access == WindowAccess::put ? OTF2_EvtWriter_RmaPut : OTF2_EvtWriter_RmaGet, time_, window,
                 target, bytes, id);
    put(OTF2_EvtWriter_RmaAtomic, time_, window, target,
        access == WindowAccess::accumulate       ? OTF2_RMA_ATOMIC_TYPE_ACCUMULATE
        : access == WindowAccess::get_accumulate ? OTF2_RMA_ATOMIC_TYPE_FETCH_AND_ACCUMULATE
                                                 : OTF2_RMA_ATOMIC_TYPE_COMPARE_AND_SWAP,
        bytes - got, got, id);
  }
  void record(const TransferBegin& copy) {
    if (copy.access != WindowAccess::copy) return record_access(copy);
    const bool sends = copy.kind == CopyKind::device_to_host || copy.kind == CopyKind::peer_to_peer ||
                       copy.kind == CopyKind::migration_to_host;
    attach(kCopyKind(tables_.strings.id_of(std::string(name_of(copy.kind)))));
    put(sends ? OTF2_EvtWriter_RmaPut : OTF2_EvtWriter_RmaGet, time_, copy.window, copy.remote_rank,
        copy.bytes, copy.matching_id);
  }
  void record(const TransferEnd& end) {
    put(location_.kind == LocationKind::thread ? OTF2_EvtWriter_RmaOpCompleteNonBlocking
                                               : OTF2_EvtWriter_RmaOpCompleteBlocking,
        time_, end.window, end.matching_id);
  }

  void record(const MetricSample& sample) {
    constexpr std::array<OTF2_Type, 3> kTypes = {OTF2_TYPE_UINT64, OTF2_TYPE_INT64, OTF2_TYPE_DOUBLE};
    types_.clear();
    values_.clear();
    for (const MetricValue& value : sample.values) {
      types_.push_back(kTypes.at(value.index()));
      values_.push_back(
          std::visit([](auto number) { return std::bit_cast<OTF2_MetricValue>(number); }, value));
    }
    put(OTF2_EvtWriter_Metric, time_, sample.metric, values_.size(), types_.data(), values_.data());
  }

  void record(const Message& message) {
    const auto& [is_send, communicator, peer, tag, bytes, request] = message;
    if (request)
      return put(is_send ? OTF2_EvtWriter_MpiIsend : OTF2_EvtWriter_MpiIrecv, time_, peer, communicator, tag,
                 bytes, *request);
    put(is_send ? OTF2_EvtWriter_MpiSend : OTF2_EvtWriter_MpiRecv, time_, peer, communicator, tag, bytes);
  }
  void record(const Request& request) {
    constexpr std::array kBySteps = {
        OTF2_EvtWriter_MpiIrecvRequest, OTF2_EvtWriter_NonBlockingCollectiveRequest,
        OTF2_EvtWriter_MpiIsendComplete, OTF2_EvtWriter_MpiRequestTest, OTF2_EvtWriter_MpiRequestCancelled};
    put(kBySteps.at(static_cast<size_t>(request.step)), time_, request.id);
  }
  void record(const CollectiveBegin& /*begin*/) { put(OTF2_EvtWriter_MpiCollectiveBegin, time_); }
  void record(const Collective& collective) {
    const auto& [operation, communicator, root, sent, received, request] = collective;
    const auto number = static_cast<OTF2_CollectiveOp>(operation);
    if (request)
      return put(OTF2_EvtWriter_NonBlockingCollectiveComplete, time_, number, communicator, root, sent,
                 received, *request);
    put(OTF2_EvtWriter_MpiCollectiveEnd, time_, number, communicator, root, sent, received);
  }

  void record(const Recording& recording) {
    put(OTF2_EvtWriter_MeasurementOnOff, time_, recording.is_on ? OTF2_MEASUREMENT_ON : OTF2_MEASUREMENT_OFF);
  }
  void record(const ProgramBegin& begin) {
    put(OTF2_EvtWriter_ProgramBegin, time_, begin.name, begin.arguments.size(), begin.arguments.data());
  }
  void record(const ProgramEnd& end) {
    put(OTF2_EvtWriter_ProgramEnd, time_, end.status.value_or(OTF2_UNDEFINED_INT64));
  }
  void record(const ThreadLife& life) {
    put(life.begins ? OTF2_EvtWriter_ThreadBegin : OTF2_EvtWriter_ThreadEnd, time_,
        ProcessLayout::kThreadCommunicator, life.sequence != 0 ? life.sequence : OTF2_UNDEFINED_UINT64);
  }
  void record(const ThreadTie& tie) {
    put(tie.is_creation ? OTF2_EvtWriter_ThreadCreate : OTF2_EvtWriter_ThreadWait, time_,
        ProcessLayout::kThreadCommunicator, tie.sequence);
  }
  void record(const Fork& fork) {
    put(OTF2_EvtWriter_ThreadFork, time_, OTF2_PARADIGM_OPENMP, fork.requested_threads);
  }
  void record(const Join& /*join*/) { put(OTF2_EvtWriter_ThreadJoin, time_, OTF2_PARADIGM_OPENMP); }
  void record(const Team& team) {
    put(team.begins ? OTF2_EvtWriter_ThreadTeamBegin : OTF2_EvtWriter_ThreadTeamEnd, time_,
        team.communicator);
  }
  void record(const Lock& lock) {
    put(lock.is_acquired ? OTF2_EvtWriter_ThreadAcquireLock : OTF2_EvtWriter_ThreadReleaseLock, time_,
        OTF2_PARADIGM_OPENMP, lock.id, lock.order);
  }
  void record(const Task& task) {
    constexpr std::array kBySteps = {OTF2_EvtWriter_ThreadTaskCreate, OTF2_EvtWriter_ThreadTaskSwitch,
                                     OTF2_EvtWriter_ThreadTaskComplete};
    put(kBySteps.at(static_cast<size_t>(task.step)), time_, task.team, task.creator, task.generation);
  }

  void record(const WindowSync& sync) {
    using Step = WindowSync::Step;
    constexpr OTF2_RmaSyncLevel kBothLevels = OTF2_RMA_SYNC_LEVEL_PROCESS | OTF2_RMA_SYNC_LEVEL_MEMORY;
    const auto end_collective = [&](OTF2_CollectiveOp operation, OTF2_RmaSyncLevel level) {
      put(OTF2_EvtWriter_RmaCollectiveEnd, time_, operation, level, sync.window, OTF2_COLLECTIVE_ROOT_NONE, 0,
          0);
    };
    switch (sync.step) {
      case Step::begin_collective:
        return put(OTF2_EvtWriter_RmaCollectiveBegin, time_);
      case Step::create:
        put(OTF2_EvtWriter_RmaWinCreate, time_, sync.window);
        return end_collective(OTF2_COLLECTIVE_OP_CREATE_HANDLE, OTF2_RMA_SYNC_LEVEL_NONE);
      case Step::free:
        put(OTF2_EvtWriter_RmaWinDestroy, time_, sync.window);
        return end_collective(OTF2_COLLECTIVE_OP_DESTROY_HANDLE, OTF2_RMA_SYNC_LEVEL_PROCESS);
      case Step::fence:
        return end_collective(OTF2_COLLECTIVE_OP_BARRIER, kBothLevels);
      case Step::lock:
      case Step::lock_shared:
        return put(OTF2_EvtWriter_RmaRequestLock, time_, sync.window, sync.target, 0,
                   sync.step == Step::lock ? OTF2_LOCK_EXCLUSIVE : OTF2_LOCK_SHARED);
      case Step::unlock:
        return put(OTF2_EvtWriter_RmaReleaseLock, time_, sync.window, sync.target, 0);
      case Step::flush:
        return put(OTF2_EvtWriter_RmaSync, time_, sync.window, sync.target, OTF2_RMA_SYNC_TYPE_MEMORY);
      case Step::with_group:
        return put(OTF2_EvtWriter_RmaGroupSync, time_, kBothLevels, sync.window, sync.target);
    }
  }
  void record(const SampledLine& at) { put(OTF2_EvtWriter_ParameterInt, time_, kLineParameter, at.line); }

  void record(const Other& /*nothing*/) {}

  OTF2_Archive* const archive_;
  LocationLayout& location_;
  Tables& tables_;
  OTF2_EvtWriter* const writer_;
  const std::unique_ptr<OTF2_AttributeList, OTF2_ErrorCode (*)(OTF2_AttributeList*)> list_;
  // For the next record.
  OTF2_AttributeList* attached_ = nullptr;
  Ticks time_ = 0;
  std::vector<OTF2_Type> types_;
  std::vector<OTF2_MetricValue> values_;
  // By the call and the string of the file's path.
  std::unordered_map<uint64_t, OTF2_IoHandleRef> handles_;
  uint64_t operations_ = 0;
};

}  // namespace

std::unique_ptr<LocationSink> open_location(OTF2_Archive* archive, LocationLayout& location, Tables& tables) {
  return std::make_unique<LocationWriter>(archive, location, tables);
}

}  // namespace gpuprof::otf2
