// What the runtime asks of the counters, planned with the real CUPTI's host functions.

#include <gmock/gmock.h>

#include "common/kernel_selection.hpp"
#include "counters/catalogue/plan.hpp"

namespace gpuprof::counters {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using Words = std::vector<std::string>;

TEST(KernelSelection, APatternMayLeaveOutAllButTheName) {
  const char* name = "void grid::(anonymous namespace)::relax<float, 4>(float*, int [2])";
  for (const char* pattern :
       {"relax", "relax<float, 4>", "grid::*::relax", "*lax", "rel?x", "relax<*>(float*, int [2])", name})
    EXPECT_TRUE(matches_kernel(pattern, name)) << pattern;
  for (const char* pattern : {"rel", "grid", "float", "relax<double*"})
    EXPECT_FALSE(matches_kernel(pattern, name)) << pattern;
}

TEST(KernelSelection, LaunchesAreNumberedFromOne) {
  const auto picked = [](const char* text) {
    std::vector<uint64_t> numbers;
    for (uint64_t number = 1; number <= 5; ++number) {
      if (KernelSelection(text).launches_of("ns::f<1, 2>()").includes(number)) numbers.push_back(number);
    }
    return numbers;
  };
  EXPECT_THAT(picked(""), ElementsAre(1, 2, 3, 4, 5));
  EXPECT_THAT(picked("ns::f"), ElementsAre(1, 2, 3, 4, 5));
  EXPECT_THAT(picked("2"), ElementsAre(1, 2));
  EXPECT_THAT(picked(" g , f<1, 2> : 1, ns::f:4- "), ElementsAre(1, 4, 5));
  EXPECT_THAT(picked("g:2"), IsEmpty());
  for (const char* text : {"f:0", "f:x", "f:3-2", "f:", "1-2-3"})
    EXPECT_THROW(KernelSelection{text}, std::invalid_argument) << text;
}

TEST(RequestedMetrics, CpuEventsAreLeftToTheCpu) {
  EXPECT_TRUE(parse_requested_metrics(Words{"PAPI_TOT_CYC", "perf::PAGE-FAULTS"}, {}).empty());
  EXPECT_EQ(parse_requested_metrics(Words{"PAPI_TOT_CYC", "flops_fp32", "cuda:::flops_fp32"}, {})
                .kernel_events.size(),
            1U);
}

TEST(RequestedMetrics, ThePeriodIsKeptWithinItsLimits) {
  EXPECT_EQ(parse_requested_metrics({}, Words{"sm", "200us"}).period, std::chrono::microseconds(200));
  EXPECT_THAT(parse_requested_metrics({}, Words{"sm", "1us"}).refusals, ElementsAre(HasSubstr("from 50us")));
}

TEST(Plan, EveryGroupOfHopperCanBeCountedWithoutReplay) {
  const RequestedMetrics requested = parse_requested_metrics(Words{"all"}, {});
  const Plan plan =
      plan_kernel_counts(requested.kernel_events, Catalogue::of("GH100", cuda::Facility::ranges), false);
  EXPECT_THAT(plan.refusals, IsEmpty());
  std::vector<std::string> left_out;
  for (const RequestedEvent& event : requested.kernel_events) left_out.push_back(event.name);
  for (const Turn& turn : plan.turns) {
    EXPECT_EQ(turn.configuration.passes, 1U);
    for (const Column& column : turn.columns) std::erase(left_out, column.name);
  }
  // These need two passes by themselves.
  EXPECT_THAT(left_out, ElementsAre("tensor_ops_fp16", "tensor_ops_int8", "tensor_ops_int8_of_mma"));
}

TEST(Plan, ReplayIsUsedOnlyWhereItIsNeeded) {
  const Catalogue& hopper = Catalogue::of("GH100", cuda::Facility::ranges);
  EXPECT_EQ(plan_kernel_counts(parse_requested_metrics(Words{"instructions"}, {}).kernel_events, hopper, true)
                .gathering,
            events::Gathering::at_once);
  const Plan plan =
      plan_kernel_counts(parse_requested_metrics(Words{"roofline"}, {}).kernel_events, hopper, true);
  ASSERT_EQ(plan.turns.size(), 1U);
  EXPECT_GT(plan.turns.front().configuration.passes, 1U);
}

TEST(Plan, EveryNamedTrackOfHopperFitsInOnePass) {
  const RequestedMetrics requested = parse_requested_metrics({}, Words{"all"});
  const Plan plan = plan_tracks(requested.sampled_events, Catalogue::of("GH100", cuda::Facility::sampling));
  ASSERT_EQ(plan.turns.size(), 1U);
  EXPECT_EQ(plan.turns.front().columns.size(), 5U);
}

}  // namespace
}  // namespace gpuprof::counters
