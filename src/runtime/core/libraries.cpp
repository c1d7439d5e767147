#include "runtime/core/libraries.hpp"

#include <algorithm>

#include "common/text.hpp"

// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming): the linker chose them.
extern "C" [[gnu::visibility("hidden")]] const char __ehdr_start[], __etext[];

namespace gpuprof::runtime {
namespace {

// Whole names, as a user's library may begin like any of them. One that is missing here is only recorded.
// clang-format off
constexpr std::string_view kToolsAndSystem[] = {
    "libc", "libasan", "libtsan", "libgpuprof", "private_papi", "libpapi", "libpfm",
    "libcuda", "libcudadebugger", "libcudart", "libcupti", "libnvperf_host", "libnvperf_target",
    "libmpi", "libmpi_cxx", "libmpi_mpifh", "libmpi_usempif08", "libmpi_usempi_ignore_tkr", "libmpi_cray",
    "libmpi_ibm", "libmpich", "libmpichcxx", "libmpichfort", "libmpicxx", "libmpifort", "libopen-pal",
    "libopen-rte", "libpmi", "libpmi2", "libpmix", "libucm", "libucp", "libucs", "libuct", "libfabric",
    "libhwloc"};
// clang-format on

std::string_view last_part(std::string_view path) { return path.substr(path.rfind('/') + 1); }

}  // namespace

std::string_view name_of_library(std::string_view path) noexcept {
  const std::string_view file = last_part(path);
  return file.substr(0, file.find('.'));
}

bool is_own_code(const void* address) noexcept { return address >= __ehdr_start && address < __etext; }

bool is_tool_or_system(std::string_view path) noexcept {
  const std::string_view name = name_of_library(path);
  const std::string_view folder = last_part(path.substr(0, path.rfind('/')));
  const bool is_plug_in =
      starts_with_any(folder, {"openmpi", "pmix", "ucx", "hwloc"}) &&
      starts_with_any(name, {"mca_", "pmix_mca_", "libuct_", "libucm_", "libucs_", "hwloc_"});
  return is_plug_in || std::ranges::count(kToolsAndSystem, name) > 0 ||
         starts_with_any(name, {"libgpuprof-", "libnvidia-", "libmca_common_", "libnss_"});
}

}  // namespace gpuprof::runtime
