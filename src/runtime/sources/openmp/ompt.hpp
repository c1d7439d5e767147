#pragma once

namespace gpuprof::runtime::openmp {

// From now on gpuprof is the tool of any runtime that has OMPT, beside the user's own.
void offer_ompt_tool();

}  // namespace gpuprof::runtime::openmp
