// The counters of one twin: where each is kept, how it reaches the twin's cell, and what it means.
#pragma once

#include "probes/abi/counts.hpp"
#include "probes/ptx/twin.hpp"

namespace gpuprof::ptx {

// It declares these registers for all probes. None but the last two lasts beyond one piece of code.
//   %gpuprof_p, _q and _leads: predicates    %gpuprof_a, _b, _c and _active: 32 bits    %gpuprof_x: 64 bits
//   %gpuprof_words: the address of the twin's words    %gpuprof_callees: what its calls pass on
class Counters final : public Probe {
 public:
  // An index of the map's values.
  using Value = uint32_t;

  // Sets %gpuprof_active to the lanes that run together, and %gpuprof_leads in the first of them.
  static constexpr const char* kElect =
      "\tactivemask.b32 %gpuprof_active;\n"
      "\tmov.u32 %gpuprof_a, %lanemask_lt;\n"
      "\tand.b32 %gpuprof_a, %gpuprof_a, %gpuprof_active;\n"
      "\tsetp.eq.u32 %gpuprof_leads, %gpuprof_a, 0;\n";

  static constexpr size_t kMostOnes = 16;

  // `target` is as 90 for sm_90. In a recursive function registers would become stack.
  Counters(unsigned target, bool may_use_registers)
      : target_(target), may_use_registers_(may_use_registers) {}

  // It must be the twin's first probe.
  void instrument(Twin& twin) override;

  // To which one place, in so many loops, adds 1.
  Value new_counter(uint32_t loop_depth);
  // To which any places add amounts.
  Value new_total();
  // Words in a row, to which a probe adds by itself.
  Value new_words(uint32_t count);
  // Each part has 1 or -1.
  Value new_sum(const std::vector<std::pair<Value, int>>& parts);
  // For a kernel. A warp leaves without adding anything if all its threads have 1 in these counters and 0 in
  // the others. Returns the number of such threads. The first counter is that of the entry.
  Value leave_out(const std::vector<Value>& ones);

  // These give code. The first is for threads, and the others for one lane of a warp. `amount` has 32 bits.
  Twin::Code count(Value counter, std::string guard = "");
  Twin::Code count_once(Value counter, const std::string& guard) { return add(counter, guard, "1", 0); }
  Twin::Code add(Value total, std::string guard, std::string amount, uint32_t loop_depth);
  // From %gpuprof_words, in bytes. Only code may ask.
  uint32_t offset_of(Value value) const { return *map_.values[value].word * sizeof(uint64_t); }

  // The twin has this quantity, even if no line adds to it.
  uint32_t declare(const std::string& quantity, events::Combination combination = events::Combination::sum);
  void attribute(const SourceLine& line, const std::string& quantity, Value value, int64_t weight);
  void note_callee(const std::string& twin);

  // Call it after the last probe, and before the twin's text is made.
  events::CountMap finish();

 private:
  // A field is six bits of a register, which hold a warp's sum of counters that reach 1 at most.
  enum class Storage { wide_register, field, memory };

  struct Counter {
    Value value;
    uint32_t loop_depth = 0;
    bool fits_field = false;
    Storage storage = Storage::memory;
    // Among those of its storage.
    uint32_t index = 0;
  };

  Value new_value(Counter counter);
  std::string entry_code(const Twin& twin) const;
  std::string find_words(const Twin& twin) const;
  std::string exit_code(const Twin& twin, const std::string& label) const;
  std::string add_to_register(const Counter& counter, const std::string& guard,
                              const std::string& amount) const;

  unsigned target_;
  bool may_use_registers_;
  events::CountMap map_;
  std::map<Value, Counter> counters_;
  std::vector<Value> own_words_;
  std::vector<Value> ones_;
  // With `ones_`: all threads of the grid.
  Value launched_ = 0;
  std::map<std::tuple<uint32_t, uint32_t, uint32_t, Value>, int64_t> weights_;
  uint32_t wide_ = 0;
  uint32_t fields_ = 0;
};

}  // namespace gpuprof::ptx
