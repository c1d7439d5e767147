// How far a prediction can be trusted.
#pragma once

#include "analysis/model/extended.hpp"

namespace gpuprof::analysis::model {

struct Confidence {
  // Four of five kernels like it took between these.
  double least_seconds = 0;
  double most_seconds = 0;
  // Why it is unlike the kernels that the model was validated on. Its range is then only a guess.
  std::vector<std::string> outside{};
};

Confidence confidence_in(const Estimate& estimate, const Work& work, const Launches& launches,
                         const events::Machine& machine);

}  // namespace gpuprof::analysis::model
