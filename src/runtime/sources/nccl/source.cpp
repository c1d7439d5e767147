// Takes the place of NCCL's one profiler. The user's own gets the events that it has asked for, and NCCL gets
// its handles, as we need none.

#include "runtime/core/source.hpp"

#include <dlfcn.h>

#include <cstring>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "runtime/core/guest.hpp"
#include "runtime/core/session.hpp"
#include "runtime/hooks/hooks.hpp"
#include "runtime/sources/nccl/operations.hpp"
#include "runtime/sources/plug_ins/plug_ins.hpp"

namespace gpuprof::runtime {
namespace nccl {
namespace {

constexpr std::string_view kSymbolPrefix = "ncclProfiler_v";
constexpr int kFirstVersion = 4;
constexpr int kLastVersion = 6;
constexpr int kOwnEvents = kCollective | kPointToPoint;
constexpr const char* kFailure = "an operation of NCCL was not recorded";

struct Context {
  std::optional<Communicator> communicator{};
  void* users = nullptr;
};

struct State {
  Profiler own{};
  const Profiler* users = nullptr;
  int version = 0;
  // NCCL's, and the one that the user's profiler may change at any time.
  int* mask = nullptr;
  int users_mask = 0;
  std::mutex mutex;
  std::set<void*> contexts;
};

State& state() {
  static State& only = *new State;
  return only;
}

int users_mask() { return __atomic_load_n(&state().users_mask, __ATOMIC_RELAXED); }

void update_mask() {
  if (const int mask = kOwnEvents | users_mask(); __atomic_load_n(state().mask, __ATOMIC_RELAXED) != mask)
    __atomic_store_n(state().mask, mask, __ATOMIC_RELAXED);
}

// NCCL also reports the parents of what is asked for. Ours make it report these.
bool is_wanted_by_user(int type) {
  constexpr int kInside = kProxyOperation | kProxyStep | kKernelChannel | kNetPlugIn;
  const int children = type == kCollective || type == kPointToPoint ? kInside
                       : type == kCollectiveCall                    ? kInside | kCollective
                       : type == kPointToPointCall                  ? kInside | kPointToPoint
                       : type == kGroup                             ? kInside | kOwnEvents
                                                                    : ~0;
  return state().users != nullptr && (users_mask() & (type | children)) != 0;
}

int init(void** handle, uint64_t id, int* mask, const char* name, int hosts, int ranks, int rank,
         void* logger) {
  State& all = state();
  Context* context = nullptr;
  as_guest(kFailure, [&] {
    context = new Context;
    if (is_recording()) context->communicator.emplace(id, name, ranks, rank);
    const std::lock_guard lock(all.mutex);
    all.contexts.insert(context);
  });
  *handle = context;
  if (context == nullptr) return 1;
  all.mask = mask;
  const int error =
      all.users == nullptr ? 0
      : all.version == 4
          ? all.users->init_v4(&context->users, &all.users_mask, name, id, hosts, ranks, rank, logger)
          : all.users->init(&context->users, id, &all.users_mask, name, hosts, ranks, rank, logger);
  // Version 4 goes on without a profiler that has failed.
  if (error != 0 && all.version == 4) all.users = nullptr;
  update_mask();
  return 0;
}

int init_v4(void** handle, int* mask, const char* name, uint64_t id, int hosts, int ranks, int rank,
            void* logger) {
  return init(handle, id, mask, name, hosts, ranks, rank, logger);
}

// A proxy's event may have the context of another process.
void* users_context(void* handle) {
  const std::lock_guard lock(state().mutex);
  return state().contexts.contains(handle) ? static_cast<Context*>(handle)->users : handle;
}

int start_event(void* handle, void** event_handle, Event* event) {
  const int type = static_cast<int>(state().version == 4 ? event->type & UINT8_MAX : event->type);
  if ((type & kOwnEvents) != 0 && handle != nullptr) {
    update_mask();
    if (std::optional<Communicator>& communicator = static_cast<Context*>(handle)->communicator)
      as_guest(kFailure, [&] {
        type == kCollective ? communicator->record(event->collective)
                            : communicator->record(event->point_to_point);
      });
  }
  *event_handle = nullptr;
  return is_wanted_by_user(type) ? state().users->start_event(users_context(handle), event_handle, event) : 0;
}

int stop_event(void* handle) {
  return state().users != nullptr && handle != nullptr ? state().users->stop_event(handle) : 0;
}

int record_state(void* handle, int step, void* arguments) {
  return state().users != nullptr && handle != nullptr ? state().users->record_state(handle, step, arguments)
                                                       : 0;
}

int finalize(void* handle) {
  State& all = state();
  const std::unique_ptr<Context> context(static_cast<Context*>(handle));
  const int error =
      all.users != nullptr && context->users != nullptr ? all.users->finalize(context->users) : 0;
  const std::lock_guard lock(all.mutex);
  all.contexts.erase(handle);
  return error;
}

bool has_profiler(void* library) {
  for (int version = 1; library != nullptr && version <= 2 * kLastVersion; ++version) {
    if (dlsym(library, (std::string(kSymbolPrefix) + std::to_string(version)).c_str()) != nullptr)
      return true;
  }
  return false;
}

// With no profiler of its own, NCCL takes that of its plug-in for the network. Null if there is none.
void* network_with_profiler() {
  std::vector<std::string> paths;
  dl_iterate_phdr(
      [](dl_phdr_info* module, size_t /*size*/, void* data) {
        if (name_of_library(module->dlpi_name).starts_with("libnccl-net"))
          static_cast<decltype(paths)*>(data)->emplace_back(module->dlpi_name);
        return 0;
      },
      &paths);
  for (const std::string& path : paths) {
    if (void* const library = dlopen(path.c_str(), RTLD_LAZY | RTLD_NOLOAD); has_profiler(library))
      return library;
  }
  return nullptr;
}

// NCCL asks for each version that it knows, the latest first.
void* choose(void* library, const char* name) {
  if (!has_profiler(library)) library = network_with_profiler();
  auto* const users = static_cast<Profiler*>(library != nullptr ? dlsym(library, name) : nullptr);
  const auto version = static_cast<int>(std::strtol(name + kSymbolPrefix.size(), nullptr, 10));
  if (library != nullptr && users == nullptr) return nullptr;
  if (version < kFirstVersion || version > kLastVersion) {
    if (users != nullptr || version == 1)
      current_session()->spool().add(spool::Note{
          users != nullptr
              ? "NCCL's operations are not recorded: its profiler is one that gpuprof cannot run beside"
              : "NCCL's operations are not recorded: that needs its release 2.27"});
    return users;
  }
  State& all = state();
  all.users = users;
  all.version = version;
  all.own = {users != nullptr ? users->name : "gpuprof", {}, start_event, stop_event, record_state, finalize};
  version == 4 ? void(all.own.init_v4 = init_v4) : void(all.own.init = init);
  return &all.own;
}

void* look_up(void* library, const char* name) {
  void* profiler = nullptr;
  as_guest(kFailure, [&] { profiler = choose(library, name); });
  // The program must not find an error of ours there.
  dlerror();
  return profiler;
}

const char* read_variable(const dl_phdr_info& module, const char* value) {
  if (!holds_text(module, kSymbolPrefix) || !watch_symbols(module, kSymbolPrefix.data(), look_up))
    return value;
  if (value != nullptr && *value != '\0') return value;
  // The one that it tries by default.
  const bool has_default = dlopen("libnccl-profiler.so", RTLD_NOW) != nullptr;
  dlerror();
  return has_default ? value : kNoTool;
}

class NcclSource final : public Source {
 public:
  void start() override { watch_variable("NCCL_PROFILER_PLUGIN", read_variable); }
  void* replacement_for(const Import& import) noexcept override { return replacement_for_getenv(import); }
};

}  // namespace
}  // namespace nccl

std::unique_ptr<Source> make_nccl_source(channel::Sender& /*spool*/) {
  return std::make_unique<nccl::NcclSource>();
}

}  // namespace gpuprof::runtime
