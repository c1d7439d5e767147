#include "counters/papi/c_api.h"

#include <algorithm>
#include <atomic>
#include <set>

#include "common/message.hpp"
#include "common/settings.hpp"
#include "counters/catalogue/machine.hpp"
#include "counters/manager.hpp"
#include "counters/papi/event_registry.hpp"
#include "counters/papi/event_set.hpp"
#include "cuda/error.hpp"

// NOLINTNEXTLINE(readability-identifier-naming): the C API's name.
struct gpuprof_event_set : gpuprof::counters::EventSet {
  using EventSet::EventSet;
};

namespace gpuprof::counters {
namespace {

thread_local std::array<char, 1024> last_error_text;
std::atomic<bool> has_made_set = false;

EventRegistry& registry() {
  static auto* events = new EventRegistry;
  return *events;
}

gpuprof_status status_of(cuda::Fault fault) {
  if (fault == cuda::Fault::not_permitted) return GPUPROF_NOT_PERMITTED;
  if (fault == cuda::Fault::busy) return GPUPROF_BUSY;
  return fault == cuda::Fault::other ? GPUPROF_FAILED : GPUPROF_UNSUPPORTED;
}

gpuprof_status fail(gpuprof_status status, std::string_view text) {
  last_error_text.fill(0);
  text.copy(last_error_text.data(), last_error_text.size() - 1);
  return status;
}

template <class Body>
gpuprof_status attempt(Body body) noexcept {
  try {
    body();
    return GPUPROF_OK;
  } catch (const UnknownEvent& error) {
    return fail(GPUPROF_UNKNOWN_EVENT, error.what());
  } catch (const DoesNotFit& error) {
    return fail(GPUPROF_DOES_NOT_FIT, error.what());
  } catch (const cuda::Error& error) {
    return fail(status_of(error.fault()), error.with_remedy());
  } catch (const std::bad_alloc&) {
    return fail(GPUPROF_NO_MEMORY, "out of memory");
  } catch (const std::exception& error) {
    return fail(GPUPROF_FAILED, error.what());
  }
}

// PAPI hands its caller only a code. Where that does not say enough, the cause is printed, once.
template <class Body>
gpuprof_status attempt_aloud(Body body) noexcept {
  const gpuprof_status status = attempt(body);
  if (status == GPUPROF_NOT_PERMITTED || status == GPUPROF_UNSUPPORTED || status == GPUPROF_FAILED) {
    attempt([] {
      static auto* mutex = new std::mutex;
      static auto* told = new std::set<std::string>;
      const std::lock_guard lock(*mutex);
      if (told->emplace(last_error_text.data()).second) tell_user(last_error_text.data());
    });
  }
  return status;
}

const char* last_error() { return last_error_text.data(); }

gpuprof_status open() {
  return attempt([] {
    cuda::driver_info();
    if (!ProbedCounters::instance().has_twins()) cuda::require_profiling_functions();
    cuda::initialise_and_count_devices();
  });
}

void close() {
  if (has_made_set) attempt_aloud([] { Manager::instance().shut_down(); });
}

const char* chip() {
  const char* name = "";
  attempt([&] { name = catalogue_of_device(0, cuda::Facility::ranges).chip().c_str(); });
  return name;
}

gpuprof_status list_events(uint32_t* count) {
  return attempt_aloud([&] { *count = registry().list(); });
}

gpuprof_status find_event(const char* name, uint32_t* id) {
  return attempt_aloud([&] { *id = registry().id_of(name); });
}

gpuprof_status describe_event(uint32_t id, gpuprof_event_info* info) {
  return attempt_aloud([&] {
    const EventRegistry::Entry& entry = registry().at(id);
    const Event& event = *entry.event;
    *info = {.name = entry.name.c_str(),
             .description = event.description.c_str(),
             .unit = event.unit.c_str(),
             .stats = entry.stats.c_str(),
             .is_double = static_cast<int>(event.as_double),
             .is_additive = static_cast<int>(event.is_additive),
             .is_instantaneous = static_cast<int>(event.source == Source::sensor && !event.is_additive)};
  });
}

int can_be_sampled(uint32_t id) {
  bool can = false;
  attempt([&] {
    const EventRegistry::Entry& entry = registry().at(id);
    can = entry.event->uses_hardware() && catalogue_of_device(entry.event->device, cuda::Facility::sampling)
                                              .has(parse_event_name(entry.name).metric);
  });
  return static_cast<int>(can);
}

gpuprof_status create_set(const uint32_t* ids, size_t count, gpuprof_event_set** set) {
  return attempt_aloud([&] {
    std::vector<Event> events;
    for (const uint32_t id : std::span(ids, count)) events.push_back(*registry().at(id).event);
    if (std::ranges::count(events, Source::probes, &Event::source) != std::ssize(events)) has_made_set = true;
    *set = new gpuprof_event_set(std::move(events), settings_from_environment().replay);
  });
}

void destroy_set(gpuprof_event_set* set) { delete set; }

gpuprof_status start(gpuprof_event_set* set) {
  return attempt_aloud([&] { set->start(); });
}

gpuprof_status read(gpuprof_event_set* set, long long* values) {
  return attempt_aloud([&] {
    std::vector<int64_t> counts(set->size());
    set->read(counts);
    std::ranges::copy(counts, values);
  });
}

gpuprof_status reset(gpuprof_event_set* set) {
  return attempt_aloud([&] { set->reset(); });
}

gpuprof_status stop(gpuprof_event_set* set) {
  return attempt_aloud([&] { set->stop(); });
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming): GPUPROF_COUNTERS_SYMBOL.
extern "C" const gpuprof_counters gpuprof_counters_1 = {
    last_error,     open,       close,       chip,  list_events, find_event, describe_event,
    can_be_sampled, create_set, destroy_set, start, read,        reset,      stop};

}  // namespace gpuprof::counters
