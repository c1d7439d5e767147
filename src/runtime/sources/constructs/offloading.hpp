// The constructs that start work on a GPU, move its data or wait for it. Their CUDA calls lie inside them.
#pragma once

#include "runtime/sources/constructs/interposer.hpp"
#include "runtime/sources/constructs/sites.hpp"

namespace gpuprof::runtime {

inline Word make_inside(const Construct& construct, CodeSite site, const RuntimeCall& call) {
  if (!hooks_are_on()) return call.make();
  const uint32_t id = call_at(construct, site);
  enter_construct(id);
  const Word result = call.make();
  leave_construct(id);
  return result;
}

template <const Construct& kConstruct>
Word record_call(RuntimeCall& call) {
  return make_inside(kConstruct, {call.return_address}, call);
}

// GCC passes the host's version of the body as the second argument.
template <const Construct& kConstruct>
Word record_body(RuntimeCall& call) {
  return make_inside(kConstruct, {call.words[1], true}, call);
}

}  // namespace gpuprof::runtime
