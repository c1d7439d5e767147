// What a trace and a profile say of how their process was recorded.
#pragma once

#include "trace/merge.hpp"
#include "trace/merge/process_facts.hpp"
#include "trace/write/tables.hpp"

namespace gpuprof::trace {

using Remarks = std::vector<Remark>;

// Says nothing of a count of 0.
void remark_on(Remarks& remarks, const std::string& what, uint64_t count);
void remark_on_facts(const ProcessFacts& facts, Remarks& gaps, Remarks& notes);
void remark_on_untimed_work(Remarks& gaps, uint64_t kernels, uint64_t copies);
void remark_on_missing_work(Remarks& gaps, uint64_t launches);
void remark_on_nesting(Remarks& notes, const ProcessFacts& facts, uint64_t repairs, uint64_t splits);
void remark_on_throttling(Remarks& notes, const Tables& tables);

}  // namespace gpuprof::trace
