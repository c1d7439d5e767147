#include "cuda/nvtx.hpp"

#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>

#include <atomic>
#include <cerrno>
#include <mutex>
#include <set>
#include <string>

#include "common/floating_point.hpp"
#include "common/message.hpp"

namespace gpuprof::cuda {
namespace {

std::atomic<NvtxListener* (*)()> find_listener = nullptr;
std::atomic<uint32_t (*)(void*)> identify_stream = nullptr;

std::string_view text_of(const char* text) { return text != nullptr ? text : ""; }

// In UTF-8, whatever the program's locale is.
std::string text_of(const wchar_t* text) {
  std::string bytes;
  for (; text != nullptr && *text != 0; ++text) {
    const auto code = static_cast<uint32_t>(*text) & 0x1fffffU;
    const unsigned trailing = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
    bytes += static_cast<char>(trailing == 0 ? code : (0xff80U >> trailing) | code >> (6 * trailing));
    for (unsigned left = trailing; left > 0; --left)
      bytes += static_cast<char>(0x80U | (code >> (6 * left - 6) & 0x3fU));
  }
  return bytes;
}

// The handle of a domain or of a registered string is the address of its text.
const std::string* keep(std::string_view text) {
  static auto* mutex = new std::mutex;
  static auto* texts = new std::set<std::string, std::less<>>;
  const std::lock_guard lock(*mutex);
  return &*texts->emplace(text).first;
}

std::string_view text_of_handle(const void* handle) {
  return handle != nullptr ? std::string_view(*static_cast<const std::string*>(handle)) : "";
}

std::string text_of(const nvtxEventAttributes_t* attributes) {
  if (attributes == nullptr) return "";
  switch (attributes->messageType) {
    case NVTX_MESSAGE_TYPE_ASCII:
      return std::string(text_of(attributes->message.ascii));
    case NVTX_MESSAGE_TYPE_UNICODE:
      return text_of(attributes->message.unicode);
    case NVTX_MESSAGE_TYPE_REGISTERED:
      return std::string(text_of_handle(attributes->message.registered));
    default:
      return "";
  }
}

template <class Body>
auto tell(Body body) noexcept {
  using Result = decltype(body(std::declval<NvtxListener&>()));
  const struct KeepErrno {
    int saved = errno;
    ~KeepErrno() { errno = saved; }
  } keep_errno;
  const FloatingPointHeld held;
  try {
    if (NvtxListener* listener = find_listener.load()()) return body(*listener);
  } catch (const std::exception& error) {
    tell_user(std::string("an NVTX call was not recorded: ") + error.what());
  }
  return Result();
}

// A Message is narrow text, wide text, or attributes.
template <class Message>
int push_in(const void* domain, Message message) {
  return tell(
      [&](NvtxListener& listener) { return listener.push(text_of_handle(domain), text_of(message)); });
}
int pop_in(const void* domain) {
  return tell([&](NvtxListener& listener) { return listener.pop(text_of_handle(domain)); });
}
template <class Message>
void mark_in(const void* domain, Message message) {
  tell([&](NvtxListener& listener) { listener.mark(text_of_handle(domain), text_of(message)); });
}
template <class Message>
uint64_t start_in(const void* domain, Message message) {
  return tell(
      [&](NvtxListener& listener) { return listener.start(text_of_handle(domain), text_of(message)); });
}
void end_in(const void* /*domain*/, uint64_t range) {
  tell([&](NvtxListener& listener) { listener.end(range); });
}

template <class Text>
const void* create_domain(Text name) {
  return keep(text_of(name));
}
template <class Text>
const void* register_string(const void* /*domain*/, Text text) {
  return keep(text_of(text));
}
template <class Text>
void name_thread(uint32_t tid, Text name) {
  tell([&](NvtxListener& listener) { listener.name_thread(tid, text_of(name)); });
}
template <class Text>
void name_stream(void* stream, Text name) {
  tell([&](NvtxListener& listener) { listener.name_stream(identify_stream.load()(stream), text_of(name)); });
}

class Table {
 public:
  Table(const NvtxExportTableCallbacks& tables, NvtxCallbackModule module) {
    if (tables.GetModuleFunctionTable(module, &slots_, &last_) == 0) slots_ = nullptr;
  }

  template <class Function>
  void set(unsigned id, Function* function) const {
    if (slots_ != nullptr && id <= last_ && slots_[id] != nullptr)
      *slots_[id] = reinterpret_cast<NvtxFunctionPointer>(function);
  }

 private:
  NvtxFunctionTable slots_ = nullptr;
  unsigned last_ = 0;
};

template <class Message>
void set_default_domain(const Table& core, unsigned mark, unsigned start, unsigned push) {
  core.set(
      mark, +[](Message message) { mark_in(nullptr, message); });
  core.set(
      start, +[](Message message) { return start_in(nullptr, message); });
  core.set(
      push, +[](Message message) { return push_in(nullptr, message); });
}

}  // namespace

bool attach_to_nvtx(void* export_tables, NvtxListener* (*listener)(),
                    uint32_t (*id_of_stream)(void* stream)) {
  identify_stream = id_of_stream;
  using Narrow = const char*;
  using Wide = const wchar_t*;
  using Attributes = const nvtxEventAttributes_t*;
  const auto* tables = static_cast<const NvtxExportTableCallbacks*>(
      reinterpret_cast<NvtxGetExportTableFunc_t>(export_tables)(NVTX_ETID_CALLBACKS));
  if (tables == nullptr) return false;
  find_listener = listener;

  const Table core(*tables, NVTX_CB_MODULE_CORE);
  set_default_domain<Narrow>(core, NVTX_CBID_CORE_MarkA, NVTX_CBID_CORE_RangeStartA,
                             NVTX_CBID_CORE_RangePushA);
  set_default_domain<Wide>(core, NVTX_CBID_CORE_MarkW, NVTX_CBID_CORE_RangeStartW, NVTX_CBID_CORE_RangePushW);
  set_default_domain<Attributes>(core, NVTX_CBID_CORE_MarkEx, NVTX_CBID_CORE_RangeStartEx,
                                 NVTX_CBID_CORE_RangePushEx);
  core.set(
      NVTX_CBID_CORE_RangeEnd, +[](uint64_t range) { end_in(nullptr, range); });
  core.set(
      NVTX_CBID_CORE_RangePop, +[] { return pop_in(nullptr); });
  core.set(NVTX_CBID_CORE_NameOsThreadA, name_thread<Narrow>);
  core.set(NVTX_CBID_CORE_NameOsThreadW, name_thread<Wide>);

  const Table domains(*tables, NVTX_CB_MODULE_CORE2);
  domains.set(NVTX_CBID_CORE2_DomainMarkEx, mark_in<Attributes>);
  domains.set(NVTX_CBID_CORE2_DomainRangeStartEx, start_in<Attributes>);
  domains.set(NVTX_CBID_CORE2_DomainRangeEnd, end_in);
  domains.set(NVTX_CBID_CORE2_DomainRangePushEx, push_in<Attributes>);
  domains.set(NVTX_CBID_CORE2_DomainRangePop, pop_in);
  domains.set(NVTX_CBID_CORE2_DomainRegisterStringA, register_string<Narrow>);
  domains.set(NVTX_CBID_CORE2_DomainRegisterStringW, register_string<Wide>);
  domains.set(NVTX_CBID_CORE2_DomainCreateA, create_domain<Narrow>);
  domains.set(NVTX_CBID_CORE2_DomainCreateW, create_domain<Wide>);

  const Table driver(*tables, NVTX_CB_MODULE_CUDA);
  driver.set(NVTX_CBID_CUDA_NameCuStreamA, name_stream<Narrow>);
  driver.set(NVTX_CBID_CUDA_NameCuStreamW, name_stream<Wide>);
  const Table runtime(*tables, NVTX_CB_MODULE_CUDART);
  runtime.set(NVTX_CBID_CUDART_NameCudaStreamA, name_stream<Narrow>);
  runtime.set(NVTX_CBID_CUDART_NameCudaStreamW, name_stream<Wide>);
  return true;
}

// A range that a plain call began may end with a payload, as NCCL's do. The payloads are not read.
void attach_to_nvtx_extension(const void* module) {
  // Not every toolkit has the header for these.
  struct Segment {
    size_t id;
    size_t size;
    intptr_t* slots;
  };
  struct Module {
    uint16_t version, size, id, compatibility;
    size_t segment_count;
    const Segment* segments;
  };
  constexpr uint16_t kPayloads = 2;
  enum Slot : size_t { kPush = 3, kPop, kStart, kEnd };
  static constexpr const char* kName = "range with a payload";

  const auto& known = *static_cast<const Module*>(module);
  if (find_listener == nullptr || known.id != kPayloads || known.segment_count == 0 ||
      known.segments->size <= kEnd)
    return;
  const auto set = [&](Slot slot, auto* function) {
    known.segments->slots[slot] = reinterpret_cast<intptr_t>(function);
  };
  set(
      kPush, +[](const void* domain) { return push_in(domain, kName); });
  set(kPop, pop_in);
  set(
      kStart, +[](const void* domain) { return start_in(domain, kName); });
  set(kEnd, end_in);
}

}  // namespace gpuprof::cuda
