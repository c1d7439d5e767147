#include "tuner/built_variant.hpp"

#include <fmt/format.h>

#include <stdexcept>

#include "common/demangle.hpp"
#include "common/hash.hpp"
#include "tune/variants/rewrite.hpp"

namespace gpuprof::tuner {
namespace {

std::map<std::string_view, uint64_t> addresses_of_globals(const tune::KernelCode& code, void* module) {
  std::map<std::string_view, uint64_t> addresses;
  for (const tune::Variable& variable : code.variables()) {
    if (variable.space == ".shared" || variable.is_compilers()) continue;
    const auto range = cuda::variable_in(module, std::string(variable.name));
    if (!range)
      throw std::runtime_error("its variable " + demangled(std::string(variable.name)) + " cannot be found");
    if (variable.space == ".global") addresses[variable.name] = range->address;
  }
  return addresses;
}

}  // namespace

cuda::Twin ready_twin(void* twin, void* function, const tune::TunedKernel& tuned) {
  cuda::Twin ready{twin, tuned.symbol, {tuned.parameter_bytes.begin(), tuned.parameter_bytes.end()}};
  cuda::copy_attributes(function, ready);
  if (tuned.variant.carve_out >= 0) cuda::set_carve_out(twin, tuned.variant.carve_out);
  return ready;
}

events::ProbeArgument last_argument_for(const tune::Reshaped& launch) {
  return std::bit_cast<events::ProbeArgument>(
      std::array<uint32_t, sizeof(events::ProbeArgument) / sizeof(uint32_t)>{
          launch.threads[0], launch.threads[1], launch.threads[2]});
}

BuiltVariant::BuiltVariant(const tune::KernelCode& code, const tune::TunedKernel& tuned, void* function)
    : cubin_(cuda::cubin_of(code.alone(tune::variant_text(code, tuned),
                                       addresses_of_globals(code, cuda::module_of(function))))),
      module_(cubin_),
      twin_(ready_twin(cuda::function_in(module_.handle(), tuned.twin_name()), function, tuned)),
      identity_(fmt::format("{:016x} {} {} {} {} {}",
                            hash_of(cuda::machine_code_in(cubin_, tuned.twin_name())),
                            cuda::usage_of(twin_.function).registers, tuned.variant.block[0],
                            tuned.variant.block[1], tuned.variant.block[2], tuned.variant.carve_out)) {
  for (const tune::Variable& variable : code.variables()) {
    if (variable.space != ".const" || variable.is_compilers()) continue;
    const std::string name(variable.name);
    if (const auto own = cuda::variable_in(module_.handle(), name))
      constants_.emplace_back(own->address, cuda::variable_in(cuda::module_of(function), name).value());
  }
}

void BuiltVariant::update_constants(void* stream) const {
  for (const auto& [own, programs] : constants_) cuda::copy_in_stream(own, programs, stream);
}

}  // namespace gpuprof::tuner
