#include "tuner/kernel_texts.hpp"

#include <algorithm>
#include <optional>
#include <stdexcept>

#include "common/text.hpp"
#include "cuda/jit.hpp"
#include "tune/variants/kernel_code.hpp"

namespace gpuprof::tuner {

bool KernelTexts::note_module(std::string_view cubin) {
  const std::vector<std::string> texts = cuda::ptx_in(cubin);
  const std::lock_guard lock(mutex_);
  if (!texts.empty() && std::ranges::count(cubins_, cubin) == 0) cubins_.emplace_back(cubin);
  return std::ranges::any_of(texts, [](const std::string& text) { return contains(text, ") malloc"); });
}

KernelTexts::Found KernelTexts::find(const std::string& symbol) const {
  const std::lock_guard lock(mutex_);
  std::optional<Found> found;
  std::string hash;
  for (const std::string& cubin : cubins_) {
    if (cuda::machine_code_in(cubin, symbol).empty()) continue;
    for (const std::string& text : cuda::ptx_in(cubin)) {
      if (!contains(text, symbol + "(")) continue;
      const ptx::Module module(text);
      if (module.definition_of(symbol) == nullptr) continue;
      const tune::KernelCode code(module, text, symbol);
      if (const std::string why = code.obstacle(); !why.empty()) throw std::runtime_error(why);
      if (found && hash != code.hash())
        throw std::runtime_error("two kernels of different files have this name");
      hash = code.hash();
      found = {code.alone(), cuda::describe_instruction({cuda::keep_cubin(cubin), symbol})};
    }
  }
  if (!found)
    throw std::runtime_error(
        "the program does not have its PTX: it is a library's, or was built without gpucc or -lineinfo");
  return *found;
}

std::vector<std::string> KernelTexts::global_variables_beside(const std::string& symbol) const {
  const std::lock_guard lock(mutex_);
  std::vector<std::string> names;
  for (const std::string& cubin : cubins_) {
    if (cuda::machine_code_in(cubin, symbol).empty()) continue;
    for (const std::string& text : cuda::ptx_in(cubin)) {
      for (const tune::Variable& variable : tune::variables_of(ptx::Module(text), text)) {
        if (variable.space == ".global") names.emplace_back(variable.name);
      }
    }
  }
  return names;
}

}  // namespace gpuprof::tuner
