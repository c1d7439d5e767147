// Where machine files are kept, and which one belongs to a run.
#pragma once

#include <filesystem>
#include <optional>
#include <span>

#include "cli/command.hpp"
#include "events/machine.hpp"
#include "profile/profile.hpp"

namespace gpuprof::cli {

Option machine_option();

// The user's own file for GPUs of this name. Empty if the user has no home.
std::filesystem::path own_machine_file(const std::string& gpu_name);

// That of --machine, or else the user's own, or else the installation's.
std::optional<events::Machine> machine_of(const Arguments& arguments, std::span<const profile::Profile> runs);

}  // namespace gpuprof::cli
