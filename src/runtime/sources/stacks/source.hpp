#pragma once

#include <cstdint>
#include <memory>

#include "channel/sender.hpp"
#include "runtime/core/source.hpp"
#include "runtime/output/recorder.hpp"

namespace gpuprof::runtime {

// Samples the stacks of the program's threads, `rate` times in a second of their running.
std::unique_ptr<Source> make_stacks_source(channel::Sender& spool, Recorder& recorder, uint32_t rate);

}  // namespace gpuprof::runtime
