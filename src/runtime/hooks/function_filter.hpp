#pragma once

#include <string>

#include "channel/sender.hpp"

namespace gpuprof::runtime {

// Has the hooks skip the functions of a module that a select file leaves out. `name` is the loader's.
void apply_select_file(const std::string& select_file, const std::string& name,
                       const channel::LoadedModule& module, channel::Sender& spool);

}  // namespace gpuprof::runtime
