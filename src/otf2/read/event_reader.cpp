#include "otf2/read/event_reader.hpp"

#include <memory>
#include <utility>
#include <vector>

#include "otf2/errors.hpp"
#include "otf2/read/callback_guard.hpp"

namespace gpuprof::otf2 {
namespace {

using namespace events;
using What = decltype(Event::what);

// A damaged trace must not make one event grow without end.
constexpr size_t kMaxAttributes = 64;

// Each public function takes the fields of one kind of OTF2 record.
class Translator {
 public:
  Translator(const Vocabulary& vocabulary, EventBatch& batch) : vocabulary_(vocabulary), batch_(batch) {}

  template <auto kHandler, class... Fields>
  static OTF2_CallbackCode on(OTF2_LocationRef /*location*/, OTF2_TimeStamp time, uint64_t /*position*/,
                              void* user_data, OTF2_AttributeList* attributes, Fields... fields) {
    auto& self = *static_cast<Translator*>(user_data);
    return self.guard.run([&] {
      self.time_ = time;
      if (attributes != nullptr) self.take_attributes(attributes);
      if constexpr (std::is_null_pointer_v<decltype(kHandler)>) {
        self.add(Other{});
      } else if constexpr (std::is_member_function_pointer_v<decltype(kHandler)>) {
        (self.*kHandler)(fields...);
      } else {
        self.add(kHandler(fields...));
      }
    });
  }

  static Enter enter(OTF2_RegionRef region) { return {region}; }
  void leave(OTF2_RegionRef region) {
    for (const AttributeValue& attribute : std::exchange(batch_.io, {})) attach(attribute);
    add(Leave{region});
  }

  // It goes with the Enter that it follows. Score-P gives it a later time.
  void parameter(OTF2_ParameterRef id, uint64_t value) {
    Event* const last = batch_.events.empty() ? nullptr : &batch_.events.back();
    if (last == nullptr || !std::holds_alternative<Enter>(last->what) || last->time > time_ ||
        last->records > kMaxAttributes)
      return add(Other{});
    if (const auto known = vocabulary_.parameters.find(id); known != vocabulary_.parameters.end())
      attach({known->second, value});
    last->attributes = unplaced(last->attributes.size() + std::exchange(attached_, 0));
    ++last->records;
  }

  void signed_parameter(OTF2_ParameterRef id, int64_t value) {
    id == vocabulary_.line_parameter ? add(SampledLine{static_cast<uint32_t>(value)}) : add(Other{});
  }

  void enter_context(OTF2_CallingContextRef context, uint32_t distance) {
    move_to(context, std::max(distance, 2U));
    if (!batch_.contexts.empty()) batch_.contexts.back().second = true;
  }
  void leave_context(OTF2_CallingContextRef context) {
    move_to(context, 0);
    if (!batch_.contexts.empty()) leave_innermost_context();
  }
  void sample_context(OTF2_CallingContextRef context, uint32_t distance,
                      OTF2_InterruptGeneratorRef /*timer*/) {
    move_to(context, distance);
  }
  // No record ends what was last sampled.
  void end_location() {
    time_ = batch_.last_time;
    while (!batch_.contexts.empty() && !batch_.contexts.back().second) leave_innermost_context();
  }

  void begin_io(OTF2_IoHandleRef /*handle*/, OTF2_IoOperationMode mode, OTF2_IoOperationFlag /*flags*/,
                uint64_t /*bytes*/, uint64_t /*id*/) {
    batch_.io_mode = mode;
    add(Other{});
  }
  void end_io(OTF2_IoHandleRef handle, uint64_t bytes, uint64_t /*id*/) {
    add(Other{});
    const auto file = vocabulary_.files_of_handles.find(handle);
    if (file == vocabulary_.files_of_handles.end()) return;
    batch_.io = {kFile(file->second)};
    if (batch_.io_mode != OTF2_IO_OPERATION_MODE_FLUSH && bytes != OTF2_UNDEFINED_UINT64)
      batch_.io.push_back(
          (batch_.io_mode == OTF2_IO_OPERATION_MODE_READ ? kBytesRead : kBytesWritten)(bytes));
  }

  // Only a damaged trace has a second one, which must not move the first's arguments.
  void program_begin(OTF2_StringRef name, uint32_t count, const OTF2_StringRef* arguments) {
    if (batch_.program_arguments.empty()) batch_.program_arguments.assign(arguments, arguments + count);
    add(ProgramBegin{name, batch_.program_arguments});
  }

  // On a stream of Score-P's, which has no attribute for it, the direction gives the kind of copy.
  template <CopyKind kUsual>
  void transfer(OTF2_RmaWinRef window, uint32_t remote, uint64_t bytes, uint64_t id) {
    CopyKind kind = kUsual;
    if (const auto name = unplaced(attached_).find(kCopyKind))
      kind = vocabulary_.copy_kinds.contains(*name) ? vocabulary_.copy_kinds.at(*name) : CopyKind::unknown;
    add(TransferBegin{window, remote, bytes, id, kind});
  }
  static What atomic(OTF2_RmaWinRef window, uint32_t remote, OTF2_RmaAtomicType /*type*/, uint64_t sent,
                     uint64_t received, uint64_t id) {
    return TransferBegin{window, remote, sent + received, id};
  }
  static What complete(OTF2_RmaWinRef window, uint64_t id) { return TransferEnd{window, id}; }

  void metric(OTF2_MetricRef id, uint8_t count, const OTF2_Type* types, const OTF2_MetricValue* values) {
    std::vector<MetricValue>& all = batch_.values;
    for (size_t i = 0; i < count; ++i) {
      all.push_back(types[i] == OTF2_TYPE_DOUBLE  ? MetricValue(values[i].floating_point)
                    : types[i] == OTF2_TYPE_INT64 ? MetricValue(values[i].signed_int)
                                                  : MetricValue(values[i].unsigned_int));
    }
    add(MetricSample{id, std::span(all).last(count)});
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
  template <Request::Step kStep>
  static What request(uint64_t id) {
    return Request{kStep, id};
  }

  static What collective(OTF2_CollectiveOp operation, OTF2_CommRef communicator, uint32_t root, uint64_t sent,
                         uint64_t received) {
    return Collective{static_cast<CollectiveOperation>(operation), communicator, root, sent, received};
  }
  static What finish_collective(OTF2_CollectiveOp operation, OTF2_CommRef communicator, uint32_t root,
                                uint64_t sent, uint64_t received, uint64_t request) {
    return Collective{
        static_cast<CollectiveOperation>(operation), communicator, root, sent, received, request};
  }

  static What end_window_collective(OTF2_CollectiveOp operation, OTF2_RmaSyncLevel /*level*/,
                                    OTF2_RmaWinRef window, uint32_t /*root*/, uint64_t /*sent*/,
                                    uint64_t /*received*/) {
    return WindowSync{
        operation == OTF2_COLLECTIVE_OP_BARRIER ? WindowSync::Step::fence : WindowSync::Step::create, window};
  }
  static What sync_with_group(OTF2_RmaSyncLevel /*level*/, OTF2_RmaWinRef window, OTF2_GroupRef group) {
    return WindowSync{WindowSync::Step::with_group, window, group};
  }
  static What lock_window(OTF2_RmaWinRef window, uint32_t target, uint64_t /*id*/, OTF2_LockType type) {
    return WindowSync{type == OTF2_LOCK_EXCLUSIVE ? WindowSync::Step::lock : WindowSync::Step::lock_shared,
                      window, target};
  }
  static What unlock_window(OTF2_RmaWinRef window, uint32_t target, uint64_t /*id*/) {
    return WindowSync{WindowSync::Step::unlock, window, target};
  }
  static What flush_window(OTF2_RmaWinRef window, uint32_t target, OTF2_RmaSyncType /*type*/) {
    return WindowSync{WindowSync::Step::flush, window, target};
  }

  static What fork(OTF2_Paradigm /*model*/, uint32_t threads) { return Fork{threads}; }
  static What join(OTF2_Paradigm /*model*/) { return Join{}; }
  template <bool kBegins>
  static What team(OTF2_CommRef communicator) {
    return Team{kBegins, communicator};
  }
  template <bool kIsAcquired>
  static What lock(OTF2_Paradigm /*model*/, uint32_t id, uint32_t order) {
    return Lock{kIsAcquired, id, order};
  }
  template <Task::Step kStep>
  static What task(OTF2_CommRef team, uint32_t creator, uint32_t generation) {
    return Task{kStep, team, creator, generation};
  }
  template <class Kind, bool kIsFirst>
  static What of_thread(OTF2_CommRef /*threads*/, uint64_t sequence) {
    return Kind{kIsFirst, sequence != OTF2_UNDEFINED_UINT64 ? sequence : 0};
  }

  static What switch_recording(OTF2_MeasurementMode mode) { return Recording{mode != OTF2_MEASUREMENT_OFF}; }

  CallbackGuard guard;

 private:
  // The list may move as it grows, so only the length counts until the batch is whole.
  Attributes unplaced(size_t count) const { return std::span(batch_.attributes).last(count); }

  void attach(AttributeValue attribute) {
    batch_.attributes.push_back(attribute);
    ++attached_;
  }

  template <class Kind>
  void add(const Kind& what, uint32_t records = 1) {
    batch_.events.push_back({time_, what, unplaced(std::exchange(attached_, 0)), records});
  }

  void take_attributes(OTF2_AttributeList* list) {
    for (uint32_t left = OTF2_AttributeList_GetNumberOfElements(list); left > 0; --left) {
      OTF2_AttributeRef id = 0;
      OTF2_Type type = 0;
      OTF2_AttributeValue value{};
      GPUPROF_OTF2(OTF2_AttributeList_PopAttribute, list, &id, &type, &value);
      if (const auto known = vocabulary_.attributes.find(id); known != vocabulary_.attributes.end())
        attach({known->second,
                type == OTF2_TYPE_UINT64 || type == OTF2_TYPE_LOCATION ? value.uint64 : value.uint32});
    }
  }

  // The innermost `distance` - 1 of its frames are new since the last record, even if they look the same.
  void move_to(OTF2_CallingContextRef context, uint32_t distance) {
    add(Other{});
    std::vector<OTF2_CallingContextRef> path;
    for (; vocabulary_.calling_contexts.contains(context);
         context = vocabulary_.calling_contexts.at(context).parent)
      path.push_back(context);
    const size_t most = path.size() - std::min<size_t>(path.size(), std::max(distance, 1U) - 1);
    size_t kept = 0;
    while (kept < std::min(most, batch_.contexts.size()) &&
           region_of(batch_.contexts[kept].first) == region_of(path[path.size() - 1 - kept]))
      ++kept;
    while (batch_.contexts.size() > kept) leave_innermost_context();
    for (size_t left = path.size() - kept; left-- > 0;) {
      batch_.contexts.emplace_back(path[left], false);
      add(Enter{region_of(path[left])}, 0);
    }
  }

  // A sampled frame tells nothing of calls.
  void leave_innermost_context() {
    const auto [context, was_entered] = batch_.contexts.back();
    batch_.contexts.pop_back();
    if (!was_entered) attach(kCalls(0));
    add(Leave{region_of(context)}, 0);
  }

  RegionId region_of(OTF2_CallingContextRef context) const {
    return vocabulary_.calling_contexts.at(context).region;
  }

  const Vocabulary& vocabulary_;
  EventBatch& batch_;
  Ticks time_ = 0;
  // How many of the batch's last attributes go with the next event.
  size_t attached_ = 0;
};

#define GPUPROF_READ(Record, handler) \
  GPUPROF_OTF2(OTF2_EvtReaderCallbacks_Set##Record##Callback, table, Translator::on<handler>)

void set_callbacks(OTF2_EvtReaderCallbacks* table) {
  GPUPROF_READ(Enter, &Translator::enter);
  GPUPROF_READ(Leave, &Translator::leave);
  GPUPROF_READ(ParameterUnsignedInt, &Translator::parameter);
  GPUPROF_READ(ParameterInt, &Translator::signed_parameter);
  GPUPROF_READ(RmaGet, &Translator::transfer<CopyKind::host_to_device>);
  GPUPROF_READ(RmaPut, &Translator::transfer<CopyKind::device_to_host>);
  GPUPROF_READ(RmaAtomic, &Translator::atomic);
  GPUPROF_READ(RmaOpCompleteBlocking, &Translator::complete);
  GPUPROF_READ(RmaOpCompleteNonBlocking, &Translator::complete);
  GPUPROF_READ(Metric, &Translator::metric);
  GPUPROF_READ(MpiSend, &Translator::send);
  GPUPROF_READ(MpiIsend, &Translator::start_send);
  GPUPROF_READ(MpiRecv, &Translator::receive);
  GPUPROF_READ(MpiIrecv, &Translator::finish_receive);
  GPUPROF_READ(MpiIsendComplete, &Translator::request<Request::Step::send_completed>);
  GPUPROF_READ(MpiRequestCancelled, &Translator::request<Request::Step::cancelled>);
  GPUPROF_READ(MpiIrecvRequest, &Translator::request<Request::Step::receive_posted>);
  GPUPROF_READ(MpiCollectiveEnd, &Translator::collective);
  GPUPROF_READ(NonBlockingCollectiveRequest, &Translator::request<Request::Step::collective_posted>);
  GPUPROF_READ(NonBlockingCollectiveComplete, &Translator::finish_collective);
  GPUPROF_READ(CallingContextEnter, &Translator::enter_context);
  GPUPROF_READ(CallingContextLeave, &Translator::leave_context);
  GPUPROF_READ(CallingContextSample, &Translator::sample_context);
  GPUPROF_READ(IoOperationBegin, &Translator::begin_io);
  GPUPROF_READ(IoOperationComplete, &Translator::end_io);
  GPUPROF_READ(RmaCollectiveEnd, &Translator::end_window_collective);
  GPUPROF_READ(RmaGroupSync, &Translator::sync_with_group);
  GPUPROF_READ(RmaRequestLock, &Translator::lock_window);
  GPUPROF_READ(RmaAcquireLock, &Translator::lock_window);
  GPUPROF_READ(RmaReleaseLock, &Translator::unlock_window);
  GPUPROF_READ(RmaSync, &Translator::flush_window);
  GPUPROF_READ(ThreadFork, &Translator::fork);
  GPUPROF_READ(ThreadJoin, &Translator::join);
  GPUPROF_READ(ThreadTeamBegin, &Translator::team<true>);
  GPUPROF_READ(ThreadTeamEnd, &Translator::team<false>);
  GPUPROF_READ(ThreadAcquireLock, &Translator::lock<true>);
  GPUPROF_READ(ThreadReleaseLock, &Translator::lock<false>);
  GPUPROF_READ(ThreadTaskCreate, &Translator::task<Task::Step::created>);
  GPUPROF_READ(ThreadTaskSwitch, &Translator::task<Task::Step::resumed>);
  GPUPROF_READ(ThreadTaskComplete, &Translator::task<Task::Step::completed>);
  GPUPROF_READ(ThreadCreate, (&Translator::of_thread<ThreadTie, true>));
  GPUPROF_READ(ThreadWait, (&Translator::of_thread<ThreadTie, false>));
  GPUPROF_READ(ThreadBegin, (&Translator::of_thread<ThreadLife, true>));
  GPUPROF_READ(ThreadEnd, (&Translator::of_thread<ThreadLife, false>));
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
  read_only_times(
      table, ON(Unknown), ON(BufferFlush), ON(MpiRequestTest), ON(MpiCollectiveBegin), ON(OmpFork),
      ON(OmpJoin), ON(OmpAcquireLock), ON(OmpReleaseLock), ON(OmpTaskCreate), ON(OmpTaskSwitch),
      ON(OmpTaskComplete), ON(ParameterString), ON(RmaWinCreate), ON(RmaWinDestroy), ON(RmaCollectiveBegin),
      ON(RmaTryLock), ON(RmaWaitChange), ON(RmaOpTest), ON(RmaOpCompleteRemote),

      ON(IoCreateHandle), ON(IoDestroyHandle), ON(IoDuplicateHandle), ON(IoSeek), ON(IoChangeStatusFlags),
      ON(IoDeleteFile), ON(IoOperationTest), ON(IoOperationIssued), ON(IoOperationCancelled),
      ON(IoAcquireLock), ON(IoReleaseLock), ON(IoTryLock), ON(ProgramEnd), ON(CommCreate), ON(CommDestroy));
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

void point_at_lists(EventBatch& batch) {
  std::span<const AttributeValue> attributes = batch.attributes;
  for (auto event = batch.events.begin(); !attributes.empty(); ++event) {
    event->attributes = attributes.first(event->attributes.size());
    attributes = attributes.subspan(event->attributes.size());
  }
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
  const ptrdiff_t unfinished = batch.ends_unfinished ? 1 : 0;
  batch.attributes.erase(
      batch.attributes.begin(),
      batch.attributes.end() - (unfinished > 0 ? std::ssize(batch.events.back().attributes) : 0));
  batch.events.erase(batch.events.begin(), batch.events.end() - unfinished);
  batch.values.clear();
  Translator translator(vocabulary, batch);
  GPUPROF_OTF2(OTF2_Reader_RegisterEvtCallbacks, reader, file, callbacks.get(), &translator);
  uint64_t count = 0;
  const OTF2_ErrorCode result = OTF2_Reader_ReadLocalEvents(reader, file, limit, &count);
  translator.guard.rethrow();
  check(result, "OTF2_Reader_ReadLocalEvents");
  if (!batch.events.empty()) batch.last_time = batch.events.back().time;
  if (count < limit) translator.end_location();
  batch.ends_unfinished =
      count == limit && !batch.events.empty() && std::holds_alternative<Enter>(batch.events.back().what);
  point_at_lists(batch);
  return count;
}

}  // namespace gpuprof::otf2
