#include "runtime/core/source.hpp"

#include "runtime/sources/openmp/gomp.hpp"
#include "runtime/sources/openmp/ompt.hpp"
#include "runtime/sources/openmp/targets.hpp"
#include "runtime/sources/plug_ins/plug_ins.hpp"

namespace gpuprof::runtime {
namespace {

class OpenMpSource final : public Source {
 public:
  void start() override { openmp::offer_ompt_tool(); }

  void* replacement_for(const Import& import) noexcept override {
    if (void* const function = openmp::replacement_for_gomp(import)) return function;
    if (void* const function = openmp::replacement_for_llvm_target(import)) return function;
    return replacement_for_getenv(import);
  }
};

}  // namespace

std::unique_ptr<Source> make_openmp_source(channel::Sender& /*spool*/) {
  return std::make_unique<OpenMpSource>();
}

}  // namespace gpuprof::runtime
