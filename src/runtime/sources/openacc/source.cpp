// OpenACC as GCC compiles it. Its runtime's interface for tools gives no lines and no waits, so its functions
// are wrapped, and that interface is left to the user's tools.

#include "runtime/core/source.hpp"

#include "runtime/sources/constructs/offloading.hpp"

namespace gpuprof::runtime {
namespace openacc {
namespace {

constexpr Construct named(const char* name) {
  return {name, events::RegionRole::function, events::Paradigm::openacc};
}

// `parallel`, `kernels` and `serial` make the same call, and so did both ends of data before GCC 12.
constexpr Construct kCompute = named("compute"), kData = named("data"), kEndData = named("end data"),
                    kEnterData = named("enter data"), kExitData = named("exit data"),
                    kEnterOrExitData = named("enter or exit data"), kUpdate = named("update"),
                    kWait = named("wait"), kDeclare = named("declare"), kInit = named("init");

constexpr size_t kList = EntryPoint::kMaxWords;
constexpr EntryPoint kEntryPoints[] = {
    {"GOACC_parallel_keyed", kList, record_body<kCompute>, true},
    {"GOACC_data_start", 5, record_call<kData>, true},
    {"GOACC_data_end", 0, record_call<kEndData>, true},
    {"GOACC_enter_data", kList, record_call<kEnterData>, true},
    {"GOACC_exit_data", kList, record_call<kExitData>, true},
    {"GOACC_enter_exit_data", kList, record_call<kEnterOrExitData>, true},
    {"GOACC_update", kList, record_call<kUpdate>, true},
    {"GOACC_declare", 5, record_call<kDeclare>, true},
    {"GOACC_wait", kList, record_call<kWait>, true},
    // The routines that do the same.
    {"acc_init", 1, record_call<kInit>, true},
    {"acc_init_h_", 1, record_call<kInit>, true},
    {"acc_wait", 1, record_call<kWait>, true},
    {"acc_wait_h_", 1, record_call<kWait>, true},
    {"acc_wait_all", 0, record_call<kWait>, true},
    {"acc_wait_all_h_", 0, record_call<kWait>, true},
    {"acc_copyin", 2, record_call<kEnterData>, true},
    {"acc_copyin_async", 3, record_call<kEnterData>, true},
    {"acc_create", 2, record_call<kEnterData>, true},
    {"acc_copyout", 2, record_call<kExitData>, true},
    {"acc_copyout_async", 3, record_call<kExitData>, true},
    {"acc_delete", 2, record_call<kExitData>, true},
    {"acc_update_device", 2, record_call<kUpdate>, true},
    {"acc_update_device_async", 3, record_call<kUpdate>, true},
    {"acc_update_self", 2, record_call<kUpdate>, true},
    {"acc_update_self_async", 3, record_call<kUpdate>, true},
};

class OpenAccSource final : public Source {
 public:
  void* replacement_for(const Import& import) noexcept override {
    if (!import.name.starts_with("GOACC_") && !import.name.starts_with("acc_")) return nullptr;
    return Interposer::replacement_for<kEntryPoints>(import, "libgomp");
  }
};

}  // namespace
}  // namespace openacc

std::unique_ptr<Source> make_openacc_source(channel::Sender& /*spool*/) {
  return std::make_unique<openacc::OpenAccSource>();
}

}  // namespace gpuprof::runtime
