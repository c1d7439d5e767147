#include "probes/ptx/counters.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "probes/ptx/warp_sums.hpp"

namespace gpuprof::ptx {
namespace {

// Each takes two registers.
constexpr uint32_t kMaxWide = 16;

std::string guarded(const std::string& guard) { return guard.empty() ? "\t" : "\t@" + guard + " "; }

uint32_t index_in(std::vector<std::string>& names, std::string_view name) {
  const auto index = static_cast<size_t>(std::ranges::find(names, name) - names.begin());
  if (index == names.size()) names.emplace_back(name);
  return index;
}

}  // namespace

void Counters::instrument(Twin& twin) {
  twin.join_exits_behind_barriers();
  twin.at_entry([this, &twin] { return entry_code(twin); });
  twin.at_exit([this, &twin](const std::string& label) { return exit_code(twin, label); });
}

// The address is found again, so that it need not take registers meanwhile.
std::string Counters::exit_code(const Twin& twin, const std::string& label) const {
  const RegisterCounters registers{wide_, fields_};
  if (ones_.empty()) return find_words(twin) + flush_registers(registers, target_, label);
  std::vector<uint32_t> usual(registers.field_registers());
  for (const Value one : ones_) {
    const uint32_t index = counters_.at(one).index;
    usual[index / RegisterCounters::kFieldsPerRegister] |= RegisterCounters::one_in_field(index);
  }
  // The first thread of each row of the grid adds the row's threads.
  std::string code = R"(	mov.u32 %gpuprof_a, %tid.x;
	mov.u32 %gpuprof_b, %ctaid.x;
	or.b32 %gpuprof_a, %gpuprof_a, %gpuprof_b;
	setp.eq.u32 %gpuprof_q, %gpuprof_a, 0;
	mov.pred %gpuprof_p, %gpuprof_q;
)";
  for (size_t i = 0; i < usual.size(); ++i)
    code += fmt::format("\tsetp.ne.or.u32 %gpuprof_p, %gpuprof_fields{}, {}, %gpuprof_p;\n", i, usual[i]);
  for (uint32_t i = 0; i < wide_; ++i)
    code += fmt::format("\tsetp.ne.or.u64 %gpuprof_p, %gpuprof_wide{}, 0, %gpuprof_p;\n", i);
  return code + fmt::format(R"(	activemask.b32 %gpuprof_active;
	vote.sync.any.pred %gpuprof_p, %gpuprof_p, %gpuprof_active;
	@!%gpuprof_p bra {0}_usual;
{1}{2}	mov.u32 %gpuprof_a, %ntid.x;
	mov.u32 %gpuprof_b, %nctaid.x;
	mul.wide.u32 %gpuprof_x, %gpuprof_a, %gpuprof_b;
	@%gpuprof_q red.global.add.u64 [%gpuprof_words+{3}], %gpuprof_x;
{0}_usual:
)",
                            label, find_words(twin), flush_registers(registers, target_, label),
                            offset_of(launched_));
}

std::string Counters::entry_code(const Twin& twin) const {
  std::string code = R"(
	.reg .pred %gpuprof_p, %gpuprof_q, %gpuprof_leads;
	.reg .b32 %gpuprof_a, %gpuprof_b, %gpuprof_c, %gpuprof_active;
	.reg .b64 %gpuprof_x, %gpuprof_words, %gpuprof_callees;
)";
  for (uint32_t i = 0; i < wide_; ++i)
    code += fmt::format("\t.reg .b64 %gpuprof_wide{0};\n\tmov.u64 %gpuprof_wide{0}, 0;\n", i);
  for (uint32_t i = 0; i < RegisterCounters{wide_, fields_}.field_registers(); ++i)
    code += fmt::format("\t.reg .b32 %gpuprof_fields{0};\n\tmov.u32 %gpuprof_fields{0}, 0;\n", i);
  const bool is_needed = map_.words > wide_ + fields_ || !map_.callees.empty();
  if (!twin.function().is_kernel)
    code += fmt::format("\tld.param.u64 %gpuprof_callees, [{}];\n", Twin::kParameter);
  if (is_needed) code += find_words(twin);
  if (is_needed && twin.function().is_kernel)
    code += fmt::format("\tadd.u64 %gpuprof_callees, %gpuprof_words, {};\n", map_.words * sizeof(uint64_t));
  return code;
}

std::string Counters::find_words(const Twin& twin) const {
  using events::CountArgument;
  if (!twin.function().is_kernel)
    return fmt::format(
        "\tld.global.nc.u32 %gpuprof_a, [{}{}];\n\tmad.wide.u32 %gpuprof_words, %gpuprof_a, 1, "
        "%gpuprof_callees;\n",
        twin.name(), events::CountMap::kSuffix);
  // The thread's index hides that a warp has one address, for which ptxas would sum the lanes once more.
  return fmt::format(R"(	mov.u32 %gpuprof_a, %smid;
	mov.u32 %gpuprof_b, %tid.x;
	shr.u32 %gpuprof_b, %gpuprof_b, 5;
	add.u32 %gpuprof_a, %gpuprof_a, %gpuprof_b;
	ld.param.u32 %gpuprof_b, [{0}+{1}];
	and.b32 %gpuprof_a, %gpuprof_a, %gpuprof_b;
	ld.param.u32 %gpuprof_b, [{0}+{2}];
	ld.param.u64 %gpuprof_words, [{0}+{3}];
	mad.wide.u32 %gpuprof_words, %gpuprof_a, %gpuprof_b, %gpuprof_words;
)",
                     Twin::kParameter, offsetof(CountArgument, cell_mask),
                     offsetof(CountArgument, cell_bytes), offsetof(CountArgument, area));
}

Counters::Value Counters::new_value(Counter counter) {
  counter.value = map_.values.size();
  map_.values.emplace_back();
  counters_.emplace(counter.value, counter);
  return counter.value;
}

Counters::Value Counters::new_counter(uint32_t loop_depth) {
  return new_value({0, loop_depth, loop_depth == 0});
}

Counters::Value Counters::new_total() { return new_value({0}); }

Counters::Value Counters::new_words(uint32_t count) {
  const Value first = map_.values.size();
  map_.values.resize(first + count);
  for (uint32_t i = 0; i < count; ++i) own_words_.push_back(first + i);
  return first;
}

Counters::Value Counters::new_sum(const std::vector<std::pair<Value, int>>& parts) {
  if (parts.size() == 1 && parts.front().second > 0) return parts.front().first;
  events::CountMap::Value& sum = map_.values.emplace_back();
  for (const auto& [value, sign] : parts) sum.parts.push_back(sign * (int64_t{value} + 1));
  return map_.values.size() - 1;
}

Counters::Value Counters::leave_out(const std::vector<Value>& ones) {
  ones_ = ones;
  // They must have registers.
  for (const Value one : ones) counters_.at(one).loop_depth = UINT32_MAX;
  launched_ = new_words(1);
  return new_sum({{launched_, 1}, {ones.front(), -1}});
}

std::string Counters::add_to_register(const Counter& counter, const std::string& guard,
                                      const std::string& amount) const {
  if (counter.storage == Storage::field) {
    return guarded(guard) + fmt::format("add.u32 %gpuprof_fields{0}, %gpuprof_fields{0}, {1};\n",
                                        counter.index / RegisterCounters::kFieldsPerRegister,
                                        RegisterCounters::one_in_field(counter.index));
  }
  return guarded(guard) +
         fmt::format("mad.wide.u32 %gpuprof_wide{0}, {1}, 1, %gpuprof_wide{0};\n", counter.index, amount);
}

Twin::Code Counters::count(Value counter, std::string guard) {
  return [this, counter, guard = std::move(guard)] {
    const Counter& kept = counters_.at(counter);
    if (kept.storage != Storage::memory) return add_to_register(kept, guard, "1");
    return kElect +
           (guard.empty() ? "\tmov.u32 %gpuprof_a, %gpuprof_active;\n"
                          : "\tvote.sync.ballot.b32 %gpuprof_a, " + guard + ", %gpuprof_active;\n") +
           fmt::format(R"(	popc.b32 %gpuprof_a, %gpuprof_a;
	setp.ne.and.u32 %gpuprof_leads, %gpuprof_a, 0, %gpuprof_leads;
	cvt.u64.u32 %gpuprof_x, %gpuprof_a;
	@%gpuprof_leads red.global.add.u64 [%gpuprof_words+{}], %gpuprof_x;
)",
                       offset_of(counter));
  };
}

Twin::Code Counters::add(Value total, std::string guard, std::string amount, uint32_t loop_depth) {
  Counter& kept = counters_.at(total);
  kept.loop_depth = std::max(kept.loop_depth, loop_depth);
  return [this, &kept, guard = std::move(guard), amount = std::move(amount)] {
    if (kept.storage != Storage::memory) return add_to_register(kept, guard, amount);
    return "\tcvt.u64.u32 %gpuprof_x, " + amount + ";\n" + guarded(guard) +
           fmt::format("red.global.add.u64 [%gpuprof_words+{}], %gpuprof_x;\n", offset_of(kept.value));
  };
}

uint32_t Counters::declare(const std::string& quantity, events::Combination combination) {
  auto& known = map_.quantities;
  const auto index = static_cast<size_t>(
      std::ranges::find(known, quantity, &events::CountMap::Quantity::name) - known.begin());
  if (index == known.size()) known.push_back({quantity, combination});
  return index;
}

void Counters::attribute(const SourceLine& line, const std::string& quantity, Value value, int64_t weight) {
  weights_[{index_in(map_.files, line.file), line.line, declare(quantity), value}] += weight;
}

void Counters::note_callee(const std::string& twin) { index_in(map_.callees, twin); }

// The deepest loops get the registers. The other counters cost an atomic instruction each time.
events::CountMap Counters::finish() {
  std::vector<Counter*> order;
  for (auto& [value, counter] : counters_) order.push_back(&counter);
  std::ranges::stable_sort(order, std::greater(), &Counter::loop_depth);
  for (Counter* counter : order) {
    if (!may_use_registers_ || wide_ + fields_ == RegisterCounters::kMost ||
        (!counter->fits_field && wide_ == kMaxWide))
      continue;
    counter->storage = counter->fits_field ? Storage::field : Storage::wide_register;
    counter->index = counter->fits_field ? fields_++ : wide_++;
  }
  map_.words = wide_ + fields_;
  for (const Counter* counter : order) {
    map_.values[counter->value].word = counter->storage == Storage::memory  ? map_.words++
                                       : counter->storage == Storage::field ? wide_ + counter->index
                                                                            : counter->index;
  }
  for (const Value value : own_words_) map_.values[value].word = map_.words++;
  for (const auto& [key, weight] : weights_) {
    const auto& [file, line, quantity, value] = key;
    if (weight != 0) map_.terms.push_back({file, line, quantity, value, weight});
  }
  return map_;
}

}  // namespace gpuprof::ptx
