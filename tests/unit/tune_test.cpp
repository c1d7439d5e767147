#include <gtest/gtest.h>

#include <cmath>
#include <cstdlib>
#include <fstream>

#include "common/text.hpp"
#include "support.hpp"
#include "symbols/members.hpp"
#include "tune/deviation.hpp"
#include "tune/driver/outputs.hpp"
#include "tune/search/constraint.hpp"
#include "tune/search/gain.hpp"
#include "tune/search/strategy.hpp"
#include "tune/variants/free_axes.hpp"
#include "tune/variants/parameters.hpp"
#include "tune/variants/rewrite.hpp"
#include "tune/variants/source_changes.hpp"

namespace gpuprof::tune {
namespace {

// %rd1 and %rd2 are its pointers. %r1 to %r4 are threadIdx, blockIdx, blockDim and gridDim in x.
struct SampleKernel {
  explicit SampleKernel(const std::string& body)
      : text(
            ".version 8.0\n.target sm_90\n.visible .entry k(.param .u64 k_param_0, .param .u64 k_param_1, "
            ".param .u32 k_param_2)\n{\n"
            "ld.param.u64 %rd1, [k_param_0]; ld.param.u64 %rd2, [k_param_1]; ld.param.u32 %r9, [k_param_2];\n"
            "mov.u32 %r1, %tid.x; mov.u32 %r2, %ctaid.x; mov.u32 %r3, %ntid.x; mov.u32 %r4, %nctaid.x;\n" +
            body + "\nret;\n}\n") {}

  std::string text;
  ptx::Module module{text};
  KernelCode code{module, text, "k"};
};

bool is_free_with(const std::string& index) {
  return free_axes(SampleKernel(index + " st.global.u32 [%rd1], %r5;").code)[0];
}

TEST(Tuning, ABlockMayChangeIfOnlyTheGlobalIndexAndTheGridsSizeAreUsed) {
  EXPECT_TRUE(is_free_with("mad.lo.s32 %r5, %r2, %r3, %r1;"));
  EXPECT_TRUE(is_free_with("mul.lo.s32 %r5, %r3, %r4;"));
  EXPECT_TRUE(is_free_with("add.s32 %r6, %r1, %r9; mad.lo.s32 %r5, %r3, %r2, %r6;"));
  EXPECT_TRUE(is_free_with("mul.lo.s32 %r6, %r2, %r3; shl.b32 %r7, %r6, 2; mad.lo.s32 %r5, %r1, 4, %r7;"));
  EXPECT_TRUE(
      is_free_with("mul.wide.u32 %rd5, %r2, %r3; cvt.u64.u32 %rd6, %r1; add.s64 %rd7, %rd5, %rd6; "
                   "cvt.u32.u64 %r5, %rd7;"));
}

TEST(Tuning, ABlockStaysIfTheCodeCouldTell) {
  for (const char* index : {"mad.lo.s32 %r5, %r2, 256, %r1;", "mov.u32 %r5, %r1;", "mov.u32 %r5, %r3;",
                            "mad.lo.s32 %r5, %r2, %r3, %r1; setp.eq.u32 %p1, %r1, 0;",
                            "mul.lo.s32 %r6, %r2, %r3; shl.b32 %r7, %r6, 1; add.s32 %r5, %r7, %r1;",
                            "mad.lo.s32 %r5, %r2, %r3, %r1; bar.sync 0;",
                            "mad.lo.s32 %r6, %r2, %r3, %r1; shfl.sync.down.b32 %r5, %r6, 1, 31, -1;",
                            "mov.u32 %r6, %r1; add.s32 %r6, %r6, 1; mad.lo.s32 %r5, %r2, %r3, %r6;",
                            "bra b; a: add.s32 %r5, %r6, 0; bra c; b: add.s32 %r6, %r1, 0; bra a; c:",
                            ("mov.u32 %r8, 1; mul.lo.s32 %r6, %r1, %r8; mov.u32 %r8, 2; mul.lo.s32 %r7, %r2, "
                             "%r3; mad.lo.s32 %r5, %r7, %r8, %r6;"),
                            "mov.u32 %r5, %laneid;"})
    EXPECT_FALSE(is_free_with(index)) << index;
}

TEST(Tuning, AStoreIsTracedToItsArgumentsOrToNothing) {
  const SampleKernel indexed(
      "ld.global.u64 %rd3, [%rd1]; shl.b64 %rd4, %rd3, 2; add.s64 %rd5, %rd2, %rd4; st.global.u32 [%rd5], "
      "%r1;");
  const PointerUses uses(indexed.code);
  EXPECT_EQ(uses.written, (std::set<Slot>{{1, 0, 8}}));
  EXPECT_EQ(uses.loads.begin()->second, (std::set<Slot>{{0, 0, 8}}));
  EXPECT_FALSE(uses.writes_anywhere);
  EXPECT_TRUE(PointerUses(SampleKernel("ld.global.u64 %rd3, [%rd1]; st.global.u32 [%rd3], %r1;").code)
                  .writes_anywhere);
  const SampleKernel swapping("mov.u64 %rd3, %rd1; a: st.global.u32 [%rd3], %r1; mov.u64 %rd3, %rd2; bra a;");
  EXPECT_EQ(PointerUses(swapping.code).written.size(), 2);
}

TEST(Tuning, AVariantHasItsChangesAndRefusesThoseThatAreNotProved) {
  const SampleKernel kernel(
      "mad.lo.s32 %r5, %r2, %r3, %r1; ld.global.u32 %r6, [%rd1]; st.global.u32 [%rd2], %r5;");
  TunedKernel tuned{
      "k", "", 90, "", {8, 8, 4}, {32, 1, 1}, {{256, 1, 1}, {{{2, 0, 4}, 7}}, {{0, 0, 8}}, {{1, 0, 8}}}};
  const std::string text = variant_text(kernel.code, tuned);
  for (const char* part :
       {"mov.b32 %r9, 0x7;", "ld.global.nc.u32 %r6", "mov.u32 %r2, 0;", ".maxntid 256, 1, 1"})
    EXPECT_TRUE(contains(text, part)) << part << text;
  EXPECT_THROW(variant_text(SampleKernel("st.global.u32 [%rd2], %r1;").code, tuned), std::runtime_error);
  tuned.variant.written = {};
  EXPECT_THROW(variant_text(kernel.code, tuned), std::runtime_error);
}

TEST(Tuning, ALaunchThatBreaksAnAssumptionGetsNoVariant) {
  const TunedKernel tuned{
      "k", "", 90, "", {8, 8, 4}, {32, 1, 1}, {{256, 1, 1}, {{{2, 0, 4}, 7}}, {{0, 0, 8}}, {{1, 0, 8}}}};
  constexpr uint64_t kMemory = uint64_t{1} << 40U;
  const auto launch = [&](uint64_t in, uint32_t scalar, uint32_t block) {
    uint64_t out = kMemory;
    const std::array<void*, 3> arguments = {&in, &out, &scalar};
    return launch_for(tuned, {9, 2, 1}, {block, 1, 1}, arguments.data(),
                      [](uint64_t address) { return address / 4096 * 4096; });
  };
  EXPECT_EQ(launch(kMemory + 4096, 7, 32).value().grid, (Shape{2, 2, 1}));
  EXPECT_EQ(launch(kMemory + 4096, 7, 32).value().threads[0], 9 * 32);
  EXPECT_FALSE(launch(kMemory + 4000, 7, 32));
  EXPECT_FALSE(launch(kMemory + 4096, 8, 32));
  EXPECT_FALSE(launch(kMemory + 4096, 7, 64));
}

TEST(Tuning, OnlyOrdinaryNumbersMayDeviate) {
  const auto between = [](auto found, decltype(found) original) {
    return deviation_of<float>(std::as_bytes(std::span(found)), std::as_bytes(std::span(original)));
  };
  EXPECT_EQ(between(std::array{1.0F, 4.5F}, {1, 4}), 0.125);
  EXPECT_EQ(between(std::array{1000001, 5}, {1000000, 5}), INFINITY);
  EXPECT_EQ(between(std::array{NAN}, {1}), INFINITY);
}

TEST(Tuning, AnIntervalFollowsStudentsT) {
  // The logarithms of the ratios are 1 and 3 times that of 2, twice each.
  const Gain gain = gain_of(std::array{2.0, 8.0, 2.0, 8.0}, std::array{1.0, 1.0, 1.0, 1.0});
  EXPECT_DOUBLE_EQ(gain.speedup, 4);
  EXPECT_NEAR(std::log2(gain.high), 2 + 5.84 / std::sqrt(3), 1e-9);
  EXPECT_FALSE(gain.is_real());
}

TEST(Tuning, ConstraintsAreReadAsInC) {
  const std::vector<Parameter> parameters = {{"A", {"6"}}, {"T", {"float", "double"}}};
  const auto holds = [&](const char* text) {
    return Constraint(text, parameters).holds_for({{"A", "6"}, {"T", "float"}});
  };
  for (const char* text : {"A - 2 - 3 == 1", "2 + A * 2 == 14", "A / 4 == 1 && A % 4 == 2",
                           "!(A < 6) && -A < 0", "T == float", "1 || 1 / 0"})
    EXPECT_TRUE(holds(text)) << text;
  for (const char* text : {"T == double", "A / 0 >= 0", "9223372036854775807 + A < 0"})
    EXPECT_FALSE(holds(text)) << text;
  for (const char* text : {"", "A +", "(A", "A A", "A = 6"})
    EXPECT_THROW(holds(text), std::invalid_argument) << text;
}

TEST(Tuning, TheStrategyFindsTheFloorOfABowlSoonAndTriesEachPointOnce) {
  Parameter parameter{"x", {}};
  for (int value = 101; value <= 112; ++value) parameter.values.push_back(std::to_string(value));
  const Space space({parameter, {"y", parameter.values}, {"z", parameter.values}},
                    [](const Configuration&) { return true; });
  Strategy strategy(space, {}, 1);
  std::set<size_t> tried;
  size_t found_after = 0;
  while (const std::optional<size_t> index = strategy.next()) {
    ASSERT_TRUE(tried.insert(*index).second);
    const Point& point = space.points[*index];
    const double distance = std::hypot(point[0] - 3, point[1] - 8, point[2] - 5);
    if (distance == 0) found_after = tried.size();
    if (found_after == 0) strategy.tell(*index, 4 + distance);
  }
  EXPECT_EQ(tried.size(), 12 * 12 * 12);
  EXPECT_LT(found_after, tried.size() / 2 / 5);
}

TEST(Tuning, MembersOfAnArgumentHaveTheirNamesInABuildWithTypes) {
  const char* const nvcc = std::getenv("TEST_NVCC");
  if (nvcc == nullptr) GTEST_SKIP() << "TEST_NVCC is not set";
  const ScratchFolder folder;
  const std::string source = folder.path() / "k.cu";
  const std::string library = folder.path() / "k.so";
  std::ofstream(source) << R"(struct Base { int steps; };
namespace md { struct Box : Base { struct { float sides[2][3]; } cell; double* energy; }; }
template <class Real> __global__ void k(Real scale, const md::Box box) { *box.energy = scale * box.steps; }
template __global__ void k(float, md::Box);
)";
  const std::string build = std::string(nvcc) + " -O2 -g -shared -Xcompiler -fPIC " + shell_word(source) +
                            " -o " + shell_word(library);
  ASSERT_EQ(std::system(build.c_str()), 0);  // NOLINT(cert-env33-c)
  MemberNames members;
  for (const auto& [parameter, offset, bytes, path] :
       symbols::members_of_parameters(library, "__device_stub__Z1kIfEvT_N2md3BoxE"))
    members[{parameter, offset, bytes}] = path;
  EXPECT_EQ(members.size(), 1 + 2 * 3 + 1);

  TunedKernel winner;
  winner.parameter_bytes = {4, 40};
  winner.variant.block = winner.block;
  winner.variant.constants = {{{1, 0, 4}, 7, "u32"}, {{1, 4 + 4 * (3 + 1), 4}, 0, "f32"}};
  const KernelResult result{.name = "k", .file = source, .line = 3};
  EXPECT_TRUE(
      source_changes(result, winner, members).at(0).ends_with(": box.steps = 7, box.cell.sides[1][1] = 0."));
  EXPECT_TRUE(contains(source_changes(result, winner, {}).at(0), "the member at byte 20 of box = 0"));
}

TEST(Tuning, OutputsMayDifferInTimesAlone) {
  const std::vector<std::string> originals = {"sum 4.00 in 12 ms, seed 1\nTime: 3.5\nPASS\n",
                                              "sum 4.00 in 12 ms, seed 2\nTime: 3.5\nPASS\n"};
  EXPECT_FALSE(first_difference(originals, "sum 4.00 in 900 us, seed 7\nTime: 1.0\nPASS\n", 0));
  EXPECT_FALSE(first_difference(originals, "sum 4.01 in 12 ms, seed 1\nTime: 3.5\nPASS\n", 0.01));
  EXPECT_TRUE(
      first_difference(originals, "sum 4.01 in 12 ms, seed 1\nTime: 3.5\nPASS\n", 0).value().is_of_numbers);
  for (const char* wrong :
       {"sum 4.00 in 12 ms, seed 1\nTime: 3.5\nFAIL\n", "sum nan in 12 ms, seed 1\nTime: 3.5\nPASS\n", ""})
    EXPECT_FALSE(first_difference(originals, wrong, 0.01).value().is_of_numbers) << wrong;
}

}  // namespace
}  // namespace gpuprof::tune
