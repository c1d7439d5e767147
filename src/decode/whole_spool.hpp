#pragma once

#include <filesystem>

#include "decode/remarks.hpp"
#include "events/process_sink.hpp"
#include "spool/reader.hpp"

namespace gpuprof::decode {

// Decodes a spool that is no longer written, a location at a time and its threads side by side. Sorting uses
// files in `scratch`. The sink's layout must have its rank.
Remarks decode_whole_spool(spool::Reader& spool, events::ProcessSink& sink,
                           const std::filesystem::path& scratch);

// A rank that has no events still needs a location, as the others' messages name it.
Remarks describe_absent_process(events::ProcessSink& sink, const std::string& host, Remark reason);

}  // namespace gpuprof::decode
