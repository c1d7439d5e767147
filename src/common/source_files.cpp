#include "common/source_files.hpp"

#include "common/text.hpp"

namespace gpuprof {

bool is_foreign_file(std::string_view path) {
  // Such as /usr/local/cuda-13.0/include/vector_types.h.
  const std::string_view root = path.substr(0, path.find("/include/"));
  const std::string_view folder = root.substr(root.rfind('/') + 1);
  const bool in_toolkit = (root != path && folder.starts_with("cuda-") && folder.size() > 5 &&
                           folder.find_first_not_of("0123456789.", 5) == std::string_view::npos) ||
                          (contains(path, "/targets/") && contains(path, "-linux/include/"));
  return in_toolkit || starts_with_any(path, {"/usr/include/", "/usr/lib/", "/usr/lib64/"}) ||
         contains_any(path, {"/include/c++/", "/lib/gcc/", "/lib/clang/", "/cuda/include/", "/include/crt/",
                             "/include/cccl/", "/include/thrust/", "/include/cub/", "/include/cuda/",
                             "/include/cuda_runtime", ".cudafe1.", "/Kokkos_"});
}

bool is_library_file(std::string_view path) {
  return is_foreign_file(path) || starts_with_any(path, {"<frozen ", "<__array_function__"}) ||
         contains_any(path, {"/site-packages/", "/dist-packages/", "/lib/python3.", "/lib64/python3.",
                             "/Python-3.", "/usr/local/src/conda/", "/usr/src/debug/"});
}

}  // namespace gpuprof
