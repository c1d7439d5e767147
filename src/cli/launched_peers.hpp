#pragma once

#include <filesystem>
#include <functional>

#include "common/peers.hpp"

namespace gpuprof::cli {

// Calls `work` with the other processes of the launch, or with none if there is no launch. If MPI cannot join
// them, only the first calls it. Returns its status.
int with_launched_peers(const std::filesystem::path& run_folder, const std::function<int(Peers&)>& work);

}  // namespace gpuprof::cli
