#include "analysis/kernels/libraries.hpp"

#include "common/text.hpp"

namespace gpuprof::analysis {
namespace {

// The kernels of these run the program's own functors.
std::string template_library_of(const std::string& kernel, std::string_view own_name,
                                const KernelLines& lines) {
  constexpr double kMaxUsersShare = 0.25;
  const char* library = own_name.starts_with("cub::")      ? "CUB"
                        : own_name.starts_with("thrust::") ? "Thrust"
                                                           : "";
  double users = 0;
  double all = 0;
  for (const LineMeasures& line : lines.lines) {
    const double weight = line.source.line > 0 ? line.count("executions") + line.count("stall_selected") : 0;
    all += weight;
    users += is_system_header(line.source.file) ? 0 : weight;
  }
  const bool is_users = all > 0 ? users > kMaxUsersShare * all
                                : contains_any(kernel, {"for_each", "::transform::", "__transform"});
  return is_users ? "" : library;
}

}  // namespace

std::string library_of(const std::string& kernel, const KernelLines& lines) {
  const std::string_view name = std::string_view(kernel).substr(kernel.starts_with("void ") ? 5 : 0);
  if (starts_with_any(name, {"cub::", "thrust::"})) return template_library_of(kernel, name, lines);
  // NVIDIA's libraries come without lines, so a kernel that has some only shares a name with theirs.
  if (std::ranges::any_of(lines.lines, [](const LineMeasures& line) { return line.source.line > 0; }))
    return "";
  if (starts_with_any(name, {"at::", "at_cuda_detail::", "pytorch_flash::", "fmha_cutlass"}) ||
      contains(name, "at::native::"))
    return "PyTorch";
  if (name.starts_with("nccl")) return "NCCL";
  if (contains(name, "cudnn")) return "cuDNN";
  if (name.starts_with("cusparse::")) return "cuSPARSE";
  if (contains(name, "cusolver") || starts_with_any(name, {"getrf_pivot<", "getrf_wo_pivot", "ipiv_",
                                                           "xxtrf4_", "potrf_alg", "geqr2_gmem", "sytrd4_"}))
    return "cuSOLVER";
  if (starts_with_any(name, {"gen_sequenced<", "gen_sequenced_Philox<", "gen_mtgp<", "gen_mt19937<",
                             "gen_quasi", "generate_seed_pseudo"}))
    return "cuRAND";
  if (starts_with_any(name, {"regular_fft", "vector_fft", "prime_fft", "composite_2way_fft",
                             "regular_bluestein_fft", "multi_bluestein", "dpRadix", "spRadix"}) ||
      contains_any(name, {"real_complex_args_t", "loadstore_modifier_t"}))
    return "cuFFT";
  // Their generated kernels have plain C names, and the others take types of the library's own.
  if (contains_any(
          name, {"_xmma_", "cublasGem", "cublasDot", "cublasAxpy", "cublasScal", "cublasCopy", "cublasSwap",
                 "cublasNrm2", "cublasAsum", "cublasIam", "cublasGer", "cublasSy", "cublasHe", "cublasTr",
                 "cublasRot", "cublasTranspose", "cublasSplitK", "cublasLt::"}) ||
      starts_with_any(name, {"nvjet_", "volta_", "turing_", "ampere_", "cutlass::Kernel2<cutlass_",
                             "cutlass::Kernel<cutlass_", "cutlass3x_", "magma_"}))
    return "cuBLAS";
  return "";
}

}  // namespace gpuprof::analysis
