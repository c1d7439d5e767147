// Packs a thread's records as differences, which makes a 24-byte record about 3 bytes.
#pragma once

#include <span>
#include <vector>

#include "spool/records.hpp"
#include "spool/varint.hpp"

namespace gpuprof::spool {

inline constexpr size_t kMaxEncodedRecordBytes = 3 + 3 * kMaxVarintBytes;

// `out` must have kMaxEncodedRecordBytes for each record. Returns the bytes used.
size_t encode_records(std::span<const Record> records, std::byte* out) noexcept;

// Replaces the contents of `records`. Throws Damaged.
void decode_records(std::span<const std::byte> payload, std::vector<Record>& records);

}  // namespace gpuprof::spool
