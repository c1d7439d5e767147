#include "gpucc/hooks.hpp"

namespace gpuprof::gpucc {
namespace {

constexpr unsigned kFirstGccWithReturnHook = 9;

// GCC leaves out a function if its file's path contains one of these.
constexpr const char* kForeignFiles =
    "/usr/include/,/usr/lib/,/usr/lib64/,/include/c++/,/lib/gcc/,-linux/include/,/cuda/include/,/include/crt/"
    ","
    "/include/cccl/,/include/thrust/,/include/cub/,/include/cuda/,/include/cuda_runtime,.cudafe1.stub.";

// With -masm=intel, GCC writes the call of the entry hook in the wrong syntax. With -pg, that call would take
// the place of gprof's.
bool has_return_hook(const HostCompiler& gcc, const Request& request) {
  return gcc.machine == "x86_64" && gcc.major_version >= kFirstGccWithReturnHook &&
         !request.has_flag("-masm=intel") && !request.counts_for_gprof();
}

// These two want the same places. Beside device code, the flags for sleds go by way of the preprocessor.
bool can_have_sleds(const Request& request) {
  return !request.has_flag("-fxray-instrument -fpatchable-function-entry=*") &&
         !(request.makes_device_code() && request.has_flag("-save-temps* --save-temps*"));
}

}  // namespace

Hooks hooks_for(const HostCompiler& host, Functions functions, const Request& request) {
  if (functions == Functions::none) return Hooks::none;
  // Two kinds of hook would record a function twice.
  const bool all = functions == Functions::all || request.has_flag("-finstrument-functions");
  switch (host.family) {
    case Family::gcc:
      return all                              ? Hooks::gcc_all
             : has_return_hook(host, request) ? Hooks::gcc_after_inlining
                                              : Hooks::gcc_in_assembly;
    case Family::clang:
      return all ? Hooks::clang_all : can_have_sleds(request) ? Hooks::clang_sleds : Hooks::none;
    case Family::nvhpc:
      return Hooks::nvhpc;
    // Its -h func_trace calls the hooks of Cray's own tools.
    case Family::cray_fortran:
    case Family::unknown:
      break;
  }
  return Hooks::none;
}

// The hooks in C find the function's frame through its frame pointer, so they must not be tail-called
// themselves.
Words hook_flags(Hooks hooks, const Request& request, const Installation& installation) {
  // Only on x86-64 can the profiler's call come before the frame is made. gprof needs the later one, as the
  // runtime has a __fentry__ of its own.
  const auto with_entry_mark = [&](Words flags, const Words& early_call, const Words& late_call) {
    if (installation.machine == "x86_64") append(flags, request.counts_for_gprof() ? late_call : early_call);
    return flags;
  };
  switch (hooks) {
    case Hooks::gcc_after_inlining:
      // -fprofile is -pg without its start-up file and its gmon.out. Folding identical functions would
      // give one the other's name.
      return {"-fprofile", "-mfentry", "-mfentry-name=gpuprof_enter", "-minstrument-return=call",
              "-fno-ipa-icf"};
    case Hooks::gcc_in_assembly:
      return with_entry_mark({"-fprofile", "-fno-ipa-icf", "-B" + installation.part("").string(),
                              "-specs=" + installation.part("assembly_hooks.specs").string()},
                             {"-mfentry"}, {"-mno-fentry"});
    case Hooks::clang_sleds:
      // See sleds.hpp. The driver would link XRay's runtime and gprof's, so it is not told. The code of a
      // C++ module heeds only the attribute.
      return with_entry_mark({"-Xclang", "-fxray-instrument", "-Xclang", "-fxray-instruction-threshold=1",
                              "-Xclang", "-fno-xray-function-index", "-Xclang", "-default-function-attr",
                              "-Xclang", "xray-instruction-threshold=1", "-Xclang", "-pg"},
                             {"-Xclang", "-mfentry"}, {});
    case Hooks::gcc_all:
      return {"-finstrument-functions",
              std::string("-finstrument-functions-exclude-file-list=") + kForeignFiles,
              "-fno-omit-frame-pointer", "-fno-optimize-sibling-calls"};
    case Hooks::clang_all:
      return {"-finstrument-functions", "-fno-omit-frame-pointer", "-fno-optimize-sibling-calls"};
    case Hooks::nvhpc:
      return {"-Minstrument=functions", "-Mframe"};
    case Hooks::none:
      break;
  }
  return {};
}

}  // namespace gpuprof::gpucc
