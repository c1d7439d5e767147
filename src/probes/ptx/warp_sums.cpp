#include "probes/ptx/warp_sums.hpp"

#include <fmt/format.h>

#include "probes/ptx/counters.hpp"

namespace gpuprof::ptx {
namespace {

// A warp's sum of counts below this has 32 bits.
constexpr uint64_t kSummable = 1U << 27U;
constexpr unsigned kFirstTargetWithRedux = 80;

// Replaces %gpuprof_a by its sum over a whole warp.
std::string sum_of_whole_warp(unsigned target) {
  if (target >= kFirstTargetWithRedux) return "\tredux.sync.add.u32 %gpuprof_a, %gpuprof_a, -1;\n";
  std::string code;
  for (unsigned step = 16; step > 0; step /= 2)
    code += fmt::format(
        "\tshfl.sync.bfly.b32 %gpuprof_b, %gpuprof_a, {}, 31, -1;\n\tadd.u32 %gpuprof_a, %gpuprof_a, "
        "%gpuprof_b;\n",
        step);
  return code;
}

// Each lane takes the sum of one counter, so that a single atomic instruction adds them all.
std::string flush_whole_warp(RegisterCounters counters, unsigned target) {
  std::string code =
      "\t{\n\t.reg .b32 %gpuprof_lane;\n\tmov.u32 %gpuprof_lane, %laneid;\n\tmov.u32 %gpuprof_c, 0;\n";
  for (uint32_t i = 0; i < counters.field_registers(); ++i) {
    code += fmt::format("\tmov.u32 %gpuprof_a, %gpuprof_fields{};\n", i) + sum_of_whole_warp(target) +
            fmt::format(R"(	sub.u32 %gpuprof_b, %gpuprof_lane, {0};
	setp.lt.u32 %gpuprof_p, %gpuprof_b, {1};
	mul.lo.u32 %gpuprof_b, %gpuprof_b, {2};
	shr.u32 %gpuprof_a, %gpuprof_a, %gpuprof_b;
	and.b32 %gpuprof_a, %gpuprof_a, {3};
	selp.u32 %gpuprof_c, %gpuprof_a, %gpuprof_c, %gpuprof_p;
)",
                        counters.wide + i * RegisterCounters::kFieldsPerRegister,
                        RegisterCounters::kFieldsPerRegister, RegisterCounters::kFieldBits,
                        (1U << RegisterCounters::kFieldBits) - 1);
  }
  for (uint32_t i = 0; i < counters.wide; ++i) {
    code += fmt::format("\tcvt.u32.u64 %gpuprof_a, %gpuprof_wide{};\n", i) + sum_of_whole_warp(target) +
            fmt::format(
                "\tsetp.eq.u32 %gpuprof_p, %gpuprof_lane, {};\n\tselp.u32 %gpuprof_c, %gpuprof_a, "
                "%gpuprof_c, %gpuprof_p;\n",
                i);
  }
  return code + R"(	.reg .b64 %gpuprof_word;
	mad.wide.u32 %gpuprof_word, %gpuprof_lane, 8, %gpuprof_words;
	cvt.u64.u32 %gpuprof_x, %gpuprof_c;
	setp.ne.u32 %gpuprof_p, %gpuprof_c, 0;
	@%gpuprof_p red.global.add.u64 [%gpuprof_word], %gpuprof_x;
	}
)";
}

// The lanes with %gpuprof_leads add what is not 0.
std::string add_to_word(uint32_t word, const char* amount) {
  return fmt::format(R"(	setp.ne.and.u32 %gpuprof_p, {0}, 0, %gpuprof_leads;
	cvt.u64.u32 %gpuprof_x, {0};
	@%gpuprof_p red.global.add.u64 [%gpuprof_words+{1}], %gpuprof_x;
)",
                     amount, word * sizeof(uint64_t));
}

std::string flush_any_lanes(RegisterCounters counters, unsigned target) {
  const bool can_sum = target >= kFirstTargetWithRedux;
  const std::string sum = can_sum ? "\tredux.sync.add.u32 %gpuprof_a, %gpuprof_a, %gpuprof_active;\n" : "";
  std::string code = can_sum ? Counters::kElect : "\tmov.pred %gpuprof_leads, 1;\n";
  for (uint32_t i = 0; i < counters.wide; ++i) {
    code += fmt::format(R"(	setp.ge.u64 %gpuprof_p, %gpuprof_wide{0}, {1};
	@%gpuprof_p red.global.add.u64 [%gpuprof_words+{2}], %gpuprof_wide{0};
	cvt.u32.u64 %gpuprof_a, %gpuprof_wide{0};
	selp.u32 %gpuprof_a, 0, %gpuprof_a, %gpuprof_p;
)",
                        i, kSummable, i * sizeof(uint64_t)) +
            sum + add_to_word(i, "%gpuprof_a");
  }
  for (uint32_t i = 0; i < counters.fields; ++i) {
    const uint32_t place = i % RegisterCounters::kFieldsPerRegister;
    if (place == 0)
      code += fmt::format("\tmov.u32 %gpuprof_a, %gpuprof_fields{};\n",
                          i / RegisterCounters::kFieldsPerRegister) +
              sum;
    code += fmt::format("\tbfe.u32 %gpuprof_b, %gpuprof_a, {}, {};\n", place * RegisterCounters::kFieldBits,
                        RegisterCounters::kFieldBits) +
            add_to_word(counters.wide + i, "%gpuprof_b");
  }
  return code;
}

}  // namespace

std::string flush_registers(RegisterCounters counters, unsigned target, const std::string& label) {
  if (counters.wide + counters.fields == 0) return "";
  std::string code = "\tmov.u64 %gpuprof_x, 0;\n";
  for (uint32_t i = 0; i < counters.wide; ++i)
    code += fmt::format("\tor.b64 %gpuprof_x, %gpuprof_x, %gpuprof_wide{};\n", i);
  code += "\tactivemask.b32 %gpuprof_active;\n";
  if (counters.wide > 0)
    code += fmt::format(
        "\tsetp.lt.u64 %gpuprof_p, %gpuprof_x, {};\n\tvote.sync.ballot.b32 %gpuprof_active, %gpuprof_p, "
        "%gpuprof_active;\n",
        kSummable);
  return code + fmt::format(
                    "\tsetp.ne.u32 %gpuprof_p, %gpuprof_active, -1;\n\t@%gpuprof_p bra {0}_apart;\n{1}\tbra "
                    "{0}_flushed;\n{0}_apart:\n{2}{0}_flushed:\n",
                    label, flush_whole_warp(counters, target), flush_any_lanes(counters, target));
}

}  // namespace gpuprof::ptx
