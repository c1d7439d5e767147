#include "cuda/cubins.hpp"

#include <cupti_pcsampling.h>

#include <filesystem>
#include <map>
#include <mutex>

#include "cuda/elf_image.hpp"
#include "cuda/vendor.hpp"

namespace gpuprof::cuda {
namespace {

// A library's cubins are large, and have no lines to give.
constexpr size_t kMaxBytesWithoutLines = 4U << 20U;
constexpr size_t kMaxBytesInAll = 512U << 20U;

// From Volta on an instruction has 16 bytes. Its low 9 bits are the operation, and the next 3 its operands'
// form.
constexpr uint16_t kOperationBits = 0x1ff;
constexpr uint16_t kBarrier = 0x11d;

struct CubinApi {
  Library library;
  GPUPROF_FUNCTION(cuptiGetCubinCrc);
  GPUPROF_FUNCTION(cuptiGetSassToSourceCorrelation);
};

struct Cubins {
  CubinApi api{cupti().library};
  std::mutex mutex{};
  std::map<uint32_t, std::string> images{};
  size_t bytes = 0;
};

Cubins& cubins() {
  static auto* shared = new Cubins;
  return *shared;
}

}  // namespace

uint32_t keep_cubin(std::span<const char> cubin) {
  Cubins& shared = cubins();
  CUpti_GetCubinCrcParams request{CUpti_GetCubinCrcParamsSize, cubin.size(), cubin.data(), 0};
  GPUPROF_CALL(shared.api, cuptiGetCubinCrc, &request);
  const auto id = static_cast<uint32_t>(request.cubinCrc);
  const std::string_view image(cubin.data(), cubin.size());
  if (image.size() > kMaxBytesWithoutLines && section_of(image, ".debug_line").empty()) return id;
  const std::lock_guard lock(shared.mutex);
  if (shared.bytes + image.size() <= kMaxBytesInAll && shared.images.try_emplace(id, image).second)
    shared.bytes += image.size();
  return id;
}

Instruction describe_instruction(const InstructionAddress& address) {
  Cubins& shared = cubins();
  const std::lock_guard lock(shared.mutex);
  const auto found = shared.images.find(address.cubin);
  if (found == shared.images.end()) return {};
  const std::string& image = found->second;
  Instruction instruction;
  const auto code = read_at<uint16_t>(section_of(image, ".text." + address.function), address.offset);
  instruction.is_barrier = code && (*code & kOperationBits) == kBarrier;

  CUpti_GetSassToSourceCorrelationParams request{};
  request.size = CUpti_GetSassToSourceCorrelationParamsSize;
  request.cubin = image.data();
  request.cubinSize = image.size();
  request.functionName = address.function.c_str();
  request.pcOffset = address.offset;
  // It fails for code that was built without -lineinfo.
  if (shared.api.cuptiGetSassToSourceCorrelation(&request) != CUPTI_SUCCESS) return instruction;
  if (request.fileName != nullptr) {
    instruction.file =
        std::filesystem::path(request.dirName != nullptr ? request.dirName : "") / request.fileName;
    instruction.line = request.lineNumber;
  }
  std::free(request.fileName);
  std::free(request.dirName);
  return instruction;
}

}  // namespace gpuprof::cuda
