#pragma once

#include "channel/layout.hpp"
#include "common/settings.hpp"

namespace gpuprof::runtime {

// Joins the family of an ancestor that records into the same run, or else starts a spooler. Null if that will
// not record, and has told the user why.
channel::FamilyBlock* join_or_start_family(const Settings& settings);

}  // namespace gpuprof::runtime
