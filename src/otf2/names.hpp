// The files of the archives that gpuprof writes.
#pragma once

namespace gpuprof::otf2 {

inline constexpr const char* kArchiveName = "traces";
inline constexpr const char* kAnchorName = "traces.otf2";

}  // namespace gpuprof::otf2
