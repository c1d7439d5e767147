// Stops the program at the chosen launches, with its other threads held back, and hands each to its search.
#pragma once

namespace gpuprof::tuner {

// For the task's step `search`. Throws std::runtime_error.
void start_stopping_at_launches();

}  // namespace gpuprof::tuner
