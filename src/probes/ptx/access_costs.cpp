#include "probes/ptx/access_costs.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

namespace gpuprof::ptx {
namespace {

// Among the lanes of %gpuprof_taking, only the first with each value of %gpuprof_a stay there, and keep
// %gpuprof_q.
constexpr const char* kKeepDistinct = R"(	match.any.sync.b32 %gpuprof_a, %gpuprof_a, %gpuprof_active;
	and.b32 %gpuprof_a, %gpuprof_a, %gpuprof_taking;
	and.b32 %gpuprof_a, %gpuprof_a, %gpuprof_lower;
	setp.eq.and.u32 %gpuprof_q, %gpuprof_a, 0, %gpuprof_q;
	vote.sync.ballot.b32 %gpuprof_taking, %gpuprof_q, %gpuprof_active;
)";

// A pass serves 128 bytes, so wide accesses go by halves or quarters of a warp. A lane's turn is the number
// of earlier lanes of its part that want another word of its bank, and each turn of a part is a pass.
std::string count_scattered_wavefronts(const std::string& address, uint32_t bytes) {
  const int word_bits = std::countr_zero(std::max(std::bit_ceil(bytes), 4U));
  const int lane_bits = 7 - word_bits;
  return fmt::format(R"(	mov.u32 %gpuprof_b, %laneid;
	shr.u32 %gpuprof_b, %gpuprof_b, {1};
	shl.b32 %gpuprof_b, %gpuprof_b, 24;
	bfe.u32 %gpuprof_a, {3}, {0}, 20;
	or.b32 %gpuprof_a, %gpuprof_a, %gpuprof_b;
{2}	bfe.u32 %gpuprof_a, {3}, {0}, {1};
	or.b32 %gpuprof_a, %gpuprof_a, %gpuprof_b;
	match.any.sync.b32 %gpuprof_a, %gpuprof_a, %gpuprof_active;
	and.b32 %gpuprof_a, %gpuprof_a, %gpuprof_taking;
	and.b32 %gpuprof_a, %gpuprof_a, %gpuprof_lower;
	popc.b32 %gpuprof_c, %gpuprof_a;
	or.b32 %gpuprof_a, %gpuprof_c, %gpuprof_b;
{2}	popc.b32 %gpuprof_b, %gpuprof_taking;
	setp.ne.and.u32 %gpuprof_q, %gpuprof_c, 0, %gpuprof_q;
	vote.sync.ballot.b32 %gpuprof_c, %gpuprof_q, %gpuprof_active;
	popc.b32 %gpuprof_c, %gpuprof_c;
)",
                     word_bits, lane_bits, kKeepDistinct, address);
}

}  // namespace

std::string count_sectors(const std::string& sector, uint32_t bytes) {
  return fmt::format(R"(	popc.b32 %gpuprof_c, %gpuprof_taking;
	mad.lo.u32 %gpuprof_c, %gpuprof_c, {}, 31;
	shr.u32 %gpuprof_c, %gpuprof_c, 5;
	mov.u32 %gpuprof_a, {};
{}	popc.b32 %gpuprof_b, %gpuprof_taking;
	min.u32 %gpuprof_c, %gpuprof_c, %gpuprof_b;
	sub.u32 %gpuprof_c, %gpuprof_b, %gpuprof_c;
)",
                     bytes, sector, kKeepDistinct);
}

// Most accesses are of one element or of neighbouring ones, which take one pass for each part of the warp,
// and matching is slow.
std::string count_wavefronts(const std::string& address, uint32_t bytes, const std::string& label) {
  const uint32_t lanes_of_part = 128 / std::max(std::bit_ceil(bytes), 4U);
  return fmt::format(R"(	or.b32 %gpuprof_c, %gpuprof_taking, 1;
	bfind.u32 %gpuprof_c, %gpuprof_c;
	shfl.sync.idx.b32 %gpuprof_a, {4}, %gpuprof_c, 31, %gpuprof_active;
	setp.ne.and.u32 %gpuprof_p, %gpuprof_a, {4}, %gpuprof_q;
	vote.sync.any.pred %gpuprof_p, %gpuprof_p, %gpuprof_active;
	mov.u32 %gpuprof_b, %laneid;
	sub.s32 %gpuprof_c, %gpuprof_b, %gpuprof_c;
	selp.s32 %gpuprof_c, %gpuprof_c, 0, %gpuprof_p;
	mad.lo.s32 %gpuprof_a, %gpuprof_c, {0}, %gpuprof_a;
	setp.ne.and.u32 %gpuprof_p, %gpuprof_a, {4}, %gpuprof_q;
	vote.sync.any.pred %gpuprof_p, %gpuprof_p, %gpuprof_active;
	@%gpuprof_p bra {1}_scattered;
	and.b32 %gpuprof_b, %gpuprof_b, {2};
	and.b32 %gpuprof_a, %gpuprof_taking, %gpuprof_lower;
	shr.u32 %gpuprof_a, %gpuprof_a, %gpuprof_b;
	setp.eq.and.u32 %gpuprof_q, %gpuprof_a, 0, %gpuprof_q;
	vote.sync.ballot.b32 %gpuprof_b, %gpuprof_q, %gpuprof_active;
	popc.b32 %gpuprof_b, %gpuprof_b;
	mov.u32 %gpuprof_c, 0;
	bra {1}_counted;
{1}_scattered:
{3}{1}_counted:
)",
                     bytes, label, 32 - lanes_of_part, count_scattered_wavefronts(address, bytes), address);
}

}  // namespace gpuprof::ptx
