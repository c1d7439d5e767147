#pragma once

#include <otf2/otf2.h>

#include <unordered_map>

#include "events/event.hpp"

namespace gpuprof::otf2 {

// What the ids in one trace's events mean in the event model.
struct Vocabulary {
  struct CallingContext {
    events::RegionId region;
    OTF2_CallingContextRef parent;
  };

  // Those that are not here are passed over.
  std::unordered_map<OTF2_AttributeRef, events::AttributeId> attributes;
  std::unordered_map<OTF2_ParameterRef, events::AttributeId> parameters;
  OTF2_ParameterRef line_parameter = OTF2_UNDEFINED_PARAMETER;
  std::unordered_map<OTF2_StringRef, events::CopyKind> copy_kinds;
  std::unordered_map<OTF2_CallingContextRef, CallingContext> calling_contexts;
  // Only in other tools' traces, whose calls have no kFile.
  std::unordered_map<OTF2_IoHandleRef, OTF2_StringRef> files_of_handles;
};

}  // namespace gpuprof::otf2
