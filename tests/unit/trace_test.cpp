#include <map>
#include <set>

#include "common/source_files.hpp"
#include "decode/clock_map.hpp"
#include "decode/id_set.hpp"
#include "support.hpp"
#include "symbols/names.hpp"

namespace gpuprof::decode {
namespace {

using namespace symbols;

using spool::ClockSample;

ClockSample sample(uint64_t ticks, uint64_t nanoseconds) {
  return {.ticks = ticks, .nanoseconds = nanoseconds};
}

// A third of a nanosecond a tick, then one, and so a half overall.
ClockMap bent_clock() { return ClockMap({sample(5000, 11'000), sample(2000, 10'000), sample(6000, 12'000)}); }

TEST(ClockMap, FollowsTheLineBetweenNeighbouringSamples) {
  ClockMap clock = bent_clock();
  EXPECT_EQ(clock.nanoseconds(2000), 10'000U);
  EXPECT_EQ(clock.nanoseconds(2003), 10'001U);
  EXPECT_EQ(clock.nanoseconds(4999), 10'999U);
  EXPECT_EQ(clock.nanoseconds(5000), 11'000U);
  EXPECT_EQ(clock.nanoseconds(5500), 11'500U);
  EXPECT_EQ(clock.nanoseconds(3500), 10'500U);
}

TEST(ClockMap, ExtrapolatesWithTheSlopeOverAllSamples) {
  ClockMap clock = bent_clock();
  EXPECT_EQ(clock.nanoseconds(6000), 12'000U);
  EXPECT_EQ(clock.nanoseconds(8000), 13'000U);
  EXPECT_EQ(clock.nanoseconds(1000), 9500U);
}

TEST(ClockMap, StopsAtZeroBeforeTheFirstSample) {
  ClockMap clock({sample(1000, 10), sample(2000, 1010)});
  EXPECT_EQ(clock.nanoseconds(995), 5U);
  EXPECT_EQ(clock.nanoseconds(0), 0U);
}

TEST(ClockMap, WithNoSlopeKnownATickIsANanosecond) {
  EXPECT_EQ(ClockMap(std::vector<ClockSample>()).nanoseconds(123), 123U);
  EXPECT_EQ(ClockMap({sample(100, 5000)}).nanoseconds(150), 5050U);
  EXPECT_EQ(ClockMap({sample(100, 5000), sample(100, 5000)}).nanoseconds(50), 4950U);
}

TEST(ClockMap, IgnoresASampleThatGoesBack) {
  EXPECT_EQ(ClockMap({sample(0, 1000), sample(50, 900), sample(100, 1200)}).nanoseconds(50), 1100U);
}

TEST(ClockMap, IsExactOverADayOnAHostThatHasRunForAYear) {
  constexpr uint64_t kDay = 86'400'000'000'000;
  constexpr uint64_t kYear = 365 * kDay;
  ClockMap clock({sample(3 * kYear, kYear), sample(3 * (kYear + kDay), kYear + kDay)});
  for (const uint64_t elapsed : {uint64_t{1}, kDay / 2 + 1, kDay - 1})
    EXPECT_EQ(clock.nanoseconds(3 * (kYear + elapsed)), kYear + elapsed);
}

TEST(ClockMap, NeverFallsAndDoesNotDependOnEarlierQuestions) {
  for (uint64_t seed = 0; seed < 300; ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    Random random(seed);
    const uint64_t step = uint64_t{4} << random.below(36);
    std::vector<ClockSample> samples;
    std::vector<uint64_t> questions;
    for (uint64_t i = 1; i <= 10; ++i) {
      // The noise is wider than a step, so some samples go back.
      const uint64_t ticks = 2 * i * step + random.below(step);
      samples.push_back(sample(ticks, i * step + random.below(2 * step)));
      questions.insert(questions.end(), {ticks - 1, ticks, ticks + 1, random.below(30 * step)});
    }
    ClockMap asked_in_order(samples);
    ClockMap asked_at_random(samples);
    std::map<uint64_t, uint64_t> answers;
    for (const uint64_t ticks : questions) answers[ticks] = asked_at_random.nanoseconds(ticks);
    uint64_t previous = 0;
    for (const auto& [ticks, answer] : answers) {
      ASSERT_EQ(asked_in_order.nanoseconds(ticks), answer) << ticks;
      ASSERT_GE(answer, previous) << ticks;
      previous = answer;
    }
  }
}

TEST(IdSet, AgreesWithStdSet) {
  Random random(1);
  IdSet ids;
  EXPECT_FALSE(ids.contains(0));
  std::set<uint32_t> expected = {0, 65'535, 65'536, UINT32_MAX};
  while (expected.size() < 500) expected.insert(static_cast<uint32_t>(random.of_any_width()));
  for (const uint32_t id : expected) ids.insert(id);
  for (const uint32_t id : expected) {
    for (const uint32_t near : {id, id - 1, id + 1, id + 65'536})
      ASSERT_EQ(ids.contains(near), expected.contains(near)) << near;
  }
}

// The readable names are c++filt's.
TEST(Names, OnlyValidCxxSymbolsAreDemangled) {
  EXPECT_EQ(demangled("_ZN6solver4stepEPdi"), "solver::step(double*, int)");
  EXPECT_EQ(demangled("_Z4axpyIfEvT_PS0_"), "void axpy<float>(float, float*)");
  for (const char* symbol : {"f", "main", "_Z99short", ""}) EXPECT_EQ(demangled(symbol), symbol);
}

TEST(Names, ACompilersCopyHasTheNameOfItsFunction) {
  const std::pair<std::string, bool> is_part_by_suffix[] = {
      {"", false},          {".cold", false},  {".constprop.0.isra.0", false},
      {".llvm.123", false}, {".part.0", true}, {".isra.0.part.1", true}};
  for (const auto& [suffix, is_part] : is_part_by_suffix) {
    const FunctionName name = name_of_function("_ZN6solver4stepEPdi" + suffix);
    EXPECT_EQ(name.readable, "solver::step(double*, int)") << suffix;
    EXPECT_EQ(name.mangled, "_ZN6solver4stepEPdi") << suffix;
    EXPECT_EQ(name.is_part, is_part) << suffix;
  }
}

TEST(Names, DotsInsideANameStay) {
  for (const char* symbol : {"main.work", "sort.(*Slice).Less", "slices.partition[go.shape.int]"})
    EXPECT_EQ(name_of_function(symbol).readable, symbol);
  for (const char* symbol : {"step.0", "step.cold", "step.isra.0.part.1", "step.avx2", "step.__uniq.17"})
    EXPECT_EQ(name_of_function(symbol).readable, "step");
}

TEST(Names, OpenMpRegionsStayApartFromTheirFunction) {
  const FunctionName name = name_of_function("main._omp_fn.12.cold");
  EXPECT_EQ(name.readable, "main [OpenMP region 12]");
  EXPECT_EQ(name.mangled, "main._omp_fn.12");
  EXPECT_EQ(name_of_function("_Z5solvei.omp_outlined").readable, "solve(int) [OpenMP region]");
  EXPECT_EQ(name_of_function("main.omp_outlined.3").readable, "main [OpenMP region 3]");
  EXPECT_EQ(name_of_function(".omp_outlined.").readable, ".omp_outlined");
}

TEST(Names, ALibrarysCallerOfALambdaHasItsName) {
  const FunctionName handler =
      name_of_function("_ZNSt17_Function_handlerIFvSt4pairIiiEEZ4mainEUlT_E_E9_M_invokeERKSt9_Any_dataOS1_");
  EXPECT_EQ(handler.readable, "main::{lambda(auto:1)#1}");
  EXPECT_TRUE(handler.is_invoker);
  EXPECT_EQ(
      name_of_function("_ZNSt6thread11_State_implINS_8_InvokerISt5tupleIJZ4mainE3$_2EEEEE6_M_runEv").readable,
      "main::$_2");
  EXPECT_FALSE(name_of_function("_ZN6solver7executeEv").is_invoker);
}

TEST(Names, CythonsAreThoseOfItsSource) {
  EXPECT_EQ(name_of_function("__pyx_f_4heat_5_grid_relax_row").readable, "heat._grid.relax_row");
  EXPECT_EQ(name_of_function("__pyx_fuse_1_0__pyx_f_4heat_relax").readable, "heat.relax");
  EXPECT_EQ(name_of_function("__pyx_pw_4heat_4Grid_19step").readable, "heat.Grid.step");
  for (const char* other : {"__pyx_f_", "__pyx_f_99x", "__pyx_tp_new_4heat_Grid"})
    EXPECT_EQ(name_of_function(other).readable, other);
}

TEST(Names, AFortranProcedureIsNamedByItsModule) {
  EXPECT_EQ(name_of_function("__heat_grid_MOD_step.isra.0").readable, "heat_grid::step");
  EXPECT_EQ(name_of_function("add_MOD_seven").readable, "add_MOD_seven");
}

TEST(Names, GeneratedFunctionsAreToldFromTheProgrammers) {
  for (const char* name :
       {"_Z25__device_stub__Z4axpyfPffPf", "_GLOBAL__sub_I_main", "__sti____cudaRegisterAll"})
    EXPECT_TRUE(is_generated_function(name)) << name;
  for (const char* name : {"main", "device_stub", "register_all"})
    EXPECT_FALSE(is_generated_function(name)) << name;
  EXPECT_TRUE(is_launch_stub("_Z25__device_stub__Z4axpyfPffPf"));
  EXPECT_FALSE(is_launch_stub("_Z4axpyfPf"));
}

TEST(Names, HeadersOfTheSystemAndToolkitAreForeignWhereverInstalled) {
  for (const char* path :
       {"/usr/include/stdlib.h", "/opt/gcc/include/c++/12/vector", "/usr/local/cuda/include/cuda_fp16.h",
        "/opt/sdk/targets/sbsa-linux/include/cuda_fp16.h", "/opt/sdk/include/thrust/sort.h",
        "/usr/local/cuda-13.0/include/vector_types.h", "tmpxft_0001-6_app.cudafe1.stub.c"})
    EXPECT_TRUE(is_foreign_file(path)) << path;
  for (const char* path :
       {"app.cu", "/home/me/cuda/app.cu", "/home/me/usr/include/grid.h", "/home/me/include/cube/face.h",
        "/home/me/targets/app.c", "/home/me/cuda-samples/include/helper.h"})
    EXPECT_FALSE(is_foreign_file(path)) << path;
}

TEST(Names, OnlyAFunctionsOutermostScopeMakesItForeign) {
  for (const char* symbol :
       {"_ZNKSt6vectorIiSaIiEE4sizeEv", "_ZN6thrust4sortEv", "_ZN4cuda3std4swapEv", "_ZNSo5flushEv"})
    EXPECT_TRUE(is_foreign_function(symbol)) << demangled(symbol);
  for (const char* symbol :
       {"_ZN4cube4faceEv", "_ZN5Stack4pushEi", "_Z5solveSt6vectorIiSaIiEE", "Start", "_Z"})
    EXPECT_FALSE(is_foreign_function(symbol)) << demangled(symbol);
}

}  // namespace
}  // namespace gpuprof::decode
