#pragma once

#include <filesystem>

#include "common/settings.hpp"
#include "profile/profile.hpp"

namespace gpuprof::run {

struct LoadOptions {
  // The part of the trace to read. The profile then has no pauses.
  std::optional<Window> window{};
  // Whether to find the waits and the critical path of a trace, which can double the time.
  bool with_causality = false;
};

// Takes a run's folder, an .otf2 file or a profile's file. Of a folder it sums the saved profiles, and sums
// from the trace the processes that have none.
profile::Profile load_run(const std::filesystem::path& given, const LoadOptions& options = {});
profile::Profile load_without_pauses(const std::filesystem::path& given, const LoadOptions& options = {});

bool holds_only_profiles(const std::filesystem::path& run);

}  // namespace gpuprof::run
