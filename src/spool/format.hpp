// A spool file is a FileHeader and then blocks, each a BlockHeader and its payload.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "common/hash.hpp"

namespace gpuprof::spool {

static_assert(std::endian::native == std::endian::little);

inline constexpr uint32_t kFormatVersion = 2;
inline constexpr uint32_t kMaxPayloadBytes = 16U << 20U;
inline constexpr const char* kFolderName = "spool";
inline constexpr const char* kProfilesName = "profiles";
inline constexpr const char* kMergeLockName = "merge.lock";
inline constexpr const char* kJobName = "job";
// Copies of the programs and libraries that were recorded.
inline constexpr const char* kModulesName = "modules";
// The first rank to end without MPI_Finalize makes this, and is the one to tell the user.
inline constexpr const char* kToldName = "told";
// Of what we make in GPUPROF_SPOOL_DIR.
inline constexpr std::string_view kSpoolDirPrefix = "gpuprof-spool-";
inline constexpr const char* kExtension = ".spool";

struct FileHeader {
  std::array<char, 12> magic = {'g', 'p', 'u', 'p', 'r', 'o', 'f', 's', 'p', 'o', 'o', 'l'};
  uint32_t version = kFormatVersion;
};
static_assert(sizeof(FileHeader) == 16);

// The `thread` of a block that holds packets and not records.
inline constexpr uint32_t kPacketsBlock = UINT32_MAX;

struct BlockHeader {
  uint32_t thread = 0;
  uint32_t payload_bytes = 0;
  uint64_t checksum = 0;
};
static_assert(sizeof(BlockHeader) == 16);

inline uint64_t checksum(uint32_t thread, std::span<const std::byte> payload) noexcept {
  return hash_of(payload, thread);
}

}  // namespace gpuprof::spool
