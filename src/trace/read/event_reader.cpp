#include "trace/read/event_reader.hpp"

#include <memory>
#include <vector>

#include "trace/otf2_errors.hpp"
#include "trace/read/callback_guard.hpp"

namespace gpuprof::trace {
namespace {

using namespace events;
using What = decltype(Event::what);

static_assert(Collective::kSelf == OTF2_COLLECTIVE_ROOT_SELF);

CollectiveKind kind_of_collective(OTF2_CollectiveOp operation) {
  switch (operation) {
    case OTF2_COLLECTIVE_OP_BCAST:
    case OTF2_COLLECTIVE_OP_SCATTER:
    case OTF2_COLLECTIVE_OP_SCATTERV:
      return CollectiveKind::one_to_all;
    case OTF2_COLLECTIVE_OP_GATHER:
    case OTF2_COLLECTIVE_OP_GATHERV:
    case OTF2_COLLECTIVE_OP_REDUCE:
      return CollectiveKind::all_to_one;
    case OTF2_COLLECTIVE_OP_BARRIER:
    case OTF2_COLLECTIVE_OP_ALLGATHER:
    case OTF2_COLLECTIVE_OP_ALLGATHERV:
    case OTF2_COLLECTIVE_OP_ALLTOALL:
    case OTF2_COLLECTIVE_OP_ALLTOALLV:
    case OTF2_COLLECTIVE_OP_ALLTOALLW:
    case OTF2_COLLECTIVE_OP_ALLREDUCE:
    case OTF2_COLLECTIVE_OP_REDUCE_SCATTER:
    case OTF2_COLLECTIVE_OP_REDUCE_SCATTER_BLOCK:
      return CollectiveKind::all_to_all;
    default:
      return CollectiveKind::other;
  }
}

// Each public function takes the fields of one kind of OTF2 record.
class Translator {
 public:
  Translator(const Vocabulary& vocabulary, EventBatch& batch) : vocabulary_(vocabulary), batch_(batch) {}

  template <auto kHandler, class... Fields>
  static OTF2_CallbackCode on(OTF2_LocationRef /*location*/, OTF2_TimeStamp time, uint64_t /*position*/,
                              void* user_data, OTF2_AttributeList* attributes, Fields... fields) {
    auto& self = *static_cast<Translator*>(user_data);
    self.attributes_ = attributes;
    return self.guard.run([&] {
      if constexpr (std::is_null_pointer_v<decltype(kHandler)>) {
        self.batch_.events.push_back({time, Other{}});
      } else if constexpr (std::is_member_function_pointer_v<decltype(kHandler)>) {
        self.batch_.events.push_back({time, (self.*kHandler)(fields...)});
      } else {
        self.batch_.events.push_back({time, kHandler(fields...)});
      }
    });
  }

  What enter(OTF2_RegionRef region) const { return Enter{region, attached().link}; }
  What leave(OTF2_RegionRef region) const {
    const Attached found = attached();
    if (!found.waited_for) return Leave{region};
    return Leave{region, Awaited{*found.waited_for, found.stream}};
  }

  What program_begin(OTF2_StringRef /*name*/, uint32_t /*count*/, const OTF2_StringRef* /*arguments*/) const {
    return ProgramBegin{attached().pid};
  }

  What parameter(OTF2_ParameterRef id, uint64_t value) const {
    const auto known = vocabulary_.parameters.find(id);
    return events::Parameter{known != vocabulary_.parameters.end() ? known->second : ParameterKind::other,
                             value};
  }

  // On a stream of Score-P's, which has no attribute for it, the direction gives the kind of copy.
  What get(OTF2_RmaWinRef window, uint32_t remote, uint64_t bytes, uint64_t id) const {
    const Attached found = attached();
    return TransferBegin{
        window,     remote,           bytes, id, found.copy_kind.value_or(CopyKind::host_to_device),
        found.link, found.is_pageable};
  }
  What put(OTF2_RmaWinRef window, uint32_t remote, uint64_t bytes, uint64_t id) const {
    const Attached found = attached();
    return TransferBegin{
        window,     remote,           bytes, id, found.copy_kind.value_or(CopyKind::device_to_host),
        found.link, found.is_pageable};
  }
  static What atomic(OTF2_RmaWinRef window, uint32_t remote, OTF2_RmaAtomicType /*type*/, uint64_t sent,
                     uint64_t received, uint64_t id) {
    return TransferBegin{window, remote, sent + received, id};
  }
  static What complete(OTF2_RmaWinRef window, uint64_t id) { return TransferEnd{window, id}; }

  What metric(OTF2_MetricRef id, uint8_t count, const OTF2_Type* types, const OTF2_MetricValue* values) {
    std::vector<MetricValue>& all = batch_.values;
    for (size_t i = 0; i < count; ++i) {
      all.push_back(types[i] == OTF2_TYPE_DOUBLE  ? MetricValue(values[i].floating_point)
                    : types[i] == OTF2_TYPE_INT64 ? MetricValue(values[i].signed_int)
                                                  : MetricValue(values[i].unsigned_int));
    }
    const Attached found = attached();
    return MetricSample{id, std::span(all).last(count), found.kernel, found.link.source_line};
  }

  static What send(uint32_t peer, OTF2_CommRef communicator, uint32_t tag, uint64_t bytes) {
    return Message{true, communicator, peer, tag, bytes};
  }
  static What start_send(uint32_t peer, OTF2_CommRef communicator, uint32_t tag, uint64_t bytes,
                         uint64_t request) {
    return Message{true, communicator, peer, tag, bytes, request};
  }
  static What receive(uint32_t peer, OTF2_CommRef communicator, uint32_t tag, uint64_t bytes) {
    return Message{false, communicator, peer, tag, bytes};
  }
  static What finish_receive(uint32_t peer, OTF2_CommRef communicator, uint32_t tag, uint64_t bytes,
                             uint64_t request) {
    return Message{false, communicator, peer, tag, bytes, request};
  }
  static What finish_send(uint64_t request) { return RequestCompleted{request}; }
  static What cancel(uint64_t request) { return RequestCancelled{request}; }
  static What post(uint64_t request) { return RequestPosted{request}; }

  static What collective(OTF2_CollectiveOp operation, OTF2_CommRef communicator, uint32_t root, uint64_t sent,
                         uint64_t /*received*/) {
    return Collective{kind_of_collective(operation), communicator, root, sent};
  }
  static What finish_collective(OTF2_CollectiveOp operation, OTF2_CommRef communicator, uint32_t root,
                                uint64_t sent, uint64_t /*received*/, uint64_t request) {
    return Collective{kind_of_collective(operation), communicator, root, sent, request};
  }

  static What switch_recording(OTF2_MeasurementMode mode) {
    return mode == OTF2_MEASUREMENT_OFF ? What(RecordingPaused{}) : What(Other{});
  }

  CallbackGuard guard;

 private:
  struct Attached {
    Link link;
    std::optional<CopyKind> copy_kind;
    bool is_pageable = false;
    std::optional<uint64_t> waited_for;
    std::optional<LocationId> stream;
    std::optional<uint64_t> pid;
    std::optional<RegionId> kernel;
  };

  Attached attached() const {
    Attached found;
    for (uint32_t left = attributes_ != nullptr ? OTF2_AttributeList_GetNumberOfElements(attributes_) : 0;
         left > 0; --left) {
      OTF2_AttributeRef id = 0;
      OTF2_Type type = 0;
      OTF2_AttributeValue value{};
      GPUPROF_OTF2(OTF2_AttributeList_PopAttribute, attributes_, &id, &type, &value);
      if (id == vocabulary_.correlation) found.link.correlation = value.uint64;
      if (id == vocabulary_.callsite) found.link.callsite = value.uint64;
      if (id == vocabulary_.source_line) found.link.source_line = value.sourceCodeLocationRef;
      if (id == vocabulary_.waited_for) found.waited_for = value.uint64;
      if (id == vocabulary_.stream) found.stream = value.locationRef;
      if (id == vocabulary_.process_id) found.pid = value.uint64;
      if (id == vocabulary_.kernel) found.kernel = value.regionRef;
      if (id == vocabulary_.pageable) found.is_pageable = value.uint64 != 0;
      if (id == vocabulary_.copy_kind) {
        const auto kind = vocabulary_.copy_kinds.find(value.stringRef);
        found.copy_kind = kind != vocabulary_.copy_kinds.end() ? kind->second : CopyKind::unknown;
      }
    }
    return found;
  }

  const Vocabulary& vocabulary_;
  EventBatch& batch_;
  OTF2_AttributeList* attributes_ = nullptr;
};

#define GPUPROF_READ(Record, handler) \
  GPUPROF_OTF2(OTF2_EvtReaderCallbacks_Set##Record##Callback, table, Translator::on<handler>)

void set_callbacks(OTF2_EvtReaderCallbacks* table) {
  GPUPROF_READ(Enter, &Translator::enter);
  GPUPROF_READ(Leave, &Translator::leave);
  GPUPROF_READ(ParameterUnsignedInt, &Translator::parameter);
  GPUPROF_READ(RmaGet, &Translator::get);
  GPUPROF_READ(RmaPut, &Translator::put);
  GPUPROF_READ(RmaAtomic, &Translator::atomic);
  GPUPROF_READ(RmaOpCompleteBlocking, &Translator::complete);
  GPUPROF_READ(RmaOpCompleteNonBlocking, &Translator::complete);
  GPUPROF_READ(Metric, &Translator::metric);
  GPUPROF_READ(MpiSend, &Translator::send);
  GPUPROF_READ(MpiIsend, &Translator::start_send);
  GPUPROF_READ(MpiRecv, &Translator::receive);
  GPUPROF_READ(MpiIrecv, &Translator::finish_receive);
  GPUPROF_READ(MpiIsendComplete, &Translator::finish_send);
  GPUPROF_READ(MpiRequestCancelled, &Translator::cancel);
  GPUPROF_READ(MpiIrecvRequest, &Translator::post);
  GPUPROF_READ(MpiCollectiveEnd, &Translator::collective);
  GPUPROF_READ(NonBlockingCollectiveRequest, &Translator::post);
  GPUPROF_READ(NonBlockingCollectiveComplete, &Translator::finish_collective);
  GPUPROF_READ(ProgramBegin, &Translator::program_begin);
  GPUPROF_READ(MeasurementOnOff, &Translator::switch_recording);
}

template <class... Callback>
void read_only_times(OTF2_EvtReaderCallbacks* table,
                     OTF2_ErrorCode (*... set)(OTF2_EvtReaderCallbacks*, Callback)) {
  (check(set(table, Translator::on<nullptr>), "OTF2_EvtReaderCallbacks_Set"), ...);
}

// Every other record still counts, and has a time to check.
void set_other_callbacks(OTF2_EvtReaderCallbacks* table) {
#define ON(Record) OTF2_EvtReaderCallbacks_Set##Record##Callback
  read_only_times(table, ON(Unknown), ON(BufferFlush), ON(MpiRequestTest), ON(MpiCollectiveBegin),
                  ON(OmpFork), ON(OmpJoin), ON(OmpAcquireLock), ON(OmpReleaseLock), ON(OmpTaskCreate),
                  ON(OmpTaskSwitch), ON(OmpTaskComplete), ON(ParameterString), ON(ParameterInt),
                  ON(RmaWinCreate), ON(RmaWinDestroy), ON(RmaCollectiveBegin), ON(RmaCollectiveEnd),
                  ON(RmaGroupSync), ON(RmaRequestLock), ON(RmaAcquireLock), ON(RmaTryLock),
                  ON(RmaReleaseLock), ON(RmaSync), ON(RmaWaitChange), ON(RmaOpTest), ON(RmaOpCompleteRemote),
                  ON(ThreadFork), ON(ThreadJoin), ON(ThreadTeamBegin), ON(ThreadTeamEnd),
                  ON(ThreadAcquireLock), ON(ThreadReleaseLock), ON(ThreadTaskCreate), ON(ThreadTaskSwitch),
                  ON(ThreadTaskComplete), ON(ThreadCreate), ON(ThreadBegin), ON(ThreadWait), ON(ThreadEnd),
                  ON(CallingContextEnter), ON(CallingContextLeave), ON(CallingContextSample),
                  ON(IoCreateHandle), ON(IoDestroyHandle), ON(IoDuplicateHandle), ON(IoSeek),
                  ON(IoChangeStatusFlags), ON(IoDeleteFile), ON(IoOperationBegin), ON(IoOperationTest),
                  ON(IoOperationIssued), ON(IoOperationComplete), ON(IoOperationCancelled), ON(IoAcquireLock),
                  ON(IoReleaseLock), ON(IoTryLock), ON(ProgramEnd), ON(CommCreate), ON(CommDestroy));
#undef ON
}

#undef GPUPROF_READ

using Callbacks = std::unique_ptr<OTF2_EvtReaderCallbacks, void (*)(OTF2_EvtReaderCallbacks*)>;

Callbacks make_callbacks() {
  Callbacks callbacks(check(OTF2_EvtReaderCallbacks_New(), "OTF2_EvtReaderCallbacks_New"),
                      OTF2_EvtReaderCallbacks_Delete);
  set_callbacks(callbacks.get());
  set_other_callbacks(callbacks.get());
  return callbacks;
}

// The values have moved as their list grew.
void point_at_values(EventBatch& batch) {
  std::span<const MetricValue> rest = batch.values;
  for (auto event = batch.events.begin(); !rest.empty(); ++event) {
    if (auto* sample = std::get_if<MetricSample>(&event->what)) {
      sample->values = rest.first(sample->values.size());
      rest = rest.subspan(sample->values.size());
    }
  }
}

}  // namespace

uint64_t read_events(OTF2_Reader* reader, OTF2_EvtReader* file, uint64_t limit, const Vocabulary& vocabulary,
                     EventBatch& batch) {
  static const Callbacks callbacks = make_callbacks();
  batch.events.clear();
  batch.values.clear();
  Translator translator(vocabulary, batch);
  GPUPROF_OTF2(OTF2_Reader_RegisterEvtCallbacks, reader, file, callbacks.get(), &translator);
  uint64_t count = 0;
  const OTF2_ErrorCode result = OTF2_Reader_ReadLocalEvents(reader, file, limit, &count);
  translator.guard.rethrow();
  check(result, "OTF2_Reader_ReadLocalEvents");
  point_at_values(batch);
  return count;
}

}  // namespace gpuprof::trace
