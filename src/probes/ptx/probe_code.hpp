// The PTX of the probes.
#pragma once

#include <string>

namespace gpuprof::ptx {

enum class Detail { kernels, blocks };

// The declaration of the twin's last parameter.
std::string probe_parameter();

// For the start of the body.
std::string entry_probe(Detail detail);

// Begins with `label`, and ends the thread. No other label of the twin may begin with `label` and an
// underscore.
std::string exit_probe(Detail detail, const std::string& label);

}  // namespace gpuprof::ptx
