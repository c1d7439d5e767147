#include "common/text.hpp"
#include "gpucc/build_checks.hpp"
#include "gpucc/filter.hpp"
#include "gpucc/invocation.hpp"
#include "support.hpp"

namespace gpuprof::gpucc {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::EndsWith;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

HostCompiler gcc_from_version(const std::string& target, const std::string& version) {
  return host_from_version("Using built-in specs.\nTarget: " + target +
                           "\nThread model: posix\ngcc version " + version + " (GCC)\n");
}

TEST(HostCompiler, IsToldByWhatItPrints) {
  EXPECT_EQ(gcc_from_version("x86_64-redhat-linux", "8.5.0"), (HostCompiler{Family::gcc, "x86_64", 8}));
  EXPECT_EQ(host_from_version("AMD clang version 14.0.6\nTarget: aarch64-linux-gnu\n"),
            (HostCompiler{Family::clang, "aarch64"}));
  EXPECT_EQ(gcc_from_version("x86_64-linux-gnu", "unknown").family, Family::unknown);
  EXPECT_EQ(host_from_version("icc version 2021.6.0 (gcc version 12.2.0 compatibility)\n").family,
            Family::unknown);
}

TEST(HostCompiler, IsToldByItsNameIfThatSaysEnough) {
  EXPECT_EQ(host_from_name("aarch64-linux-gnu-g++-12"), (HostCompiler{Family::gcc, "aarch64", 12}));
  EXPECT_EQ(host_from_name("clang++-14"), HostCompiler{Family::clang});
  EXPECT_EQ(host_from_name("nvfortran"), HostCompiler{Family::nvhpc});
  for (const char* name : {"gcc", "gcc-12", "x86_64-conda-linux-gnu-gcc", "clang-tidy", "12", ""})
    EXPECT_EQ(host_from_name(name).family, Family::unknown) << name;
}

TEST(Hooks, GccPlacesTheDefaultHooksItselfFromVersion9OnX86) {
  const auto hooks = [](const char* machine, unsigned version, const Words& flags = {}) {
    return hooks_for({Family::gcc, machine, version}, Functions::outlined, read_request(Dialect::gnu, flags));
  };
  EXPECT_EQ(hooks("x86_64", 9), Hooks::gcc_after_inlining);
  EXPECT_EQ(hooks("x86_64", 8), Hooks::gcc_in_assembly);
  EXPECT_EQ(hooks("aarch64", 12), Hooks::gcc_in_assembly);
  EXPECT_EQ(hooks("x86_64", 12, {"-finstrument-functions"}), Hooks::gcc_all);
}

// With a bar on either side of every word, so that a match is of whole and neighbouring words.
std::string instrumented(Dialect dialect, Family family, std::string_view line) {
  const Compiler compiler{dialect, {family, "x86_64", 12}};
  const Words arguments = words_of(line);
  const Request request = read_request(dialect, arguments);
  const Instrumentation instrumentation{.hooks = hooks_for(compiler.host, Functions::outlined, request)};
  const Installation installation{"/my prefix/include", "/my prefix/lib", "x86_64"};
  return "|" +
         joined(instrumented_arguments(arguments, compiler, request, instrumentation, installation), "|") +
         "|";
}
std::string gcc(std::string_view line) { return instrumented(Dialect::gnu, Family::gcc, line); }
std::string clang(std::string_view line) { return instrumented(Dialect::gnu, Family::clang, line); }
std::string nvcc_command(std::string_view line) { return instrumented(Dialect::nvcc, Family::gcc, line); }

TEST(AddedArguments, CompilingGetsHooksAndHeadersButNothingForTheLinker) {
  EXPECT_THAT(gcc("-c a.c"), AllOf(HasSubstr("|-mfentry|"), HasSubstr("|-isystem|/my prefix/include|"),
                                   Not(HasSubstr("|-Wl,")), Not(HasSubstr("|-L"))));
  EXPECT_EQ(clang("-c a.s"), "|-c|a.s|");
  EXPECT_EQ(gcc("-E a.c"), "|-E|a.c|-isystem|/my prefix/include|");
}

TEST(AddedArguments, LineTablesAreAddedOnlyIfTheUserChoseNoLevel) {
  EXPECT_THAT(gcc("-c a.c"), HasSubstr("|-g1|"));
  EXPECT_THAT(gcc("-g0 -c a.c"), Not(HasSubstr("|-g1|")));
}

TEST(AddedArguments, DeviceCodeGetsLinesUnlessItHasThem) {
  EXPECT_THAT(nvcc_command("-c a.cu"), EndsWith("|-lineinfo|"));
  EXPECT_THAT(nvcc_command("-x cu -dc a.cpp"), EndsWith("|-lineinfo|"));
  for (const char* line :
       {"-G -c a.cu", "--device-debug a.cu", "--generate-line-info a.cu", "a.cpp", "-ptx a.cu"})
    EXPECT_THAT(nvcc_command(line), Not(HasSubstr("|-lineinfo|"))) << line;
}

TEST(AddedArguments, OnlyGccNeedsTheHooksWhileLinkingObjects) {
  EXPECT_THAT(gcc("-flto a.o"), HasSubstr("|-mfentry|"));
  EXPECT_THAT(clang("-flto a.o"), Not(HasSubstr("-fxray-instrument")));
}

TEST(AddedArguments, HookFlagsReachOnlyTheHostCompiler) {
  EXPECT_THAT(nvcc_command("-c a.cu"), HasSubstr("|-Xcompiler=-mfentry|"));
  EXPECT_THAT(clang("-c a.cu"), HasSubstr("|-Xarch_host|-Wp,-fxray-instrument|"));
}

TEST(AddedArguments, TheyGoBeforeClangsDoubleDash) {
  EXPECT_THAT(clang("-c -- -a.c"), AllOf(HasSubstr("|-c|-isystem|"), EndsWith("|--|-a.c|")));
}

TEST(Options, AreTakenOutWhereverTheyStand) {
  Words words =
      words_of("--gpucc-functions=all gcc --gpucc-filter=a=b -c --gpucc-functions=none a.c --gpucc-show");
  const Options options = take_options(words);
  EXPECT_THAT(words, ElementsAre("gcc", "-c", "a.c"));
  EXPECT_EQ(options.functions, Functions::none);
  EXPECT_EQ(options.filter, "a=b");
  EXPECT_TRUE(options.shows);
}

TEST(Options, AWrongOneIsNamedWithTheRemedy) {
  const std::pair<const char*, const char*> cases[] = {
      {"--gpucc-function=all", "did you mean --gpucc-functions?"},
      {"--gpucc-functions=some", "give default, all or none"},
      {"--gpucc-filter", "write --gpucc-filter=FILE"},
      {"--gpucc-filter=", "write --gpucc-filter=FILE"},
      {"--gpucc-show=1", "write --gpucc-show"}};
  for (const auto& [word, remedy] : cases) {
    Words words = {word};
    EXPECT_THAT(message_of<std::invalid_argument>([&] { take_options(words); }),
                AllOf(HasSubstr(word), EndsWith(remedy)));
  }
}

TEST(Probes, AreToldFromAProjectsOwnFiles) {
  const auto probe = [](const char* folder, const char* line) {
    return is_build_check(read_request(Dialect::gnu, words_of(line)), folder);
  };
  EXPECT_TRUE(probe("/b", "-o conftest conftest.c"));
  EXPECT_TRUE(probe("/b/CMakeFiles/3.25.1/CompilerIdC", "CMakeCCompilerId.c"));
  EXPECT_TRUE(probe("/b/own folder", "-c /s/check.c -o CMakeFiles/cmTC_1a2b3.dir/check.c.o"));
  EXPECT_TRUE(probe("/b", "/b/meson-private/tmp1/testfile.c"));
  EXPECT_FALSE(probe("/b", "-c /s/a.c -o CMakeFiles/app.dir/a.c.o"));
  EXPECT_FALSE(probe("/home/CompilerIdeas", "conftests.c"));
}

std::string chosen(const std::string& line, const std::string& preferred = "") {
  return joined(invocation_of(words_of(line), preferred, "/b").command(), " ");
}

TEST(Invocation, TheCompilerIsNamedOrPreferredOrChosenByTheSources) {
  EXPECT_EQ(chosen("gpucc /x/gpucc my-cc a.c", "clang"), "my-cc a.c");
  EXPECT_EQ(chosen("a.c", "my-cc --flag"), "my-cc --flag a.c");
  EXPECT_EQ(chosen("a.c", "gpucc"), "gcc a.c");
  EXPECT_EQ(chosen("a.c b.cpp"), "g++ a.c b.cpp");
  EXPECT_EQ(chosen("-x c++ -c a.cu"), "g++ -x c++ -c a.cu");
  EXPECT_EQ(chosen("a.f90 b.cpp"), "gfortran a.f90 b.cpp -lstdc++");
  EXPECT_THAT(chosen("-arch=sm_90 -c a.cpp"), EndsWith("nvcc -arch=sm_90 -c a.cpp"));
  EXPECT_THAT(chosen("-Wall a.cu @more"),
              EndsWith("nvcc -forward-unknown-to-host-compiler -Wall a.cu --options-file=more"));
  EXPECT_EQ(invocation_of(words_of("ccache my-cc -c a.c"), "", "/b").compiler, "my-cc");
}

TEST(Invocation, ObjectsAreLinkedByTheCompilerWhoseLibraryTheyCall) {
  const ScratchFolder scratch;
  const std::string cuda = "'" + scratch.write("a.o", "\1__cudaRegisterFatBinary") + "'";
  const std::string fortran = "'" + scratch.write("b.a", "\1_gfortran_st_write") + "'";
  EXPECT_THAT(chosen(cuda + " " + fortran), AllOf(HasSubstr("nvcc /"), EndsWith(" -lgfortran")));
  EXPECT_THAT(chosen(cuda + " -lcudart_static"), testing::StartsWith("g++ "));
  EXPECT_THAT(chosen(fortran), testing::StartsWith("gfortran "));
}

TEST(Filter, ALibrarysFunctionIsToldByItsNamespace) {
  // std::min<int>, std::vector<int>::size() const, a lambda in std::f(), thrust::g() and cuda::std::h().
  for (const char* symbol : {"_ZSt3minIiERKT_S2_S2_", "_ZNKSt6vectorIiSaIiEE4sizeEv", "_ZZSt1fvENKUlvE_clEv",
                             "_ZN6thrust1gEv", "_ZN4cuda3std1hEv"})
    EXPECT_TRUE(is_library_function(symbol)) << symbol;
  // thrust(double), cuda::launch(), f(std::vector<int>), a lambda in main, and a C function.
  for (const char* symbol :
       {"_Z6thrustd", "_ZN4cuda6launchEv", "_Z1fSt6vectorIiSaIiEE", "_ZZ4mainENKUlvE_clEv", "Start", "_Z"})
    EXPECT_FALSE(is_library_function(symbol)) << symbol;
}

TEST(Filter, GccsListsGetWhatTheyCanHoldAndTheRestIsReported) {
  const auto arrange = [](const std::string& entries, Words& flags) {
    Instrumentation instrumentation{Hooks::gcc_all};
    const SelectFile file("BEGIN_EXCLUDE_LIST\n" + entries + "\nEND_EXCLUDE_LIST", "select");
    const Filtering filtering =
        arrange_filter(file, read_request(Dialect::gnu, Words{"a.cpp"}), false, instrumentation);
    flags = instrumentation.host_flags;
    return filtering.shortfall;
  };
  Words flags;
  EXPECT_EQ(arrange("std::vector<int> *grid::at(int, int) const\nsmall_#", flags), "");
  EXPECT_THAT(flags, ElementsAre(EndsWith("-function-list=grid::at"), EndsWith("-function-list=small_")));
  for (const char* entry : {"a#b", "grid::operator()(int)", "int twice<int>(int)", "\"#\""}) {
    EXPECT_NE(arrange(entry, flags), "") << entry;
    EXPECT_THAT(flags, IsEmpty()) << entry;
  }
}

}  // namespace
}  // namespace gpuprof::gpucc
