#include <gtest/gtest.h>

#include "analysis/counter_kinds.hpp"
#include "common/demangle.hpp"
#include "report/tables/units.hpp"

namespace gpuprof {
namespace {

// These are short enough for the C++ library, which so gives the expected text.
TEST(Demangling, SpellsNamesAsTheLibraryDoes) {
  for (const std::string symbol : {
           "_Z5scalePff",
           "_ZN7cutlass6KernelINS_4gemm5ShapeILi128ELin4ELb1ELj7ELm8EEEEEvNT_6ParamsE",
           "_ZN12_GLOBAL__N_13fooIN4cute5tupleIJNS1_1CILi1EEES4_EEELNS1_4ModeE2EEEvPKT_RS7_",
           "_Z6launchIZ4stepIdEvT_EUliE0_EviS1_",
           "_Z4callIJiRfEEvDpOT_",
           "_Z4callIJEEviDpT_",
           "_Z3runIXadL_Z4bodyiEEEvv",
           "_Z5applyPFviEPA3_A4_fM4GridKFdvE",
           "_ZNSt6vectorIiSaIiEEC2ERKS1_",
           "_ZZ4mainENKUlT_E_clIiEEDaS_",
           "_ZN4Grid4nameB5cxx11Ev",
       }) {
    EXPECT_EQ(demangled_at_any_length(symbol), demangled(symbol));
  }
}

TEST(Demangling, ReadsLongAndDeepNames) {
  std::string symbol = "_Z6kernelI";
  std::string expected = "void kernel<";
  constexpr int kDepth = 300;
  for (int i = 0; i < kDepth; ++i) {
    symbol += "4WrapI";
    expected += "Wrap<";
  }
  symbol += "f" + std::string(kDepth, 'E') + "Evi";
  expected += "float>";
  for (int i = 0; i < kDepth; ++i) expected += " >";
  EXPECT_EQ(demangled(symbol), expected + "(int)");
}

TEST(Demangling, KeepsWhatItCanOfANameThatItCannotRead) {
  EXPECT_EQ(demangled_at_any_length("_ZN2ns1fIiEEDTcl1gfp_EET_"), "ns::f<int>(...)");
  EXPECT_EQ(demangled("_ZN2ns1fI" + std::string(100'000, 'P')), "ns::f<...>(...)");
  EXPECT_EQ(demangled("_Z99short"), "_Z99short");
  // Each argument is twice as long as the last.
  std::string doubling = "_Z1fI1AIiiE";
  for (const char last : std::string("123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"))
    doubling += std::string("S0_IS") + last + "_S" + last + "_E";
  EXPECT_EQ(demangled_at_any_length(doubling + "Evv"), "f<...>(...)");
}

TEST(CounterKinds, FollowFromOurNamesAndCuptis) {
  for (const auto& [name, unit, group] : std::initializer_list<std::array<std::string_view, 3>>{
           {"flops_fp64", "flop", "arithmetic"},
           {"fma_pipe_instructions", "instruction", "instructions"},
           {"dram_read_bytes", "byte", "memory"},
           {"l2_hit_rate", "percent", "memory"},
           {"eligible_warps", "warp/cycle", "occupancy"},
           {"stall_barrier", "percent", "stalls"},
           {"dram__bytes_read.sum.per_second", "byte/second", "memory"},
           {"smsp__sass_average_data_bytes_per_sector_mem_global_op_ld.pct", "percent", "memory"},
           {"smsp__thread_inst_executed_per_inst_executed.ratio", "", "instructions"},
           {"sm__cycles_elapsed.max", "cycle", "other"},
           {"gpu__time_duration.sum", "ns", "other"},
           {"unheard of", "", "other"}}) {
    const analysis::CounterKind kind = analysis::kind_of_counter(name);
    EXPECT_EQ(kind.unit, unit) << name;
    EXPECT_EQ(analysis::kCounterGroups.at(kind.group), group) << name;
  }
}

TEST(CounterKinds, AreSpelledWithTheirUnits) {
  EXPECT_EQ(report::readable_quantity(1.5e9, "byte/second"), "1.50 GB/s");
  EXPECT_EQ(report::readable_quantity(999'600, "flop"), "1.00 Mflop");
  EXPECT_EQ(report::readable_quantity(12'340'000, "cycle"), "12.3 M cycles");
  EXPECT_EQ(report::readable_quantity(1, "warp"), "1 warp");
  EXPECT_EQ(report::readable_quantity(0.25, "warp/cycle"), "0.25 warps/cycle");
  EXPECT_EQ(report::readable_quantity(62, "percent"), "62.0%");
  EXPECT_EQ(report::readable_quantity(2500, "ns"), "2.50 us");
}

}  // namespace
}  // namespace gpuprof
