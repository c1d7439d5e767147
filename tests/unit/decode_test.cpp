// The decoder's stack of regions. A frame is an address, so a callee's is lower.

#include "decode/region_stack.hpp"
#include "support.hpp"

namespace gpuprof::decode {
namespace {

// Regions are letters. It writes "a0" for an Enter at time 0, and "/a5" for a Leave.
class Decoding : public testing::Test, public events::LocationSink {
 protected:
  static constexpr uint64_t kTop = 1'000'000;
  static constexpr uint64_t kLater = 1'000'000;

  void call(char name, uint64_t frame, uint64_t time) {
    stack.enter_function(region(name), frame, false, time);
  }
  static RegionStack::Region region(char name) {
    return {static_cast<uint32_t>(name), static_cast<uint64_t>(name)};
  }

  void write(const events::Event& event) override {
    const auto* const entered = std::get_if<events::Enter>(&event.what);
    const events::RegionId id =
        entered != nullptr ? entered->region : std::get<events::Leave>(event.what).region;
    text += std::string(text.empty() ? "" : " ") + (entered != nullptr ? "" : "/") + static_cast<char>(id) +
            std::to_string(event.time);
    depth += entered != nullptr ? 1 : -1;
    calls[id] += (entered != nullptr ? 1 : 0) + event.attributes.find(events::kCalls).value_or(1) - 1;
    ++event_count;
  }

  std::string text;
  std::map<events::RegionId, uint64_t> calls;
  int depth = 0;
  size_t event_count = 0;
  RegionStack::Fibers fibers;
  RegionStack stack{
      {.stack_top = kTop, .stack_bottom = kTop / 2}, fibers, *this, [this](const RegionStack::RangeEdge&) {
        ++event_count;
      }};
};

TEST_F(Decoding, AnExceptionEndsTheCallsBelowItsCatcher) {
  call('m', kTop - 100, 0);
  call('a', kTop - 200, 1);
  call('b', kTop - 300, 2);
  stack.resume(kTop - 192, 5);
  stack.leave_function(kTop - 100, 90);
  EXPECT_EQ(text, "m0 a1 b2 /b5 /a5 /m90");
}

TEST_F(Decoding, ALeaveWhoseEnterWasNotRecordedEndsNothingAboveIt) {
  call('m', kTop - 100, 0);
  stack.leave_function(kTop - 200, 3);
  stack.leave_function(kTop - 100, 9);
  EXPECT_EQ(text, "m0 /m9");
}

TEST_F(Decoding, AHandlerOnAStackInsideMainsFrameLiesUnderWhatItInterrupts) {
  call('m', kTop - 100, 0);
  stack.declare_stack({Stacks::Kind::signal, kTop - 9000, kTop - 1000}, 0);
  call('a', kTop - 10'000, 1);
  call('h', kTop - 2000, 2);
  stack.leave_function(kTop - 2000, 3);
  stack.leave_function(kTop - 10'000, 8);
  EXPECT_EQ(text, "m0 a1 h2 /h3 /a8");
}

TEST_F(Decoding, AFibersCallGoesOnWhenItIsResumedAndCountsOnce) {
  call('m', kTop - 100, 0);
  stack.declare_stack({Stacks::Kind::fiber, 1000, 9000}, 0);
  call('f', 8000, 1);
  stack.resume(kTop - 192, 2);
  stack.resume(7900, 5);
  stack.leave_function(8000, 7);
  EXPECT_EQ(text, "m0 f1 /f2 f5 /f7");
  EXPECT_EQ(calls['f'], 1);
}

TEST_F(Decoding, AFiberWhoseStackLiesJustBelowTheThreadsKeepsItsCalls) {
  call('f', kTop / 2 - 16, 0);
  stack.resume(kTop - 100, 1);
  call('s', 1000, 2);
  stack.leave_function(1000, 2);
  stack.resume(kTop - 100, 2);
  call('a', kTop / 2 - 64, 3);
  EXPECT_EQ(text, "f0 /f1 s2 /s2 f3 a3");
}

TEST_F(Decoding, AfterAPauseTheOpenCallsAreThoseOnTheStack) {
  call('m', kTop - 100, 0);
  call('a', kTop - 200, 1);
  stack.catch_up(std::array{RegionStack::OpenFunction{region('m'), kTop - 100},
                            RegionStack::OpenFunction{region('b'), kTop - 200}},
                 5);
  stack.leave_all(9, false);
  EXPECT_EQ(text, "m0 a1 /a5 b5 /b9 /m9");
}

TEST_F(Decoding, ARegionThatCrossesAFunctionCountsOnce) {
  call('f', kTop - 100, 0);
  stack.enter_user_region(region('r'), kLater);
  stack.leave_function(kTop - 100, 2 * kLater);
  stack.leave_user_region(region('r'), 3 * kLater);
  stack.flush();
  EXPECT_EQ(text, "f0 r1000000 /r2000000 /f2000000 r2000000 /r3000000");
  EXPECT_EQ(calls['r'], 1);
}

TEST_F(Decoding, RegionsThatEndInTheOrderOfTheirBeginningsCostLinearSpace) {
  constexpr uint32_t kRegions = 2000;
  for (uint32_t id = 0; id < kRegions; ++id) stack.enter_user_region({id}, id * kLater);
  for (uint32_t id = 0; id < kRegions; ++id) stack.leave_user_region({id}, (kRegions + id) * kLater);
  stack.flush();
  EXPECT_EQ(depth, 0);
  EXPECT_LE(event_count, 4 * kRegions);
}

TEST(Paradigms, NcclsKernelsAreToldByWhatTheyTake) {
  EXPECT_EQ(events::paradigm_of_kernel("ncclDevKernel_SendRecv(ncclDevKernelArgsStorage<4096ul>)"),
            events::Paradigm::nccl);
  EXPECT_EQ(events::paradigm_of_kernel("nccl_pack(float*)"), events::Paradigm::cuda);
}

}  // namespace
}  // namespace gpuprof::decode
