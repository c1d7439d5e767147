#pragma once

#include <otf2/otf2.h>

#include <unordered_map>

#include "events/event.hpp"

namespace gpuprof::trace {

// The ids under which one trace has the attributes, parameters and strings that we understand.
struct Vocabulary {
  OTF2_AttributeRef correlation = OTF2_UNDEFINED_ATTRIBUTE;
  OTF2_AttributeRef callsite = OTF2_UNDEFINED_ATTRIBUTE;
  OTF2_AttributeRef source_line = OTF2_UNDEFINED_ATTRIBUTE;
  OTF2_AttributeRef pageable = OTF2_UNDEFINED_ATTRIBUTE;
  OTF2_AttributeRef copy_kind = OTF2_UNDEFINED_ATTRIBUTE;
  OTF2_AttributeRef waited_for = OTF2_UNDEFINED_ATTRIBUTE;
  OTF2_AttributeRef stream = OTF2_UNDEFINED_ATTRIBUTE;
  OTF2_AttributeRef process_id = OTF2_UNDEFINED_ATTRIBUTE;
  OTF2_AttributeRef kernel = OTF2_UNDEFINED_ATTRIBUTE;
  std::unordered_map<OTF2_ParameterRef, events::ParameterKind> parameters;
  std::unordered_map<OTF2_StringRef, events::CopyKind> copy_kinds;
};

}  // namespace gpuprof::trace
