#include "counters/catalogue/portable_events.hpp"

#include "common/text.hpp"

namespace gpuprof::counters {
namespace {

#define THREAD_OP(op) "smsp__sass_thread_inst_executed_op_" op "_pred_on.sum"
#define TENSOR_OP(types) "sm__ops_path_tensor_src_" types ".sum"

#define FLOPS_FP32 "2*" THREAD_OP("ffma") "+" THREAD_OP("fadd") "+" THREAD_OP("fmul")
#define FLOPS_FP64 "2*" THREAD_OP("dfma") "+" THREAD_OP("dadd") "+" THREAD_OP("dmul")
#define FLOPS_FP16 "4*" THREAD_OP("hfma") "+2*" THREAD_OP("hadd") "+2*" THREAD_OP("hmul")

constexpr ShortName kShortNames[] = {
    {"flops_fp32", "flop", FLOPS_FP32,
     "Single-precision adds and multiplies, with a fused multiply-add as two. It leaves out the tensor "
     "cores' work in TF32: see all_flops_fp32"},
    {"flops_fp64", "flop", FLOPS_FP64,
     "Double-precision adds and multiplies, with a fused multiply-add as two. It leaves out the tensor "
     "cores, which do nearly all the work of a DGEMM: see all_flops_fp64"},
    {"flops_fp16", "flop", FLOPS_FP16,
     "Half-precision adds and multiplies, with a fused multiply-add as two. It leaves out the tensor cores: "
     "see all_flops_fp16. Each instruction counts both of "
     "its lanes, used or not. It also counts bfloat16, and the half-precision instructions that the compiler "
     "uses to load or convert other values"},
    {"all_flops_fp32", "flop", FLOPS_FP32 "+" TENSOR_OP("tf32_dst_fp32") "|" FLOPS_FP32,
     "flops_fp32 and the tensor cores' work in TF32. The hardware needs a pass for each, so through PAPI "
     "give it :mode=probed, or count the two in turn"},
    {"all_flops_fp64", "flop", FLOPS_FP64 "+" TENSOR_OP("fp64") "|" FLOPS_FP64,
     "flops_fp64 and the tensor cores' work in double precision. The hardware needs a pass for each, so "
     "through PAPI give it :mode=probed, or count max_flops_fp64"},
    {"all_flops_fp16", "flop",
     FLOPS_FP16 "+" TENSOR_OP("fp16") "+" TENSOR_OP(
         "bf16_dst_fp32") "|" FLOPS_FP16
                          "+" TENSOR_OP("fp16_dst_fp16") "+" TENSOR_OP("fp16_dst_fp32") "+" TENSOR_OP(
                              "bf16_dst_fp32") "|" FLOPS_FP16
                                               "+" TENSOR_OP("fp16_dst_fp16") "+" TENSOR_OP("fp16_dst_fp32"),
     "flops_fp16 and the tensor cores' work in FP16 and bfloat16. The hardware needs a pass for each, so "
     "through PAPI give it :mode=probed, or count them in turn"},
    // The pipe also counts each tensor instruction, for all 32 threads.
    {"max_flops_fp64", "flop", "2*sm__thread_inst_executed_pipe_fp64_pred_on.sum+-64*sm__inst_executed_pipe_tensor_op_dmma.sum+" TENSOR_OP("fp64"),
     "All double-precision flops in one pass, tensor cores included. It takes each other instruction of the "
     "FP64 pipe for a multiply-add, so it is exact for matrix products and "
     "up to twice too high for lone adds and multiplies; comparisons count too"},
    {"fma_fp32", "instruction", THREAD_OP("ffma"),
     "Single-precision fused multiply-adds, counted for each thread"},
    {"fma_fp64", "instruction", THREAD_OP("dfma"),
     "Double-precision fused multiply-adds, counted for each thread"},
    {"integer_ops", "instruction", THREAD_OP("integer"),
     "Integer instructions, counted for each thread, address arithmetic included"},
    {"tensor_instructions", "instruction", "sm__inst_executed_pipe_tensor.sum",
     "Tensor core instructions of any precision, counted for each warp"},
    {"tensor_ops_fp16", "op",
     TENSOR_OP("fp16") "|" TENSOR_OP("fp16_dst_fp16") "+" TENSOR_OP("fp16_dst_fp32") "|" TENSOR_OP(
         "fp16_dst_fp16") "+" TENSOR_OP("fp16_bf16_tf32_dst_fp32"),
     "Tensor core adds and multiplies of half-precision inputs, into half or single precision"},
    {"tensor_ops_bf16", "op", TENSOR_OP("bf16_dst_fp32"),
     "Tensor core adds and multiplies of bfloat16 inputs"},
    {"tensor_ops_tf32", "op", TENSOR_OP("tf32_dst_fp32"), "Tensor core adds and multiplies of TF32 inputs"},
    {"tensor_ops_fp64", "op", TENSOR_OP("fp64"),
     "Tensor core adds and multiplies of double-precision inputs"},
    {"tensor_ops_int8", "op", TENSOR_OP("int8"), "Tensor core adds and multiplies of 8-bit integers"},
    {"tensor_ops_fp8", "op", TENSOR_OP("fp8"), "Tensor core adds and multiplies of 8-bit floats"},
    {"instructions", "instruction", "smsp__inst_executed.sum",
     "Instructions executed, counted for each warp"},
    {"thread_instructions", "instruction", "smsp__thread_inst_executed.sum",
     "Instructions executed, counted for each active thread"},
    {"warps_launched", "warp", "sm__warps_launched.sum", "Warps launched"},
    {"blocks_launched", "block", "sm__ctas_launched.sum", "Thread blocks launched"},
    {"dram_bytes", "byte", "dram__bytes.sum", "Bytes read from and written to the GPU's memory"},
    {"dram_read_bytes", "byte", "dram__bytes_read.sum|dram__bytes_op_read.sum",
     "Bytes read from the GPU's memory"},
    {"dram_write_bytes", "byte", "dram__bytes_write.sum|dram__bytes_op_write.sum",
     "Bytes written to the GPU's memory"},
    {"l2_read_bytes", "byte", "32*lts__t_sectors_srcunit_tex_op_read.sum",
     "Bytes that kernels read from the L2 cache, in whole 32-byte sectors"},
    {"l2_write_bytes", "byte", "32*lts__t_sectors_srcunit_tex_op_write.sum",
     "Bytes that kernels wrote to the L2 cache, in whole 32-byte sectors"},
    {"l2_bytes", "byte", "32*lts__t_sectors_srcunit_tex.sum",
     "Bytes that kernels moved to and from the L2 cache, in whole 32-byte sectors"},
    {"l1_bytes", "byte", "32*l1tex__t_sectors.sum",
     "Bytes of global, local and texture memory that kernels asked of the L1 cache, in whole 32-byte "
     "sectors"},
    {"l1_hit_rate", "percent", "l1tex__t_sector_hit_rate.pct",
     "The share of sectors that were found in the L1 cache"},
    {"l2_hit_rate", "percent", "lts__t_request_hit_rate.pct",
     "The share of requests that were served from the L2 cache"},
    {"global_load_bytes", "byte", "32*l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum",
     "Bytes that loads from global memory touched, in whole 32-byte sectors"},
    {"global_store_bytes", "byte", "32*l1tex__t_sectors_pipe_lsu_mem_global_op_st.sum",
     "Bytes that stores to global memory touched, in whole 32-byte sectors"},
    {"occupancy", "percent", "sm__warps_active.avg.pct_of_peak_sustained_active",
     "Resident warps as a share of the most that a multiprocessor holds, while it has any"},
    {"warp_efficiency", "percent", "smsp__thread_inst_executed_per_inst_executed.pct",
     "The share of a warp's threads that are active in an instruction"},
    {"branch_efficiency", "percent", "smsp__sass_average_branch_targets_threads_uniform.pct",
     "The share of branch targets to which all of a warp's active threads went"},
    {"bank_conflicts", "conflict", "l1tex__data_bank_conflicts_pipe_lsu_mem_shared.sum",
     "Extra passes that accesses to shared memory took because of bank conflicts"},
};

#undef FLOPS_FP16
#undef FLOPS_FP64
#undef FLOPS_FP32
#undef THREAD_OP
#undef TENSOR_OP

constexpr UnprivilegedEvent kUnprivilegedEvents[] = {
    {"kernel_launches", "kernel", Quantity::kernel_launches, "Kernels run, those of graphs included"},
    {"kernel_time_ns", "ns", Quantity::kernel_time_ns, "The sum of the kernels' times on the GPU"},
    {"bytes_host_to_device", "byte", Quantity::bytes_host_to_device, "Bytes copied from the host to the GPU"},
    {"bytes_device_to_host", "byte", Quantity::bytes_device_to_host, "Bytes copied from the GPU to the host"},
    {"bytes_device_to_device", "byte", Quantity::bytes_device_to_device,
     "Bytes copied within the GPU or between GPUs"},
    {"energy", "mJ", Quantity::energy,
     "Energy that the whole GPU used. Its sensor changes about ten times a second"},
    {"power", "mW", Quantity::power, "The whole GPU's power at the time of the read"},
    {"temperature", "degC", Quantity::temperature, "The GPU's temperature at the time of the read"},
};

}  // namespace

std::span<const ShortName> short_names() { return kShortNames; }

std::span<const UnprivilegedEvent> unprivileged_events() { return kUnprivilegedEvents; }

std::vector<Term> terms_of(std::string_view formula) {
  std::vector<Term> terms;
  for (const std::string_view term : split(formula, '+')) {
    const std::vector<std::string_view> factors = split(term, '*');
    const bool is_negative = term.starts_with('-');
    const auto weight = static_cast<double>(parse_unsigned(factors.front().substr(is_negative ? 1 : 0)).value_or(1));
    terms.push_back({is_negative ? -weight : weight, std::string(factors.back())});
  }
  return terms;
}

}  // namespace gpuprof::counters
