#include <gtest/gtest.h>

#include <random>
#include <thread>

#include "probes/buffers/gpu_clock.hpp"
#include "probes/buffers/launch_queues.hpp"

namespace gpuprof::stamps {
namespace {

TEST(Ring, NoByteIsGivenTwiceOrBeforeItWasCleared) {
  constexpr uint32_t kBytes = 16 * Ring::kPageBytes;
  enum State : char { kClean, kTaken, kDirty };
  std::vector<State> memory(kBytes, kClean);
  const auto change = [&](Ring::Span span, State to) {
    std::fill_n(memory.begin() + span.offset, span.bytes, to);
  };
  const auto count = [&](Ring::Span span, State state) {
    return std::ranges::count(std::span(memory).subspan(span.offset, span.bytes), state);
  };
  Ring ring(kBytes);
  std::array<Ring::Lease, 2> leases;
  std::vector<Ring::Span> taken;
  std::mt19937 random(1);
  size_t refusals = 0;
  for (int step = 0; step < 5000; ++step) {
    const uint32_t bytes = 1 + random() % (random() % 8 == 0 ? 9000 : 100);
    const size_t giver = random() % (leases.size() + 1);
    if (giver < leases.size() && random() % 100 == 0) ring.renew(leases[giver]);
    if (const auto span = giver < leases.size() ? leases[giver].take(bytes) : ring.take(bytes)) {
      ASSERT_GE(span->bytes, bytes);
      ASSERT_EQ(count(*span, kClean), span->bytes);
      change(taken.emplace_back(*span), kTaken);
    } else {
      ++refusals;
    }
    while (!taken.empty() && random() % 2 == 0) {
      std::swap(taken[random() % taken.size()], taken.back());
      ring.release(taken.back());
      change(taken.back(), kDirty);
      taken.pop_back();
    }
    if (step % 200 != 0) continue;
    ptrdiff_t readable = 0;
    for (const Ring::Span pages : ring.in_use()) readable += count(pages, kTaken);
    ASSERT_EQ(readable, count({0, kBytes}, kTaken));
    for (const Ring::Span pages : ring.to_clear()) {
      ASSERT_EQ(count(pages, kTaken), 0);
      change(pages, kClean);
      ring.note_cleared(pages);
    }
  }
  EXPECT_GT(refusals, 0U);
  EXPECT_LT(refusals, 2500U);
}

TEST(Ring, ASlotThatIsNeverReleasedHoldsOnlyItsPage) {
  Ring ring(3 * Ring::kPageBytes);
  ASSERT_TRUE(ring.take(16));
  for (int round = 0; round < 10; ++round) {
    const auto span = ring.take(2 * Ring::kPageBytes);
    ASSERT_TRUE(span);
    EXPECT_FALSE(ring.take(1));
    ring.release(*span);
    for (const Ring::Span pages : ring.to_clear()) ring.note_cleared(pages);
  }
}

TEST(Ring, ALeasedPageIsInUseUntilTheLeaseAndAllOfItsSpansHaveEnded) {
  Ring ring(Ring::kPageBytes);
  Ring::Lease lease;
  ring.renew(lease);
  size_t spans = 0;
  for (; const auto span = lease.take(1); ++spans) ring.release(*span);
  EXPECT_EQ(spans, Ring::kPageBytes / 16);
  EXPECT_TRUE(ring.to_clear().empty());
  ring.renew(lease);
  EXPECT_FALSE(lease.take(1));
  ring.note_cleared(ring.to_clear().at(0));

  ring.renew(lease);
  const auto span = lease.take(1);
  ring.end(lease);
  EXPECT_TRUE(ring.to_clear().empty());
  ring.release(span.value_or(Ring::Span()));
  EXPECT_EQ(ring.to_clear().size(), 1U);
}

TEST(LaunchQueues, EachLaunchComesOnceAndBeforeItsWaitAndEndedThreadsKeepNothing) {
  constexpr uint32_t kThreads = 4;
  constexpr uint32_t kLaunches = 20'000;
  LaunchQueues queues(64 * Ring::kPageBytes);
  std::vector<std::jthread> threads;
  for (uint32_t stream = 0; stream < kThreads; ++stream) {
    threads.emplace_back([&queues, stream] {
      const auto launching = queues.open();
      const auto waiting = queues.open();
      for (uint32_t call = 0; call < kLaunches; ++call) {
        std::optional<Ring::Span> span;
        while (!(span = launching->reserve(call % 1000 == 0 ? 5000 : 16))) std::this_thread::yield();
        launching->prepare_for_launch();
        launching->add(PendingLaunch{.stream = stream, .correlation = call, .span = *span});
        // A wait that fails is prepared for, and never added.
        for (uint32_t attempt = 0; attempt < call % 3; ++attempt) waiting->prepare_for_wait();
        waiting->add(Wait{stream, call});
      }
      launching->close();
      waiting->close();
    });
  }
  std::array<uint32_t, kThreads> launches_seen{};
  uint32_t waits_seen = 0;
  const auto collect = [&] {
    std::vector<PendingLaunch> launches;
    std::vector<Wait> waits;
    queues.gather(launches, waits);
    for (const PendingLaunch& launch : launches) {
      EXPECT_EQ(launch.correlation, launches_seen.at(launch.stream)++);
      queues.release({&launch.span, 1});
    }
    for (const Wait& wait : waits) EXPECT_LT(wait.call, launches_seen.at(wait.scope));
    waits_seen += waits.size();
    for (const Ring::Span pages : queues.pages_to_clear()) queues.note_cleared(pages);
  };
  while (waits_seen < kThreads * kLaunches) collect();
  threads.clear();
  collect();
  // The ring itself keeps the rest of the page in which its last large span ended.
  const std::vector<Ring::Span> kept = queues.pages_in_use();
  ASSERT_EQ(kept.size(), 1U);
  EXPECT_EQ(kept[0].bytes, Ring::kPageBytes);
}

TEST(Slots, TheLateBlocksAreTheLast128OrAllAndCellsFollowTheWarps) {
  const auto late = [](events::Extent grid) {
    return Slot{.grid = grid, .block = {1, 1, 1}}.argument().late;
  };
  EXPECT_EQ(late({1000, 1, 1}), (std::array{872U, 0U, 0U}));
  EXPECT_EQ(late({50, 10, 3}), (std::array{0U, 7U, 2U}));
  EXPECT_EQ(late({2, 2, 2}), (std::array{0U, 0U, 0U}));
  EXPECT_EQ((Slot{.grid = {1, 1, 1}, .block = {1024, 1, 1}}.bytes()), 16U);
  EXPECT_EQ((Slot{.grid = {132, 1, 1}, .block = {256, 1, 1}}.cells()), 4U);
  EXPECT_EQ((Slot{.grid = {INT32_MAX, 65535, 65535}, .block = {1024, 1, 1}}.cells()), 32U);
}

TEST(GpuClock, FollowsDriftAndNeverTakesAnAnswerBack) {
  constexpr uint64_t kEpoch = 1'700'000'000'000'000'000;
  constexpr uint64_t kSecond = 1'000'000'000;
  GpuClock clock;
  clock.add_reading(kEpoch, 5 * kSecond, 2);
  EXPECT_EQ(clock.ticks_at(kEpoch - 10), 5 * kSecond - 20);
  clock.add_reading(kEpoch + kSecond, 7 * kSecond + 100'000, 2);
  EXPECT_EQ(clock.ticks_at(kEpoch + kSecond / 2), 6 * kSecond + 50'000);
  EXPECT_EQ(clock.ticks_at(kEpoch + 2 * kSecond), 9 * kSecond + 200'000);
  // This reading says that the last answer was too late.
  clock.add_reading(kEpoch + 2 * kSecond + 10, 9 * kSecond, 2);
  EXPECT_EQ(clock.ticks_at(kEpoch + 2 * kSecond), 9 * kSecond + 200'000);
  EXPECT_GE(clock.ticks_at(kEpoch + 2 * kSecond + 5), 9 * kSecond + 200'000);
}

}  // namespace
}  // namespace gpuprof::stamps
