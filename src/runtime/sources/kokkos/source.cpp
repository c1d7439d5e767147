// Records the labels that a program gives to Kokkos's kernels, regions, copies and fences.

#include "runtime/core/source.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <map>
#include <mutex>
#include <string>

#include "common/file.hpp"
#include "common/text.hpp"
#include "runtime/core/guest.hpp"
#include "runtime/core/per_thread.hpp"
#include "runtime/core/picked_labels.hpp"
#include "runtime/core/session.hpp"
#include "runtime/hooks/hooks.hpp"
#include "runtime/sources/plug_ins/plug_ins.hpp"
#include "runtime/sources/stacks/call_path.hpp"

namespace gpuprof::runtime {
namespace kokkos {
namespace {

using spool::LabelKind;

struct MemorySpace {
  std::array<char, 64> name;
};

// The user's tool's function of the same name, or null.
template <auto kOwn>
constinit decltype(kOwn) users = nullptr;

template <auto kOwn>
void pass_on(auto... arguments) {
  if (users<kOwn> != nullptr) users<kOwn>(arguments...);
}

void annotate(auto body) {
  if (is_recording())
    as_guest("an event of Kokkos was not recorded", [&] { body(current_session()->annotations()); });
}

void begin_label(LabelKind kind, const char* label) {
  if (kind != LabelKind::kokkos_region && hooks_are_on()) record_call_path(ticks());
  annotate([&](Annotations& annotations) { annotations.push(kind, label != nullptr ? label : ""); });
}

void end_label(LabelKind kind) {
  annotate([&](Annotations& annotations) { annotations.pop(kind); });
}

// Loops, reductions and scans differ only in the tool's function.
enum Pattern { kFor, kReduce, kScan };

template <Pattern kPattern>
void begin_kernel(const char* label, uint32_t device, uint64_t* id) {
  pass_on<&begin_kernel<kPattern>>(label, device, id);
  begin_label(LabelKind::kokkos_kernel, label);
  annotate([&](Annotations& /*unused*/) {
    const std::string& selection = current_session()->settings().kernels;
    if (selection.empty() || label == nullptr || !hooks_are_on()) return;
    static PickedLabels& labels = *new PickedLabels(selection);
    labels.begin(label);
  });
}

template <Pattern kPattern>
void end_kernel(uint64_t id) {
  PickedLabels::end();
  end_label(LabelKind::kokkos_kernel);
  pass_on<&end_kernel<kPattern>>(id);
}

void push_region(const char* label) {
  pass_on<push_region>(label);
  begin_label(LabelKind::kokkos_region, label);
}

void pop_region() {
  end_label(LabelKind::kokkos_region);
  pass_on<pop_region>();
}

void begin_fence(const char* label, uint32_t device, uint64_t* id) {
  pass_on<begin_fence>(label, device, id);
  begin_label(LabelKind::kokkos_call, label);
}

void end_fence(uint64_t id) {
  end_label(LabelKind::kokkos_call);
  pass_on<end_fence>(id);
}

// The bytes of each copy that is open, or 0 if it is not recorded.
struct OpenCopies : std::vector<uint64_t> {};

void begin_copy(MemorySpace to_space, const char* to_label, const void* to, MemorySpace from_space,
                const char* from_label, const void* from, uint64_t bytes) {
  pass_on<begin_copy>(to_space, to_label, to, from_space, from_label, from, bytes);
  std::array<char, Labels::kMaxNameBytes> label;
  std::snprintf(label.data(), label.size(), "Kokkos::deep_copy %s to %s", from_label, to_label);
  annotate([&](Annotations& /*unused*/) { per_thread<OpenCopies>().push_back(hooks_are_on() ? bytes : 0); });
  begin_label(LabelKind::kokkos_call, label.data());
}

void end_copy() {
  if (OpenCopies* const copies = PerThread<OpenCopies>::find(); copies != nullptr && !copies->empty()) {
    if (copies->back() > 0)
      append_even_if_paused(spool::RecordKind::attribute, events::kBytesMoved.id, copies->back());
    copies->pop_back();
  }
  end_label(LabelKind::kokkos_call);
  pass_on<end_copy>();
}

void mark(const char* label) {
  pass_on<mark>(label);
  annotate([&](Annotations& annotations) { annotations.mark("Kokkos", label); });
}

// Sections need not nest.
struct Sections {
  struct Section {
    std::string name;
    uint64_t range = 0;
  };

  static void use(auto body) {
    static Sections& all = *new Sections;
    annotate([&](Annotations& annotations) {
      const std::lock_guard lock(all.mutex);
      body(annotations, all.by_id);
    });
  }

  std::mutex mutex;
  std::map<uint32_t, Section> by_id;
};

void create_section(const char* label, uint32_t* id) {
  static std::atomic<uint32_t> next = 0;
  *id = next++;
  pass_on<create_section>(label, id);
  Sections::use([&](Annotations& /*unused*/, auto& sections) { sections[*id] = {label}; });
}

void start_section(uint32_t id) {
  pass_on<start_section>(id);
  Sections::use([&](Annotations& annotations, auto& sections) {
    if (Sections::Section& section = sections[id]; section.range == 0)
      section.range = annotations.start("Kokkos", section.name);
  });
}

void stop_section(uint32_t id) {
  Sections::use([&](Annotations& annotations, auto& sections) {
    annotations.end(std::exchange(sections[id].range, 0));
  });
  pass_on<stop_section>(id);
}

void destroy_section(uint32_t id) {
  Sections::use([&](Annotations& annotations, auto& sections) {
    annotations.end(sections[id].range);
    sections.erase(id);
  });
  pass_on<destroy_section>(id);
}

// Unless it is told not to, Kokkos fences before each callback for a kernel. The settings begin with that
// flag.
void request_settings(uint32_t count, bool* fences) {
  pass_on<request_settings>(count, fences);
  if (users<&begin_kernel<kFor>> == nullptr && users<&begin_kernel<kReduce>> == nullptr &&
      users<&begin_kernel<kScan>> == nullptr)
    *fences = false;
}

struct Callback {
  std::string_view name;
  void* (*take_place_of)(void* function);
};

template <auto kOwn>
void* take_place_of(void* function) {
  users<kOwn> = reinterpret_cast<decltype(kOwn)>(function);
  return reinterpret_cast<void*>(kOwn);
}

constexpr Callback kCallbacks[] = {
    {"kokkosp_begin_parallel_for", take_place_of<&begin_kernel<kFor>>},
    {"kokkosp_begin_parallel_reduce", take_place_of<&begin_kernel<kReduce>>},
    {"kokkosp_begin_parallel_scan", take_place_of<&begin_kernel<kScan>>},
    {"kokkosp_end_parallel_for", take_place_of<&end_kernel<kFor>>},
    {"kokkosp_end_parallel_reduce", take_place_of<&end_kernel<kReduce>>},
    {"kokkosp_end_parallel_scan", take_place_of<&end_kernel<kScan>>},
    {"kokkosp_push_profile_region", take_place_of<push_region>},
    {"kokkosp_pop_profile_region", take_place_of<pop_region>},
    {"kokkosp_begin_fence", take_place_of<begin_fence>},
    {"kokkosp_end_fence", take_place_of<end_fence>},
    {"kokkosp_begin_deep_copy", take_place_of<begin_copy>},
    {"kokkosp_end_deep_copy", take_place_of<end_copy>},
    {"kokkosp_profile_event", take_place_of<mark>},
    {"kokkosp_create_profile_section", take_place_of<create_section>},
    {"kokkosp_start_profile_section", take_place_of<start_section>},
    {"kokkosp_stop_profile_section", take_place_of<stop_section>},
    {"kokkosp_destroy_profile_section", take_place_of<destroy_section>},
    {"kokkosp_request_tool_settings", take_place_of<request_settings>},
};

void* look_up(void* library, const char* name) {
  void* const function = dlsym(library, name);
  // The program must not find an error of ours there.
  dlerror();
  const auto* const own = std::ranges::find(kCallbacks, name, &Callback::name);
  return own != std::end(kCallbacks) ? own->take_place_of(function) : function;
}

// Loading any tool would overwrite them. Only a shared Kokkos can be asked.
bool has_programs_callbacks(const dl_phdr_info& module) {
  using Callbacks = std::array<void*, 512>;
  void* const library =
      dlopen(module.dlpi_name[0] != '\0' ? module.dlpi_name : nullptr, RTLD_LAZY | RTLD_NOLOAD);
  const auto get = reinterpret_cast<Callbacks (*)()>(
      library != nullptr ? dlsym(library, "_ZN6Kokkos5Tools12Experimental13get_callbacksEv") : nullptr);
  dlerror();
  constexpr size_t kProfilingCallbacks = 24;
  if (get == nullptr) return false;
  const Callbacks callbacks = get();
  return std::any_of(callbacks.begin(), callbacks.begin() + kProfilingCallbacks,
                     [](void* each) { return each != nullptr; });
}

const char* leave_out(const char* why, const char* value) {
  current_session()->spool().add(spool::Note{std::string("Kokkos's labels are not recorded: ") + why});
  return value;
}

const char* offer_tool(const dl_phdr_info& module, const char* value) {
  if (!holds_text(module, "--kokkos-")) return value;
  current_session()->take_part();
  if (!holds_text(module, "Unable to load KokkosP")) return leave_out("it was built without LIBDL", value);
  if (!holds_text(module, "--kokkos-tools-lib"))
    return leave_out("before 3.4 it would fence each kernel", value);
  const bool has_tool = (value != nullptr && *value != '\0') ||
                        contains(contents_or_empty("/proc/self/cmdline"), "--kokkos-tools-lib");
  if (!has_tool && has_programs_callbacks(module))
    return leave_out("the program has set callbacks itself", value);
  if (!watch_symbols(module, "kokkosp_", look_up)) return leave_out("its imports cannot be changed", value);
  return has_tool ? value : kNoTool;
}

// Since 3.7 Kokkos reads this first, and complains if it is set or if the two differ.
constexpr const char* kOldVariable = "KOKKOS_PROFILE_LIBRARY";
constexpr const char* kVariable = "KOKKOS_TOOLS_LIBS";

const char* read_old_variable(const dl_phdr_info& module, const char* value) {
  return value == nullptr && holds_text(module, kVariable) ? value : offer_tool(module, value);
}

const char* read_variable(const dl_phdr_info& module, const char* value) {
  return std::getenv(kOldVariable) != nullptr ? value : offer_tool(module, value);
}

class KokkosSource final : public Source {
 public:
  void start() override {
    watch_variable(kOldVariable, read_old_variable);
    watch_variable(kVariable, read_variable);
  }
  void* replacement_for(const Import& import) noexcept override { return replacement_for_getenv(import); }
};

}  // namespace
}  // namespace kokkos

std::unique_ptr<Source> make_kokkos_source(channel::Sender& /*spool*/) {
  return std::make_unique<kokkos::KokkosSource>();
}

}  // namespace gpuprof::runtime
