// The runtime's side of TAU.h, which declares the same for programs.
#pragma once

extern "C" {
enum gpuprof_tau_kind { GPUPROF_TAU_TIMER, GPUPROF_TAU_PHASE, GPUPROF_TAU_DYNAMIC_TIMER };
const char* gpuprof_tau_name(const char* name, const char* type) noexcept;
void gpuprof_tau_mark(gpuprof_tau_kind kind, int begins, const char* name) noexcept;
}
