#include "cuda/cubins.hpp"

#include <cupti_pcsampling.h>
#include <elf.h>

#include <array>
#include <map>
#include <mutex>

#include "cuda/elf_image.hpp"
#include "cuda/vendor.hpp"

namespace gpuprof::cuda {
namespace {

constexpr size_t kMaxBytesInAll = 512U << 20U;

struct CubinApi {
  Library library;
  GPUPROF_FUNCTION(cuptiGetCubinCrc);
};

struct Cubin {
  explicit Cubin(std::string_view bytes) : image(bytes) {}

  const std::string image;
  std::optional<LineTable> lines;
  // The last function that was asked for.
  std::string function;
  std::string_view code;
};

// Such as 90 for sm_90. The ABI of CUDA 13 moved it.
uint32_t architecture_of(std::string_view image) {
  constexpr uint8_t kLastOldAbi = 7;
  const Elf64_Ehdr header = read_at<Elf64_Ehdr>(image, 0).value_or(Elf64_Ehdr{});
  return header.e_flags >> (header.e_ident[EI_ABIVERSION] > kLastOldAbi ? 8U : 0U) & 0xffU;
}

struct Cubins {
  CubinApi api{cupti().library};
  std::mutex mutex{};
  std::map<uint32_t, Cubin> images{};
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
  Cubin& cubin = found->second;
  if (!cubin.lines) cubin.lines.emplace(cubin.image);
  if (cubin.function != address.function) {
    cubin.function = address.function;
    cubin.code = section_of(cubin.image, ".text." + address.function);
  }
  Instruction instruction{cubin.lines->place_of(address.function, address.offset)};
  if (const auto words = read_at<std::array<uint64_t, 2>>(cubin.code, address.offset))
    instruction.code = {architecture_of(cubin.image), address.offset, (*words)[0], (*words)[1]};
  return instruction;
}

}  // namespace gpuprof::cuda
