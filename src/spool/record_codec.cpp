#include "spool/record_codec.hpp"

#include <array>
#include <utility>

namespace gpuprof::spool {
namespace {

// A record's first byte has its kind if that is small, and flags for the fields that follow. Version 1 had
// only the small kinds.
constexpr unsigned kSmallKinds = 0x10;
constexpr unsigned kLargeKind = 0x40;
// Subjects and details are differences from the last of a kind that is the same modulo this.
constexpr unsigned kHistories = 32;
constexpr unsigned kNewSubject = 0x10;
constexpr unsigned kNewDetail = 0x20;

struct Previous {
  uint64_t subject = 0;
  uint64_t detail = 0;
};

}  // namespace

size_t encode_records(std::span<const Record> records, std::byte* out) noexcept {
  std::array<Previous, kHistories> previous{};
  uint64_t time = 0;
  std::byte* next = out;
  for (const Record& record : records) {
    // All is read first, as the compiler must take any byte that is written for part of the record.
    const uint64_t step = record.time - time;
    time += step;
    const uint64_t subject = record.subject();
    const uint64_t detail = record.detail;
    unsigned head = static_cast<unsigned>(record.kind());
    Previous& last = previous[head % kHistories];
    std::byte* const head_byte = next++;
    if (head >= kSmallKinds) [[unlikely]]
      next = put_varint(next, std::exchange(head, kLargeKind));
    next = put_varint(next, zigzag(step));
    if (subject != last.subject) {
      head |= kNewSubject;
      next = put_varint(next, zigzag(subject - std::exchange(last.subject, subject)));
    }
    if (detail != last.detail) {
      head |= kNewDetail;
      next = put_varint(next, zigzag(detail - std::exchange(last.detail, detail)));
    }
    *head_byte = static_cast<std::byte>(head);
  }
  return next - out;
}

void decode_records(std::span<const std::byte> payload, std::vector<Record>& records) {
  std::array<Previous, kHistories> previous{};
  uint64_t time = 0;
  records.clear();
  while (!payload.empty()) {
    const auto head = static_cast<unsigned>(payload.front());
    payload = payload.subspan(1);
    const uint64_t kind = (head & kLargeKind) != 0 ? take_varint(payload) : head % kSmallKinds;
    Previous& last = previous[kind % kHistories];
    time += unzigzag(take_varint(payload));
    if ((head & kNewSubject) != 0) last.subject += unzigzag(take_varint(payload));
    if ((head & kNewDetail) != 0) last.detail += unzigzag(take_varint(payload));
    if (kind <= UINT8_MAX)
      records.push_back({time, Record::pack(static_cast<RecordKind>(kind), last.subject), last.detail});
  }
}

}  // namespace gpuprof::spool
