#include "gpucc/assembly_hooks.hpp"

#include <gmock/gmock.h>

namespace gpuprof::gpucc {
namespace {

using testing::HasSubstr;

// As GCC writes one for Arm under -dp.
std::string arm_function(const std::string& body) {
  return "\t.type\tf, %function\nf:\n\t.cfi_startproc\n"
         "\tstp\tx29, x30, [sp, -16]!\t// 1\t[c=0 l=4]  storewb_pairdi_di\n" +
         body + "\t.cfi_endproc\n\t.size\tf, .-f\n";
}
constexpr const char* kArmMark = "\tbl\t_mcount\t\t// 2\t[c=0 l=4]  *call_insn/1\n";
constexpr const char* kArmReturn = "\tret\t\t// 3\t[c=0 l=4]  *do_return\n";

TEST(AssemblyHooks, LeaveAFunctionWithoutAMarkAlone) {
  EXPECT_EQ(with_hooks(arm_function(kArmReturn), false), arm_function(kArmReturn));
}

TEST(AssemblyHooks, KeepTheDistancesInsideAnArmFunction) {
  const std::string hooked =
      with_hooks(arm_function(kArmMark + (kArmReturn + std::string(".L2:\n")) + kArmReturn), false);
  EXPECT_THAT(hooked,
              HasSubstr("storewb_pairdi_di\n\tnop\n\tb\t.Lgpuprof_exit0\n.L2:\n\tb\t.Lgpuprof_exit1\n"));
}

TEST(AssemblyHooks, SaveTheRegisterOfATailCall) {
  const std::string jump = "\tbr\tx17\t\t// 3\t[c=4 l=4]  *sibcall_insn/0\n";
  EXPECT_THAT(with_hooks(arm_function(kArmMark + jump), false), HasSubstr("\tldp\tx17, x30, [sp], 16\n"));
}

TEST(AssemblyHooks, LeaveJumpTablesAndAsmStatementsAlone) {
  const std::string jumps =
      "\tbr\tx16\t\t// 3\t[c=4 l=4]  indirect_jump\n#APP\n" + (kArmReturn + std::string("#NO_APP\n"));
  EXPECT_THAT(with_hooks(arm_function(kArmMark + jumps), false), HasSubstr(jumps));
}

TEST(AssemblyHooks, ReachTheFunctionsAfterAnIfunc) {
  EXPECT_THAT(with_hooks("\t.type\tg, %gnu_indirect_function\n" + arm_function(kArmMark), false),
              HasSubstr("\tbl\tgpuprof_enter\n"));
}

}  // namespace
}  // namespace gpuprof::gpucc
