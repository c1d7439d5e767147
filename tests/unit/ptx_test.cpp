#include <gmock/gmock.h>

#include "probes/ptx/assembler_report.hpp"
#include "probes/ptx/twins.hpp"

namespace gpuprof::ptx {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

std::string kernel_with(const std::string& body, const std::string& parameters = "") {
  return ".version 8.0\n.target sm_90\n.visible .entry k(" + parameters + ")\n.maxntid 32, 1, 1\n{\n" + body +
         "\n}\n";
}

// The twin's own statements, between its probes.
std::string twin_body(const std::string& body) {
  const std::string text = add_twins(kernel_with(body), Detail::kernels).text;
  // The probe at the entry ends in an empty line.
  const size_t start = text.find("\n\n", text.find("%gpuprof_entered")) + 2;
  return text.substr(start, text.find("\n$gpuprof_exit0:") - start);
}

std::string refusal_of(const std::string& text) {
  const Twinned twinned = add_twins(text, Detail::kernels);
  if (twinned.refusals.empty()) return "";
  EXPECT_EQ(twinned.text, text);
  return twinned.refusals.front().kernel + ": " + twinned.refusals.front().reason;
}

TEST(Ptx, ATwinKeepsLinkageAndBoundsAndHasOneMoreParameter) {
  const std::string text = kernel_with("ret;", ".param .u64 p");
  const std::string twinned = add_twins(text, Detail::blocks).text;
  EXPECT_TRUE(twinned.starts_with(text));
  EXPECT_THAT(twinned, HasSubstr(".visible .entry k__gpuprof1_1_blocks(.param .u64 p\t, .param .align 8 .b8 "
                                 "gpuprof_probe[32]\n)\n.maxntid 32, 1, 1\n{"));
  EXPECT_EQ(add_twins(twinned, Detail::kernels).text, twinned);
  EXPECT_EQ(remove_twins(twinned, "").text, text + "\n");
}

TEST(Ptx, ATwinsNameTellsHowManyParametersItsKernelHas) {
  for (const auto& [parameters, name] :
       {std::pair("", "k__gpuprof1_0("),
        {".param .align 8 .b8 a[40], .param .u64 .ptr .align 1 b", "k__gpuprof1_2("}})
    EXPECT_THAT(add_twins(kernel_with("ret;", parameters), Detail::kernels).text, HasSubstr(name));
  EXPECT_EQ(kernel_of_twin("k__gpuprof1_12_blocks"), "k");
  for (const char* name : {"k", "k__gpuprof1_", "k__gpuprof1_blocks", "k__gpuprof1_2x"})
    EXPECT_EQ(kernel_of_twin(name), "") << name;
}

TEST(Ptx, WaysOutShareAProbeUnlessThreadsMayWaitForEachOther) {
  const std::string ways = "@%p bra A;\n@!%q ret;\n@%r bra B;\nWORK;\nA:\nB: bra.uni C;\nC:\nexit;";
  EXPECT_EQ(twin_body(ways),
            "@%p bra $gpuprof_exit0;\n@!%q bra $gpuprof_exit0;\n@%r bra $gpuprof_exit0;\nWORK;\nA:\nB: bra "
            "$gpuprof_exit0;\nC:\nbra $gpuprof_exit0;");
  for (const std::string wait : {"bar.sync 0;", "shfl.sync.up.b32 a, b, 1, 0, -1;", "call f, ();"}) {
    EXPECT_EQ(
        twin_body(wait + ways),
        wait +
            "@%p bra $gpuprof_exit1;\n@!%q bra $gpuprof_exit2;\n@%r bra $gpuprof_exit3;\nWORK;\nA:\nB: bra "
            "$gpuprof_exit4;\nC:\nbra $gpuprof_exit5;");
  }
}

TEST(Ptx, WhatOnlyLooksLikeAWayOutStays) {
  for (const char* body :
       {"// ret; }\r\n/* exit; { */ .pragma \"ret; }\";\n.loc 1 2 3\nld.shared::cta.v2.u32 {ret, b}, [a];",
        "L: @%p bra L;\nWORK;", "{ A: WORK; @%p bra A; }\nA:"})
    EXPECT_EQ(twin_body(body), body);
  EXPECT_EQ(twin_body("bra A;\nA: @%p ret;\nWORK;"), "bra A;\nA: @%p bra $gpuprof_exit0;\nWORK;");
}

TEST(Ptx, KernelsThatATwinCouldNotReplaceAreNamed) {
  const std::string leaves =
      ".func (.param .b32 r) deep() { exit; }\n.func near() { call (x), deep, (); ret; }\n";
  EXPECT_EQ(refusal_of(leaves + kernel_with("call.uni near, ();")),
            "k: a function that it calls ends the thread");
  EXPECT_THAT(refusal_of(leaves + kernel_with("p: .callprototype _ (); call %rd1, (), p;")),
              HasSubstr("ends the thread"));
  EXPECT_EQ(refusal_of(leaves + kernel_with("ret;")), "");
  EXPECT_THAT(refusal_of(kernel_with("setmaxnreg.inc.sync.aligned.u32 232;")), HasSubstr("setmaxnreg"));
  EXPECT_THAT(refusal_of(kernel_with("call (r), __cudaCDP2LaunchDeviceV2, (a);")),
              HasSubstr("launches kernels"));
  EXPECT_THAT(refusal_of(kernel_with(".global .u32 count;")), HasSubstr("variable"));
  EXPECT_THAT(refusal_of(kernel_with("", ".param .align 8 .b8 p[32760]")), HasSubstr("no room"));
  EXPECT_EQ(refusal_of(kernel_with("", ".param .align 8 .b8 p[32000]")), "");
}

TEST(Ptx, DeclarationsGetNoTwinAndTextThatIsCutShortIsRefused) {
  const std::string declarations = ".extern .entry far(.param .u32 a);\n.global .b8 s[2] = {1, 2};\n";
  EXPECT_EQ(add_twins(declarations, Detail::kernels).text, declarations);
  const std::string text = kernel_with("{ @%p bra A; }\nA: ret;", ".param .u64 p");
  for (size_t length = text.find(".entry") + 6; length <= text.rfind('}'); ++length)
    EXPECT_THROW(add_twins(text.substr(0, length), Detail::kernels), std::runtime_error) << length;
}

std::string report_of(const std::string& name, const std::string& target, int registers, int spilled = 0) {
  return "ptxas info    : Compiling entry function '" + name + "' for '" + target +
         "'\nptxas info    : Function properties for " + name + "\n    0 bytes stack frame, " +
         std::to_string(spilled) + " bytes spill stores, 0 bytes spill loads\nptxas info    : Used " +
         std::to_string(registers) + " registers, used 0 barriers\n";
}

TEST(Ptx, ATwinIsReportedOnlyIfItsRegistersCostWarps) {
  const auto costs = [](const char* target, int before, int after, int spilled = 0) {
    return costs_of_twins(report_of("_Z1kv__gpuprof1_0", target, after, spilled) +
                          report_of("_Z1kv", target, before));
  };
  // 65,536 registers hold 64 warps at 32 a thread, and 51 at 40, of which four schedulers take 48.
  EXPECT_THAT(
      costs("sm_90", 32, 33),
      ElementsAre(
          "probes lower the occupancy of k() for sm_90: 33 registers for 32, so at most 48 warps for 64"));
  EXPECT_THAT(costs("sm_86", 32, 33), IsEmpty());
  EXPECT_THAT(costs("sm_90", 33, 40), IsEmpty());
  EXPECT_THAT(costs("sm_90", 64, 64, 8), ElementsAre(HasSubstr("spill 8 bytes")));
}

TEST(Ptx, TheUserSeesWhatPtxasSaysOfTheirOwnKernels) {
  const std::string warning =
      "ptxas warning : Stack size for entry function 'k' cannot be statically determined\n";
  const std::string report = report_of("k__gpuprof1_0", "sm_90", 12) + "ptxas warning : 'k__gpuprof1_0'\n" +
                             report_of("k", "sm_90", 8) + warning;
  EXPECT_EQ(without_our_lines(report, true), report_of("k", "sm_90", 8) + warning);
  EXPECT_EQ(without_our_lines(report, false), warning);
}

}  // namespace
}  // namespace gpuprof::ptx
