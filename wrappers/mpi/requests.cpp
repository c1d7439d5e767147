#include "mpi/requests.hpp"

#include <algorithm>
#include <array>
#include <unordered_map>
#include <utility>
#include <vector>

#include "mpi/bundles.hpp"

namespace gpuprof::mpi {
namespace {

// Cheaper than pthread_self().
const void* this_thread() { return &is_inside_call; }

struct Started {
  Started(const spool::MpiEvent& what, uint64_t when) : event(what), moment(when) {}

  spool::MpiEvent event;
  uint64_t moment;
  const void* thread = this_thread();

  bool is_send() const { return event.action == spool::MpiAction::start_send; }
};

struct Handle {
  Operation persistent;
  // Oldest first. Both MPIs give one and the same handle to all sends that complete at once.
  std::vector<Started> started;
  // Those before it have been taken.
  size_t first = 0;

  size_t choose(uint64_t moment) const {
    size_t newest = started.size() - 1;
    while (newest > first && started[newest].moment >= moment) --newest;
    return started[newest].is_send() && started[first].is_send() ? choose_send(newest) : newest;
  }

  // The handle cannot tell them apart, but a thread mostly waits for what it started itself.
  size_t choose_send(size_t newest) const {
    constexpr size_t kLongestSearch = 256;
    for (size_t place = first; place <= std::min(newest, first + kLongestSearch); ++place) {
      if (started[place].thread == this_thread() && started[place].is_send()) return place;
    }
    return first;
  }

  void remove(size_t place) {
    if (place > first) return void(started.erase(started.begin() + static_cast<ptrdiff_t>(place)));
    if (2 * ++first < started.size()) return;
    started.erase(started.begin(), started.begin() + static_cast<ptrdiff_t>(std::exchange(first, 0)));
  }
};

struct Requests {
  std::mutex mutex;
  // MPI uses its handles again, so entries stay, and a steady program allocates nothing.
  std::unordered_map<MPI_Request, Handle> handles;
  std::atomic<uint64_t> moment = 0;
  std::atomic<uint64_t> last_id = 0;
  // The map's division takes as long as the rest of a look-up.
  std::array<std::pair<MPI_Request, Handle*>, 256> recent{};

  Handle* find(MPI_Request request) {
    constexpr uint64_t kOddMultiplier = 0x9e3779b97f4a7c15;
    auto& [known, handle] = recent[std::hash<MPI_Request>()(request) * kOddMultiplier >> 56U];
    if (handle != nullptr && known == request) return handle;
    const auto found = handles.find(request);
    if (found == handles.end()) return nullptr;
    known = request;
    return handle = &found->second;
  }
  Handle& find_or_make(MPI_Request request) {
    Handle* const handle = find(request);
    return handle != nullptr ? *handle : handles[request];
  }
  uint64_t next_id() {
    if (calls_may_overlap.load(std::memory_order_relaxed)) return ++last_id;
    const uint64_t id = last_id.load(std::memory_order_relaxed) + 1;
    last_id.store(id, std::memory_order_relaxed);
    return id;
  }
  void add(Handle& handle, const spool::MpiEvent& event) {
    const uint64_t now = moment.load(std::memory_order_relaxed);
    handle.started.emplace_back(event, now);
    moment.store(now + 1, std::memory_order_relaxed);
  }
};

// Never destroyed, as exit handlers may call MPI.
Requests& table = *new Requests;

}  // namespace

void start(Operation& operation) noexcept {
  if (!operation) return;
  if (is_bundle(*operation)) return start_bundle(*operation);
  operation->request = table.next_id();
  rank::record(*operation);
}

void track(MPI_Request request, const Operation& started) noexcept {
  if (!started) return;
  const auto lock = lock_if_needed(table.mutex);
  guarded([&] { table.add(table.find_or_make(request), *started); });
}

void start_and_track(MPI_Request request, Operation operation) noexcept {
  start(operation);
  track(request, operation);
}

void remember(MPI_Request request, const Operation& operation) noexcept {
  const auto lock = lock_if_needed(table.mutex);
  guarded([&] { table.find_or_make(request).persistent = operation; });
  if (operation && is_bundle(*operation)) make_persistent(*operation, true);
}

void restart(int count, const MPI_Request* requests) noexcept {
  const auto lock = lock_if_needed(table.mutex);
  for (int i = 0; requests != nullptr && i < count; ++i) {
    Handle* const handle = table.find(requests[i]);
    if (handle == nullptr || !handle->persistent) continue;
    start(handle->persistent);
    guarded([&] { table.add(*handle, *handle->persistent); });
  }
}

void forget(MPI_Request request) noexcept {
  const auto lock = lock_if_needed(table.mutex);
  Handle* const handle = table.find(request);
  const Operation operation =
      handle != nullptr ? std::exchange(handle->persistent, std::nullopt) : std::nullopt;
  if (operation && is_bundle(*operation)) make_persistent(*operation, false);
}

bool are_inactive(int count, const MPI_Request* requests) noexcept {
  if (requests == nullptr) return count == 0;
  const auto lock = lock_if_needed(table.mutex);
  return std::all_of(requests, requests + std::max(count, 0), [](MPI_Request request) {
    if (request == MPI_REQUEST_NULL) return true;
    const Handle* const handle = table.find(request);
    return handle != nullptr && handle->persistent && handle->started.empty();
  });
}

uint64_t current_moment() noexcept { return table.moment.load(std::memory_order_relaxed); }

Operation find_operation(MPI_Request request, uint64_t moment) noexcept {
  const auto lock = lock_if_needed(table.mutex);
  Handle* handle = table.find(request);
  if (handle == nullptr || handle->started.empty()) return {};
  return handle->started[handle->choose(moment)].event;
}

Operation take_operation(MPI_Request request, uint64_t moment) noexcept {
  const auto lock = lock_if_needed(table.mutex);
  Handle* handle = table.find(request);
  Operation taken;
  if (handle != nullptr && !handle->started.empty()) {
    const size_t chosen = handle->choose(moment);
    taken = handle->started[chosen].event;
    // If another thread took ours, this one may have started since our call last read the clock.
    if (handle->started[chosen].moment >= moment) rank::read_end_of_call_again();
    handle->remove(chosen);
  }
  return taken;
}

}  // namespace gpuprof::mpi
