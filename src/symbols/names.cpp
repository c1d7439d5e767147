#include "symbols/names.hpp"

#include <cstring>
#include <filesystem>
#include <optional>

#include "common/function_names.hpp"
#include "common/text.hpp"

namespace gpuprof::symbols {
namespace {

// Each package, module and class has its length before it. A `def` has a serial number there instead.
std::optional<std::string> name_in_cython(std::string_view symbol) {
  constexpr std::string_view kDigits = "0123456789";
  // The copies of a function for several types have their numbers first.
  if (symbol.starts_with("__pyx_fuse_"))
    symbol.remove_prefix(std::min(symbol.find("__pyx_", 1), symbol.size()));
  if (!starts_with_any(symbol, {"__pyx_f_", "__pyx_pf_", "__pyx_pw_"})) return {};
  std::string_view rest = symbol.substr(symbol.find('_', std::strlen("__pyx_")) + 1);
  std::string name;
  for (;;) {
    const size_t digits = std::min(rest.find_first_not_of(kDigits), rest.size());
    const uint64_t length = parse_unsigned(rest.substr(0, digits)).value_or(0);
    rest.remove_prefix(digits);
    if (length == 0 || length >= rest.size() - std::min<size_t>(rest.size(), 1) || rest[length] != '_') break;
    name.append(rest.substr(0, length)).push_back('.');
    rest.remove_prefix(length + 1);
  }
  return name.empty() ? std::nullopt : std::optional(name.append(rest));
}

// Where a compiler's suffix begins. Go and others have dots inside their names.
size_t end_of_name(std::string_view symbol) {
  constexpr std::string_view kWords =
      " abi0 clone cold constprop default ifunc isra llvm localalias lto_priv part resolver specialized ";
  if (symbol.ends_with('}')) return std::string_view::npos;
  size_t dot = symbol.find('.', 1);
  for (; dot != std::string_view::npos && !symbol.starts_with("_Z"); dot = symbol.find('.', dot + 1)) {
    const std::string word(split(symbol.substr(dot + 1), '.').front());
    if (word.empty() || parse_unsigned(word) ||
        starts_with_any(word, {"_", "omp_", "arch_", "avx", "sse", "simdclone"}) ||
        contains(kWords, " " + word + " "))
      break;
  }
  return dot;
}

bool is_in_library(std::string_view name) {
  return starts_with_any(name, {"std::", "tbb::", "boost::", "asio::"});
}

bool is_invoker(std::string_view mangled, std::string_view readable) {
  if (!starts_with_any(mangled, {"_ZNSt", "_ZN3tbb", "_ZN5boost", "_ZN4asio"})) return false;
  const std::string own = " " + bare_name(readable) + " ";
  return contains(
             " _M_invoke _S_invoke _M_run __thread_proxy __call_impl __execute execute invoke do_complete ",
             own) ||
         (own == " operator() " && contains(mangled.substr(0, 32), "6__func"));
}

// The first among the template arguments, or among those of a library's types there.
std::string_view lambda_in(std::string_view name) {
  for (size_t start = name.find('<'); start != std::string_view::npos;
       start = name.find_first_of("<,", start)) {
    start = name.find_first_not_of("<, ", start);
    const std::string_view rest = name.substr(std::min(start, name.size()));
    if (is_in_library(rest)) continue;
    size_t length = 0;
    for (int depth = 0; length < rest.size() && (depth > 0 || !contains(",>)", rest.substr(length, 1)));
         ++length)
      depth += contains("<({", rest.substr(length, 1)) ? 1 : contains(">)}", rest.substr(length, 1)) ? -1 : 0;
    const std::string_view type = trimmed(rest.substr(0, length));
    // Clang numbers those of a function that is not inline.
    const std::string_view last = type.substr(type.rfind(':') + 1);
    if (type.ends_with('}') || last.starts_with("$_")) return type;
    start += length;
  }
  return "";
}

}  // namespace

FunctionName name_of_function(std::string_view symbol) {
  const size_t dot = end_of_name(symbol);
  const std::string_view suffix = dot == std::string_view::npos ? "" : symbol.substr(dot);
  FunctionName name{
      .readable = "", .mangled = std::string(symbol.substr(0, dot)), .is_part = contains(suffix, ".part.")};
  name.readable = name_in_cython(name.mangled).value_or(demangled(name.mangled));
  name.is_invoker = is_invoker(name.mangled, name.readable);
  if (const std::string_view lambda = name.is_invoker ? lambda_in(name.readable) : ""; !lambda.empty())
    name.readable = std::string(lambda);

  // gfortran's name for a module's procedure.
  constexpr std::string_view kInModule = "_MOD_";
  if (const size_t found = name.readable.find(kInModule);
      name.mangled.starts_with("__") && found != std::string::npos) {
    name.readable =
        name.readable.substr(2, found - 2) + "::" + name.readable.substr(found + kInModule.size());
  }
  constexpr std::string_view kOutlined = "._omp_fn.";
  if (suffix.starts_with(kOutlined)) {
    const std::string number(split(suffix.substr(kOutlined.size()), '.').front());
    name.readable += " [OpenMP region " + number + "]";
    name.mangled += std::string(kOutlined) + number;
  }
  // Clang's, since its release 17. It numbers all but the first of a function's.
  if (suffix.starts_with(".omp_outlined")) {
    const std::string_view number = suffix.substr(suffix.rfind('.') + 1);
    name.readable += " [OpenMP region" + (parse_unsigned(number) ? " " + std::string(number) : "") + "]";
    name.mangled += suffix;
  }
  return name;
}

bool is_body_of_construct(std::string_view mangled) {
  return contains_any(mangled, {"._omp_fn.", "omp_outlined", ".omp_task_entry", "__omp_offloading_"});
}

bool is_generated_function(std::string_view name) {
  return contains_any(
      name, {"__device_stub_", "__sti__", "__nv_", "__cudaRegister", "__cudaUnregister", "__cudaLaunch",
             "__cuda_module_", "__cuda_register_", "_GLOBAL__sub_I_", "_GLOBAL__I_", "_sub_I_",
             "__static_initialization_and_destruction", "__cxx_global_var_init"});
}

bool is_launch_stub(std::string_view name) {
  return contains_any(name, {"__device_stub__Z", "__wrapper__device_stub_"});
}

bool is_foreign_function(std::string_view mangled) {
  if (!mangled.starts_with("_Z")) return false;
  const std::string_view scope =
      mangled.substr(std::min(mangled.find_first_not_of("_ZNKVRO"), mangled.size()));
  return starts_with_any(
      scope, {"St", "Sa", "Sb", "Ss", "Si", "So", "Sd", "9__gnu_cxx", "6thrust", "3cub", "4cuda", "6Kokkos"});
}

bool is_plumbing(std::string_view mangled) {
  if (!mangled.starts_with("_Z")) return false;
  const std::string_view scope =
      mangled.substr(std::min(mangled.find_first_not_of("_ZNKVRO"), mangled.size()));
  return starts_with_any(scope,
                         {"St17_Function_handler", "St8function", "St6thread11_State_impl", "8pybind11",
                          "3c104impl", "3c1010Dispatcher", "3c1012function_ref", "3c1014KernelFunction"}) ||
         (scope.starts_with("2at") && contains_any(scope, {"10redispatch", "wrapper_C"}));
}

bool is_tool_or_vendor(const std::string& path) {
  return starts_with_any(
      std::filesystem::path(path).filename().native(),
      {"libgpuprof", "libcupti.", "libcuda.", "libcudart.", "libcublas", "libcudnn", "libcufft.",
       "libcusparse.", "libcusolver.", "libnccl.", "libtorch", "libc10", "libc.", "libstdc++."});
}

}  // namespace gpuprof::symbols
