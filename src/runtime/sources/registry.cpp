#include "common/message.hpp"
#include "common/text.hpp"
#include "runtime/core/source.hpp"

namespace gpuprof::runtime {

// Each line names a source, whose folder defines make_NAME_source().
#define GPUPROF_SOURCES(SOURCE) \
  SOURCE(files) SOURCE(openmp) SOURCE(openacc) SOURCE(kokkos) SOURCE(nccl) SOURCE(pthreads)

#define GPUPROF_DECLARE(name) std::unique_ptr<Source> make_##name##_source(channel::Sender& spool);
GPUPROF_SOURCES(GPUPROF_DECLARE)

std::vector<std::unique_ptr<Source>> make_optional_sources(channel::Sender& spool, const Settings& settings) {
#define GPUPROF_LIST(name) std::pair(std::string(#name), &make_##name##_source),
  const std::array known = {GPUPROF_SOURCES(GPUPROF_LIST)};
  std::vector<std::string> unwanted = settings.without;
  std::vector<std::unique_ptr<Source>> sources;
  std::vector<std::string> names;
  for (const auto& [name, make] : known) {
    if (std::erase(unwanted, name) == 0) sources.push_back(make(spool));
    names.push_back(name);
  }
  for (const std::string& name : unwanted)
    tell_user("ignoring " + name + " in GPUPROF_WITHOUT, which can name: " + joined(names, ", "));
  return sources;
}

}  // namespace gpuprof::runtime
