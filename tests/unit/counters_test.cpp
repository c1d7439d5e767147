// The catalogue and the passes come from the real CUPTI, whose host functions need no GPU.

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <set>

#include "counters/catalogue/passes.hpp"
#include "counters/papi/event_set.hpp"
#include "cuda/api_functions.hpp"
#include "support.hpp"

namespace gpuprof::counters {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::IsSubsetOf;
using Set = std::vector<size_t>;

TEST(ApiFunctions, AreNamedAsTheProgrammerWroteThem) {
  const std::pair<const char*, const char*> cases[] = {{"cudaMemcpyAsync_ptsz_v7000", "cudaMemcpyAsync"},
                                                       {"cuMemcpyDtoH_v2_ptds", "cuMemcpyDtoH"},
                                                       {"__cudaLaunchKernel_v13000", "cudaLaunchKernel"},
                                                       {"cuInit", "cuInit"},
                                                       {"cuSome_variant_v2", "cuSome_variant"}};
  for (const auto& [cupti_name, name] : cases)
    EXPECT_EQ(cuda::describe_api_function(0, cupti_name, false).name, name);
}

TEST(ApiFunctions, HaveTheEffectThatCudaDocuments) {
  using enum cuda::Effect;
  const std::tuple<std::string_view, cuda::Effect, bool> cases[] = {
      {"cudaLaunchKernelExC_v11060", launches_kernel, true},
      {"cuLaunchCooperativeKernel_ptsz", launches_kernel, true},
      {"cudaGraphLaunch_ptsz_v10000", launches_graph, true},
      {"cudaMemcpyPeerAsync_v4000", moves_memory, true},
      {"cuMemsetD8_v2", moves_memory, true},
      {"cudaStreamBeginCaptureToGraph_v12030", begins_capture, false},
      {"cuStreamEndCapture", ends_capture, false},
      {"cuCtxGetCurrent", lookup, false},
      {"cudaGetDevice_v3020", lookup, false},
      {"cudaGetDeviceCount_v3020", none, false},
      {"cudaLaunchHostFunc_v10000", none, false},
      {"cudaGraphAddMemcpyNode_v10000", none, false}};
  for (const auto& [name, effect, issues_work] : cases) {
    const cuda::ApiFunction function = cuda::describe_api_function(0, name, name.find("cuda") != 0);
    EXPECT_EQ(function.effect, effect) << name;
    EXPECT_EQ(function.issues_work(), issues_work) << name;
  }
}

TEST(ApiFunctions, ThatGiveForeignMemoryAreKnown) {
  for (const char* name : {"cudaMemcpy3DPeer_v4000", "cudaIpcOpenMemHandle_v4010", "cuMemPoolImportPointer",
                           "cuMemImportFromShareableHandle", "cuMulticastBindMem", "cuMemCreate"})
    EXPECT_TRUE(cuda::describe_api_function(0, name, false).reaches_peers) << name;
  EXPECT_FALSE(cuda::describe_api_function(0, "cudaMemcpyAsync_v3020", false).reaches_peers);
}

auto members(const EventName& name) {
  return std::tuple(name.metric, name.stat, name.device, name.as_double, name.sampled);
}

TEST(EventName, ThePrefixIsOptionalAndQualifiersHaveDefaults) {
  for (const char* text :
       {"dram__bytes.sum", " cuda:::dram__bytes.sum\r\n", "dram__bytes.sum:as=integer:mode=exact"})
    EXPECT_EQ(members(parse_event_name(text)), members({.metric = "dram__bytes.sum"})) << text;
}

TEST(EventName, QualifiersComeInAnyOrder) {
  const EventName expected{.metric = "m", .stat = "max", .device = 3, .as_double = true, .sampled = true};
  std::vector<std::string> qualifiers = {":as=double", ":device=3", ":mode=sampled", ":stat=max"};
  do {
    const std::string text = std::accumulate(qualifiers.begin(), qualifiers.end(), std::string("cuda:::m"));
    EXPECT_EQ(members(parse_event_name(text)), members(expected)) << text;
  } while (std::ranges::next_permutation(qualifiers).found);
}

TEST(EventName, AMalformedOneIsRefusedWithTheReason) {
  const std::pair<std::string, const char*> cases[] = {{"", "no name"},
                                                       {"cuda:::", "no name"},
                                                       {":device=0", "no name"},
                                                       {"m:", "no qualifier"},
                                                       {"cuda::m", "no qualifier"},
                                                       {"m:devise=0", "did you mean :device?"},
                                                       {"m:device=0:device=0", ":device is given twice"},
                                                       {"m:device", ":device must be"},
                                                       {"m:device=-1", ":device must be"},
                                                       {"m:device=1x", ":device must be"},
                                                       {"m:device=2147483648", ":device must be"},
                                                       {"m:stat=", ":stat must be"},
                                                       {"m:stat=sum.per_second", ":stat must be"},
                                                       {"m:as=float", "integer or double"},
                                                       {"m:mode=", "exact or sampled"},
                                                       {std::string(kMaxNameLength + 1, 'm'), "at most"}};
  for (const auto& entry : cases)
    EXPECT_THAT(message_of<UnknownEvent>([&] { parse_event_name(entry.first); }), HasSubstr(entry.second))
        << entry.first;
  EXPECT_EQ(parse_event_name(std::string(kMaxNameLength, 'm')).metric.size(), kMaxNameLength);
}

Event resolve(std::string_view name, const std::string& chip = "GH100") {
  return resolve_on_chip(parse_event_name(name), chip);
}

std::string refusal_of(std::string_view name, const std::string& chip = "GH100") {
  return message_of<UnknownEvent>([&] { resolve(name, chip); });
}

std::vector<Event> resolve_all(const std::vector<std::string>& names) {
  std::vector<Event> events(names.size());
  std::ranges::transform(names, events.begin(), [](const std::string& name) { return resolve(name); });
  return events;
}

TEST(Catalogue, BothSpellingsAndTheDefaultsGiveCuptisFullName) {
  const std::pair<const char*, const char*> cases[] = {
      {"dram__bytes_read", "dram__bytes_read.sum"},
      {"dram__bytes_read.max", "dram__bytes_read.max"},
      {"dram__bytes_read:stat=max", "dram__bytes_read.max"},
      {"dram__bytes_read.per_second", "dram__bytes_read.sum.per_second"},
      {"dram__bytes_read.avg.per_second", "dram__bytes_read.avg.per_second"},
      {"dram__bytes_read.per_second:stat=avg", "dram__bytes_read.avg.per_second"},
      {"l1tex__t_sector_hit_rate", "l1tex__t_sector_hit_rate.pct"},
      {"smsp__thread_inst_executed_per_inst_executed", "smsp__thread_inst_executed_per_inst_executed.ratio"},
      {"sm__throughput", "sm__throughput.avg.pct_of_peak_sustained_elapsed"},
      {"sm__throughput:stat=max", "sm__throughput.max.pct_of_peak_sustained_elapsed"},
      {"sm__throughput.pct_of_peak_sustained_active", "sm__throughput.avg.pct_of_peak_sustained_active"}};
  for (const auto& [name, full_name] : cases)
    EXPECT_THAT(metrics_of(resolve_all({name})), ElementsAre(full_name));
}

TEST(Catalogue, OnlyCountsAddUpOverTime) {
  for (const char* name : {"dram__bytes_read", "dram__bytes_read.avg", "flops_fp32:stat=sum", "energy"})
    EXPECT_TRUE(resolve(name).is_additive) << name;
  for (const char* name : {"dram__bytes_read.max", "dram__bytes_read.sum.per_second", "occupancy", "power"})
    EXPECT_FALSE(resolve(name).is_additive) << name;
}

TEST(Catalogue, AFusedMultiplyAddIsTwoFlops) {
  std::map<std::string, double> weights;
  for (const Term& term : resolve("flops_fp64").terms) weights[term.metric] = term.weight;
  const std::string op = "smsp__sass_thread_inst_executed_op_";
  const std::map<std::string, double> expected = {
      {op + "dfma_pred_on.sum", 2}, {op + "dadd_pred_on.sum", 1}, {op + "dmul_pred_on.sum", 1}};
  EXPECT_EQ(weights, expected);
}

TEST(Catalogue, QualifiersReachTheEvent) {
  const auto choices = [](const Event& event) {
    return std::tuple(event.source, event.device, event.as_double);
  };
  EXPECT_EQ(choices(resolve("sm__inst_executed")), std::tuple(Source::ranges, 0U, false));
  EXPECT_EQ(choices(resolve("sm__inst_executed:mode=sampled:device=2:as=double")),
            std::tuple(Source::sampling, 2U, true));
  EXPECT_EQ(choices(resolve("kernel_launches:device=1", "no chip")), std::tuple(Source::activity, 1U, false));
  EXPECT_EQ(choices(resolve("power:as=double", "no chip")), std::tuple(Source::sensor, 0U, true));
}

TEST(Catalogue, WhatAChipLacksIsRefusedWithTheNearestThatItHas) {
  const std::pair<const char*, const char*> cases[] = {
      {"dram__bytes_raed.sum", "did you mean dram__bytes_read?"},
      {"flop_fp32", "did you mean flops_fp32?"},
      {"temperatur", "did you mean temperature?"},
      {"dram__bytes_read.sum.per_secnd", "did you mean .sum.per_second?"},
      {"dram__bytes_read:stat=summ", "did you mean .sum?"},
      {"dram__bytes_read.", "has no"},
      {".sum", "has no"},
      {"dram__bytes_read.sum:stat=avg", "takes no :stat"},
      {"flops_fp32:stat=avg", "no :stat=avg"},
      {"occupancy:stat=sum", "no :stat=sum"},
      {"power:stat=sum", "no :stat=sum"},
      {"energy:mode=sampled", "no :mode=sampled"},
      {"flops_fp32:mode=sampled", "cannot be sampled"}};
  for (const auto& [name, reason] : cases) EXPECT_THAT(refusal_of(name), HasSubstr(reason)) << name;
}

TEST(Catalogue, AChipIsNamedInAnyCaseAndAnUnknownOneListsTheOthers) {
  EXPECT_EQ(Catalogue::of("gh100", cuda::Facility::ranges).chip(), "GH100");
  EXPECT_THAT(refusal_of("instructions", "H100"), HasSubstr("GH100"));
}

// Checks on the way that CUPTI can configure each of the others.
std::set<std::string> short_names_absent_on(const std::string& chip) {
  const Catalogue& catalogue = Catalogue::of(chip, cuda::Facility::ranges);
  std::set<std::string> absent;
  for (const ShortName& short_name : short_names()) {
    const std::string name(short_name.name);
    SCOPED_TRACE(name);
    try {
      const std::vector<Event> events = {catalogue.resolve({.metric = name})};
      EXPECT_GE(passes_for(events, chip).value_or(0), 1U);
    } catch (const UnknownEvent& error) {
      EXPECT_THAT(error.what(), HasSubstr("absent"));
      absent.insert(name);
    } catch (const std::runtime_error& error) {
      ADD_FAILURE() << error.what();
    }
    EXPECT_EQ(catalogue.has(name), !absent.contains(name));
  }
  return absent;
}

TEST(ShortNames, OnEveryChipFromTuringOnEachIsCountableOrAbsent) {
  const std::vector<std::string> chips = cuda::known_chips();
  ASSERT_THAT((std::vector<std::string>{"TU102", "GA100", "GH100"}), IsSubsetOf(chips));
  for (const std::string& chip : chips) {
    if (chip.starts_with("GV")) continue;
    SCOPED_TRACE(chip);
    const std::set<std::string> absent = short_names_absent_on(chip);
    for (const char* basic : {"flops_fp32", "flops_fp64", "instructions", "occupancy"})
      EXPECT_FALSE(absent.contains(basic)) << basic;
  }
}

TEST(ShortNames, AllArePresentOnHopper) { EXPECT_THAT(short_names_absent_on("GH100"), IsEmpty()); }

TEST(ShortNames, TuringHasNoDoublePrecisionTensorCores) {
  EXPECT_THAT(refusal_of("tensor_ops_fp64", "TU102"), HasSubstr("absent on TU102"));
}

TEST(EncodeValue, RoundsToTheNearestIntegerThatFits) {
  const std::pair<double, int64_t> cases[] = {{2.4, 2},
                                              {2.5, 3},
                                              {-2.5, -3},
                                              {0.49999999999999994, 0},
                                              {0x1p52 + 1, (int64_t{1} << 52U) + 1},
                                              {0x1p63 - 1024, INT64_MAX - 1023},
                                              {0x1p63, INT64_MAX},
                                              {HUGE_VAL, INT64_MAX},
                                              {-1e30, INT64_MIN},
                                              {std::nan(""), 0}};
  for (const auto& [value, expected] : cases) EXPECT_EQ(encode_value(value, false), expected) << value;
}

TEST(EncodeValue, ADoubleKeepsItsIeeeBits) {
  EXPECT_EQ(encode_value(1.5, true), 0x3ff8'0000'0000'0000);
  EXPECT_EQ(encode_value(-0.0, true), INT64_MIN);
  EXPECT_TRUE(std::isnan(std::bit_cast<double>(encode_value(std::nan(""), true))));
}

class ConflictGraph {
 public:
  ConflictGraph(size_t size, uint64_t percent, Random& random) : conflicts_(size) {
    for (size_t item = 0; item < size; ++item) {
      for (size_t other = 0; other < item; ++other)
        conflicts_[item] |= (random.below(100) < percent ? 1U : 0U) << other;
    }
  }

  bool fits(const Set& set) const {
    uint32_t mask = 0;
    for (const size_t item : set) mask |= 1U << item;
    return fits_mask(mask);
  }

  // Tries every way to take one set out of every subset of the items.
  size_t fewest_sets() const {
    std::vector<size_t> fewest(size_t{1} << conflicts_.size(), conflicts_.size());
    fewest[0] = 0;
    for (uint32_t items = 1; items < fewest.size(); ++items) {
      for (uint32_t set = items; set != 0; set = (set - 1) & items) {
        if (fits_mask(set)) fewest[items] = std::min(fewest[items], fewest[items ^ set] + 1);
      }
    }
    return fewest.back();
  }

  bool is_solved_by(const Packing& packing) const {
    Set items;
    for (const Set& set : packing.sets) {
      if (set.empty() || !fits(set)) return false;
      items.insert(items.end(), set.begin(), set.end());
    }
    Set all(conflicts_.size());
    std::iota(all.begin(), all.end(), size_t{0});
    return std::ranges::is_permutation(items, all);
  }

 private:
  bool fits_mask(uint32_t mask) const {
    for (size_t item = 0; item < conflicts_.size(); ++item) {
      if ((mask >> item & 1U) != 0 && (conflicts_[item] & mask) != 0) return false;
    }
    return true;
  }

  std::vector<uint32_t> conflicts_;
};

TEST(Pack, FindsAsFewSetsAsBruteForceOrAdmitsThatItGaveUp) {
  size_t missed_on_a_small_budget = 0;
  for (uint64_t seed = 0; seed < 300; ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    Random random(seed);
    const size_t size = seed % 10;
    const ConflictGraph graph(size, random.below(101), random);
    const size_t fewest = graph.fewest_sets();
    const auto fits = [&](const Set& set) { return graph.fits(set); };

    const Packing thorough = pack(size, fits, 1000);
    ASSERT_TRUE(graph.is_solved_by(thorough));
    ASSERT_TRUE(thorough.is_fewest);
    ASSERT_EQ(thorough.sets.size(), fewest);

    const Packing hasty = pack(size, fits, 1);
    ASSERT_TRUE(graph.is_solved_by(hasty));
    ASSERT_TRUE(hasty.sets.size() == fewest || !hasty.is_fewest);
    missed_on_a_small_budget += hasty.sets.size() > fewest ? 1 : 0;
  }
  EXPECT_GT(missed_on_a_small_budget, 0U) << "first fit solves all of these graphs";
}

TEST(Pack, AsksNothingTwiceAndKeepsToItsBudget) {
  constexpr size_t kItems = 30;
  constexpr size_t kBudget = 500;
  std::set<Set> asked;
  const auto at_most_four = [&](const Set& set) {
    EXPECT_TRUE(asked.insert(set).second);
    return set.size() <= 4;
  };
  const Packing packing = pack(kItems, at_most_four, kBudget);
  EXPECT_EQ(packing.sets.size(), (kItems + 3) / 4);
  EXPECT_FALSE(packing.is_fewest);
  // The item being placed may still try each set.
  EXPECT_LE(asked.size(), kBudget + kItems);
}

std::optional<size_t> passes_of(const std::vector<std::string>& names) {
  return passes_for(resolve_all(names), "GH100");
}

TEST(Passes, OnlyHardwareCountersNeedOne) {
  EXPECT_EQ(passes_of({}), 0U);
  EXPECT_EQ(passes_of({"kernel_launches", "power"}), 0U);
  EXPECT_EQ(passes_of({"power", "instructions", "smsp__inst_executed.sum", "dram__bytes_read"}), 1U);
}

TEST(Passes, OneGpuCannotCountExactlyAndBySamplingButTwoCan) {
  EXPECT_FALSE(passes_of({"dram__bytes_read", "sm__inst_executed:mode=sampled"}));
  EXPECT_EQ(passes_of({"dram__bytes_read", "sm__inst_executed:mode=sampled:device=1"}), 1U);
}

TEST(Passes, GpusCountSideBySide) {
  // A throughput is the greatest of dozens of counters.
  const std::optional<size_t> alone = passes_of({"sm__throughput"});
  EXPECT_GT(alone, 1U);
  EXPECT_EQ(passes_of({"sm__throughput", "instructions:device=1"}), alone);
}

TEST(Passes, AListOfEventsIsSplitByTheCallersIndexes) {
  const Split split = split_into_sets(
      resolve_all({"sm__throughput", "instructions", "sm__inst_executed:mode=sampled"}), "GH100");
  EXPECT_EQ(split.need_replay, Set{0});
  EXPECT_EQ(split.packing.sets, (std::vector<Set>{{1}, {2}}));
}

}  // namespace
}  // namespace gpuprof::counters
