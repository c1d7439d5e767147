// What the tuner's parts have in common.
#pragma once

#include "events/gpu_work.hpp"
#include "tune/tuning.hpp"

namespace gpuprof::tuner {

inline tune::Shape shape_of(events::Extent extent) { return {extent.x, extent.y, extent.z}; }
inline events::Extent extent_of(const tune::Shape& shape) { return {shape[0], shape[1], shape[2]}; }

// Null unless gpuprof tune runs this program. Throws std::runtime_error.
const tune::Task* task();
// The same for this process in each run of the command.
std::string name_of_process();

// A file of the task's folder that is this process's own.
void write_own_file(const char* prefix, std::string_view text);
void show_progress(const std::string& line);

}  // namespace gpuprof::tuner
