#include "probes/ptx/timing_probe.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstddef>

#include "probes/abi/stamps.hpp"

namespace gpuprof::ptx {
namespace {

using events::BlockStamp;
using events::ProbeArgument;

// A warp that lives for fewer cycles, in a block that is not late, ends at most this long after the kernel's
// last block starts. It does not stamp, or a kernel of many short blocks would wait for its atomics.
constexpr unsigned kShortLife = 2048;
constexpr unsigned kShortLifeNanoseconds = 1100;

// Only %gpuprof_born or %gpuprof_entered lives through the kernel's own code.
constexpr const char* kRegisters = R"(
	.reg .b32 %gpuprof_born, %gpuprof_a, %gpuprof_b;
	.reg .b64 %gpuprof_entered, %gpuprof_now, %gpuprof_place;
	.reg .pred %gpuprof_p, %gpuprof_old;
)";

std::string field(size_t offset) { return fmt::format("[gpuprof_probe+{}]", offset); }

std::string unless_first(const char* index, const std::string& skip) {
  return fmt::format(R"(	mov.u32 %gpuprof_a, {0}.x;
	mov.u32 %gpuprof_b, {0}.y;
	or.b32 %gpuprof_a, %gpuprof_a, %gpuprof_b;
	mov.u32 %gpuprof_b, {0}.z;
	or.b32 %gpuprof_a, %gpuprof_a, %gpuprof_b;
	setp.ne.u32 %gpuprof_p, %gpuprof_a, 0;
	@%gpuprof_p bra {1};
)",
                     index, skip);
}

// Leaves the slot's address in %gpuprof_place.
std::string find_slot() {
  return fmt::format("\tld.param.u64 %gpuprof_place, {};\n", field(offsetof(ProbeArgument, slot)));
}

// Leaves the address of the block's stamp in %gpuprof_place.
std::string find_block(const std::string& skip) {
  return fmt::format(R"(	ld.param.u64 %gpuprof_place, {0};
	setp.eq.u64 %gpuprof_p, %gpuprof_place, 0;
	@%gpuprof_p bra {1};
	mov.u32 %gpuprof_a, %ctaid.z;
	mov.u32 %gpuprof_b, %nctaid.y;
	mul.lo.u32 %gpuprof_a, %gpuprof_a, %gpuprof_b;
	mov.u32 %gpuprof_b, %ctaid.y;
	add.u32 %gpuprof_a, %gpuprof_a, %gpuprof_b;
	mov.u32 %gpuprof_b, %nctaid.x;
	mul.lo.u32 %gpuprof_a, %gpuprof_a, %gpuprof_b;
	mov.u32 %gpuprof_b, %ctaid.x;
	add.u32 %gpuprof_a, %gpuprof_a, %gpuprof_b;
	mad.wide.u32 %gpuprof_place, %gpuprof_a, {2}, %gpuprof_place;
)",
                     field(offsetof(ProbeArgument, blocks)), skip, sizeof(BlockStamp));
}

constexpr const char* kReadTimer = "\tmov.u64 %gpuprof_now, %globaltimer;\n";

std::string stamp_block_start() {
  const std::string done = "$gpuprof_block_begun";
  return unless_first("%tid", done) + find_block(done) + kReadTimer +
         fmt::format(R"(	st.global.u64 [%gpuprof_place+{}], %gpuprof_now;
	mov.u32 %gpuprof_a, %smid;
	st.global.u32 [%gpuprof_place+{}], %gpuprof_a;
{}:
)",
                     offsetof(BlockStamp, start), offsetof(BlockStamp, multiprocessor), done);
}

// Sets %gpuprof_p if the block is late in x, and for a later axis keeps it only if it is late there too.
std::string test_lateness(char axis) {
  return fmt::format(R"(	mov.u32 %gpuprof_a, %ctaid.{};
	ld.param.u32 %gpuprof_b, {};
	setp.ge{}.u32 %gpuprof_p, %gpuprof_a, %gpuprof_b{};
)",
                     axis, field(offsetof(ProbeArgument, late) + (axis - 'x') * sizeof(uint32_t)),
                     axis == 'x' ? "" : ".and", axis == 'x' ? "" : ", %gpuprof_p");
}

// Sets %gpuprof_p in one thread of those that leave together, if their block is late or they are old. Special
// registers are slow to read, so most warps of a large grid skip out after two. There is no second branch, as
// branches are slow in a kernel's cold code.
std::string choose_stamper(const std::string& skip, bool stamps_start) {
  const std::string or_old = "\tor.pred %gpuprof_p, %gpuprof_p, %gpuprof_old;\n";
  const std::string test_age = stamps_start
                                   ? kReadTimer + fmt::format(R"(	cvt.u32.u64 %gpuprof_a, %gpuprof_now;
	cvt.u32.u64 %gpuprof_b, %gpuprof_entered;
	sub.u32 %gpuprof_a, %gpuprof_a, %gpuprof_b;
	setp.ge.u32 %gpuprof_old, %gpuprof_a, {};
	mov.u32 %gpuprof_a, %ctaid.x;
	setp.eq.or.u32 %gpuprof_old, %gpuprof_a, 0, %gpuprof_old;
)",
                                                              kShortLifeNanoseconds)
                                   : fmt::format(R"(	mov.u32 %gpuprof_a, %clock;
	sub.u32 %gpuprof_a, %gpuprof_a, %gpuprof_born;
	setp.ge.u32 %gpuprof_old, %gpuprof_a, {};
)",
                                                 kShortLife);
  return test_age + test_lateness('x') + or_old + fmt::format("\t@!%gpuprof_p bra {};\n", skip) +
         test_lateness('y') + test_lateness('z') + or_old + R"(	activemask.b32 %gpuprof_a;
	mov.u32 %gpuprof_b, %lanemask_lt;
	and.b32 %gpuprof_a, %gpuprof_a, %gpuprof_b;
	setp.eq.and.u32 %gpuprof_p, %gpuprof_a, 0, %gpuprof_p;
)";
}

// A branch at the entry delays every warp's first load, which is felt if threads are short. So these keep the
// time, and the first stores it as it leaves. Others must not, as a kernel that hangs would have no start.
bool has_short_threads(const Function& kernel) {
  std::set<std::string_view> labels;
  return std::ranges::none_of(kernel.body, [&](const Statement& statement) {
    if (statement.is_label) labels.insert(statement.tokens.front());
    return statement.operation() == "call" || statement.operation() == "brx" ||
           (statement.operation() == "bra" && labels.contains(statement.tokens.back()));
  });
}

std::string stamp_start_late() {
  std::string code = "\tmov.u32 %gpuprof_a, 0;\n";
  for (const char* index : {"ctaid.x", "ctaid.y", "ctaid.z", "tid.x", "tid.y", "tid.z"})
    code += fmt::format("\tmov.u32 %gpuprof_b, %{};\n\tor.b32 %gpuprof_a, %gpuprof_a, %gpuprof_b;\n", index);
  return code +
         "\tsetp.eq.u32 %gpuprof_old, %gpuprof_a, 0;\n\t@%gpuprof_old st.global.u64 [%gpuprof_place], "
         "%gpuprof_entered;\n";
}

std::string entry_probe(Detail detail, bool stamps_start) {
  const std::string registers = kRegisters;
  if (!stamps_start) return registers + "\tmov.u64 %gpuprof_entered, %globaltimer;\n";
  const std::string done = "$gpuprof_begun";
  return registers + "\tmov.u32 %gpuprof_born, %clock;\n" + unless_first("%ctaid", done) +
         unless_first("%tid", done) + kReadTimer + find_slot() +
         "\tst.global.u64 [%gpuprof_place], %gpuprof_now;\n" + done + ":\n" +
         (detail == Detail::blocks ? stamp_block_start() : "");
}

std::string exit_probe(Detail detail, bool stamps_start, const std::string& label) {
  const std::string done = label + "_done";
  std::string code = choose_stamper(done, stamps_start) +
                     (stamps_start ? find_slot() + stamp_start_late() : kReadTimer + find_slot());
  code +=
      fmt::format(R"(	mov.u32 %gpuprof_a, %smid;
	ld.param.u32 %gpuprof_b, {};
	and.b32 %gpuprof_a, %gpuprof_a, %gpuprof_b;
	mad.wide.u32 %gpuprof_place, %gpuprof_a, {}, %gpuprof_place;
	@%gpuprof_p red.global.max.u64 [%gpuprof_place+{}], %gpuprof_now;
)",
                  field(offsetof(ProbeArgument, cell_mask)), events::kCellStride, events::kFirstCellOffset);
  if (detail == Detail::blocks) {
    code +=
        fmt::format("\t@!%gpuprof_p bra {};\n", done) + find_block(done) +
        fmt::format("\tred.global.max.u64 [%gpuprof_place+{}], %gpuprof_now;\n", offsetof(BlockStamp, end));
  }
  return code + done + ":\n";
}

}  // namespace

void TimingProbe::instrument(Twin& twin) {
  const bool is_late = detail_ != Detail::blocks && has_short_threads(twin.function());
  twin.at_entry(fixed(entry_probe(detail_, !is_late)));
  twin.at_exit(
      [detail = detail_, is_late](const std::string& label) { return exit_probe(detail, is_late, label); });
}

}  // namespace gpuprof::ptx
