// NVTX's calls, which reach a tool only if it puts its functions into NVTX's tables.
#pragma once

#include <cstdint>
#include <string_view>

namespace gpuprof::cuda {

// Called on the program's threads. The default domain is "".
class NvtxListener {
 public:
  virtual ~NvtxListener() = default;
  // These two return the range's depth in its domain, from 0 up; or -1 if there is none to pop.
  virtual int push(std::string_view domain, std::string_view name) = 0;
  virtual int pop(std::string_view domain) = 0;
  virtual void mark(std::string_view domain, std::string_view name) = 0;
  // Such a range may end on any thread, and need not nest.
  virtual uint64_t start(std::string_view domain, std::string_view name) = 0;
  virtual void end(uint64_t range) = 0;
  virtual void name_thread(uint64_t tid, std::string_view name) = 0;
  virtual void name_stream(uint32_t stream, std::string_view name) = 0;
};

// For each copy of NVTX in the process. `export_tables` is what NVTX gave InitializeInjectionNvtx2, and
// `listener` gives null whenever nobody listens.
bool attach_to_nvtx(void* export_tables, NvtxListener* (*listener)(), uint32_t (*id_of_stream)(void* stream));

// The same for one of NVTX's extensions, after that. `module` is what InitializeInjectionNvtxExtension got.
void attach_to_nvtx_extension(const void* module);

}  // namespace gpuprof::cuda
