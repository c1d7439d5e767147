// The adviser's rules and the model, on figures whose answers follow from arithmetic.

#include "analysis/advice/advice.hpp"

#include "analysis/kernels/picks.hpp"
#include "analysis/model/baselines.hpp"
#include "analysis/model/extended.hpp"
#include "analysis/model/hong_kim.hpp"
#include "support.hpp"

namespace gpuprof::analysis {
namespace {

// Ten multiprocessors at 1 GHz, with 100 GB/s of DRAM. Nothing else is slow.
events::Machine plain_machine() {
  events::Machine machine;
#define GPUPROF_SET(field, range) \
  machine.field = std::string_view(#field).find("_per_") != std::string_view::npos ? 1e6 : 1e-6;
  GPUPROF_MACHINE_FIELDS(GPUPROF_SET)
#undef GPUPROF_SET
  machine.multiprocessors = 10;
  machine.clock_ghz = 1;
  machine.warps_per_multiprocessor = 64;
  machine.blocks_per_multiprocessor = 32;
  machine.registers_per_multiprocessor = 65'536;
  machine.shared_bytes_per_multiprocessor = 65'536;
  machine.reserved_shared_bytes_per_block = 0;
  machine.dram_read_gb_per_s = machine.dram_write_gb_per_s = machine.dram_copy_gb_per_s = 100;
  machine.pinned_copy_gb_per_s = 20;
  return machine;
}

// A run of a second, in ticks of a millisecond.
class Rules : public testing::Test {
 protected:
  Rules() {
    run.creator = "gpuprof";
    run.ticks_per_second = run.length = 1000;
    run.processes.push_back({.name = "", .length = 1000, .gpus = {{"GPU 0"}}});
    run.locations.push_back({.name = "", .kind = events::LocationKind::stream});
  }

  void add(const char* name, events::RegionKind kind, const profile::Measures& measures) {
    run.paths.push_back({profile::kRoot, static_cast<uint32_t>(run.regions.size()), true});
    run.regions.push_back({name, "", kind});
    run.locations[0].paths.push_back({static_cast<profile::PathId>(run.paths.size() - 1), measures});
    run.processes[0].gpus[0].busy += measures.inclusive - measures.overlapped;
  }
  void add_copies(const profile::Measures& measures) {
    add("copy host to device", events::RegionKind::copy, measures);
  }

  double saved_by(const std::string& rule) const {
    const advice::Advice advice = advice::advise({&run, 1}, plain_machine());
    const auto found = std::ranges::find(advice.findings, rule, &advice::Finding::rule);
    return found != advice.findings.end() ? found->saved_seconds.value_or(-1) : 0;
  }

  profile::Profile run;
};

TEST_F(Rules, PinningSavesWhatPageableCopiesTakeBeyondThePinnedRate) {
  // 2 GB take 0.1 s at 20 GB/s.
  add_copies({.calls = 2, .inclusive = 400, .bytes = 2'000'000'000, .pageable_bytes = 2'000'000'000});
  EXPECT_DOUBLE_EQ(saved_by("pageable-copies"), 0.3);
  run.locations[0].paths[0].measures.pageable_bytes = 0;
  EXPECT_EQ(saved_by("pageable-copies"), 0);
}

TEST_F(Rules, ALabelledKernelIsPickedByTheCompilersName) {
  add("halo exchange", events::RegionKind::kernel,
      {.calls = 1, .inclusive = 250, .geometries = {{{}, 1, 250}}});
  run.regions.back().mangled_name = "_Z6launchPf";
  EXPECT_EQ(pick_launches(run, 0).patched.counted, "launch?float*?:1-1,");
}

TEST_F(Rules, OverlapSavesTheShorterOfCopyingAndComputing) {
  add_copies({.calls = 2, .inclusive = 400, .bytes = 8'000'000'000});
  add("solve", events::RegionKind::kernel, {.calls = 2, .inclusive = 250});
  EXPECT_DOUBLE_EQ(saved_by("missing-overlap"), 0.25);
  run.locations[0].paths[0].measures.overlapped = 200;
  EXPECT_EQ(saved_by("missing-overlap"), 0);
}

TEST_F(Rules, SmallCopiesAreFoundOnlyIfTheyAreMany) {
  add_copies({.calls = 100, .inclusive = 50, .bytes = 800});
  EXPECT_DOUBLE_EQ(saved_by("small-copies"), 0.05);
  run.locations[0].paths[0].measures.calls = 99;
  EXPECT_EQ(saved_by("small-copies"), 0);
}

TEST_F(Rules, AGridOfOneBlockIsTooSmallAndOneThatFillsTheGpuIsNot) {
  add("solve", events::RegionKind::kernel,
      {.calls = 1, .inclusive = 900, .blocks = {1, 1}, .threads_per_block = {256, 256}});
  EXPECT_GT(saved_by("small-grid"), 0.45);
  run.locations[0].paths[0].measures.blocks = {8000, 8000};
  EXPECT_EQ(saved_by("small-grid"), 0);
}

TEST(Model, TheScarcestResourceLimitsTheResidentBlocks) {
  const auto resident = [](double registers, double shared_bytes) {
    const auto residence = model::residence_of({1000, 256, registers, shared_bytes}, plain_machine());
    return residence ? residence->resident_blocks : 0;
  };
  EXPECT_EQ(resident(16, 0), 64 / 8);
  EXPECT_EQ(resident(64, 0), 65'536 / (64 * 256));
  EXPECT_EQ(resident(16, 30'000), 2);
  EXPECT_EQ(resident(16, 70'000), 0);
}

TEST(Model, AKernelThatOnlyStreamsTakesItsBytesOverTheBandwidth) {
  const double sectors = 1e9 / 32;
  const model::Work work{.blocks = 1000,
                         .threads_per_block = 256,
                         .registers = 16,
                         .instructions = sectors,
                         .loads = sectors / 4,
                         .load_sectors = sectors,
                         .l2_read_requests = sectors / 4,
                         .l2_read_sectors = sectors,
                         .dram_read_bytes = 1e9};
  const events::Machine machine = plain_machine();
  const model::Estimate estimate = model::estimate(work, machine).value_or(model::Estimate());
  EXPECT_DOUBLE_EQ(model::roofline_seconds(work, machine), 0.01);
  EXPECT_NEAR(estimate.seconds, 0.01, 1e-4);
  EXPECT_EQ(estimate.bounds.at(0).resource, "DRAM");
}

TEST(Model, WithoutMemoryAccessesThePapersKernelTakesItsIssueCycles) {
  const model::Prediction prediction = model::predict({.clock_ghz = 1,
                                                       .multiprocessors = 10,
                                                       .issue_cycles = 4,
                                                       .blocks = 100,
                                                       .threads_per_block = 64,
                                                       .active_blocks_per_multiprocessor = 5,
                                                       .compute_instructions = 50});
  // Each multiprocessor runs 10 blocks of 2 warps.
  EXPECT_EQ(prediction.total_cycles, 10 * 2 * 50 * 4);
}

}  // namespace
}  // namespace gpuprof::analysis
