#include "analysis/flows/launch_window.hpp"
#include "analysis/flows/launches.hpp"
#include "analysis/flows/messages.hpp"
#include "support.hpp"

namespace gpuprof::flows {
namespace {

using events::Message;
using events::Request;
using testing::ElementsAre;
using testing::UnorderedElementsAre;

// Locations 0 and 1 are threads of rank 0, and 2 is rank 1. A message is known by its bytes.
class Matching : public testing::Test {
 protected:
  Matching() {
    for (const events::LocationId id : {0, 1, 2})
      definitions.locations.push_back({id, "", events::LocationKind::thread, id == 2 ? 1U : 0U});
    definitions.communicators[0] = {{0, 2}};
  }

  static Message send(uint64_t bytes, std::optional<uint64_t> request = {}, uint32_t tag = 0) {
    return {true, 0, 1, tag, bytes, request};
  }
  static Message receive(uint64_t bytes, std::optional<uint64_t> request = {}, uint32_t tag = 0) {
    return {false, 0, 0, tag, bytes, request};
  }

  void call(size_t location, Ticks start, decltype(events::Event::what) what, Ticks length = 2) {
    calls[location].insert(
        calls[location].end(),
        {{start, events::Enter{0}}, {start + 1, what}, {start + length, events::Leave{0}}});
  }

  // Such as "8>8", with "?" in place of ">" if it is not certain, and 0 for an end that is missing.
  std::vector<std::string> pairs() {
    TraceMessages messages(definitions, scratch.path());
    for (const events::Location& location : definitions.locations) {
      messages.begin_location(location);
      for (const events::Event& event : calls[location.id]) EXPECT_TRUE(messages.add(event));
    }
    std::vector<std::string> found;
    messages.match([&](const MessageEnd* sent, const MessageEnd* received, bool is_certain) {
      const bool is_whole = sent != nullptr && received != nullptr;
      found.push_back(std::to_string(sent != nullptr ? sent->bytes : 0) +
                      (is_certain || !is_whole ? ">" : "?") +
                      std::to_string(received != nullptr ? received->bytes : 0));
    });
    return found;
  }

  ScratchFolder scratch;
  events::Definitions definitions;
  std::array<std::vector<events::Event>, 3> calls;
};

TEST_F(Matching, ReceivesMatchInTheOrderOfTheirPostingAndNotOfTheirEnds) {
  call(0, 10, send(100));
  call(0, 20, send(200));
  call(2, 10, Request{Request::Step::receive_posted, 1});
  call(2, 20, Request{Request::Step::receive_posted, 2});
  call(2, 30, receive(200, 2));
  call(2, 40, receive(100, 1));
  EXPECT_THAT(pairs(), ElementsAre("100>100", "200>200"));
}

TEST_F(Matching, ACancelledSendHasNoPartner) {
  call(0, 10, send(11, 1));
  call(0, 20, Request{Request::Step::cancelled, 1});
  call(0, 30, send(22));
  call(2, 40, receive(22));
  EXPECT_THAT(pairs(), ElementsAre("22>22"));
}

TEST_F(Matching, ThreadsThatTakeTurnsSendInTheOrderOfTime) {
  call(0, 50, send(400));
  call(1, 10, send(100));
  call(2, 60, receive(100));
  call(2, 70, receive(400));
  EXPECT_THAT(pairs(), ElementsAre("100>100", "400>400"));
}

TEST_F(Matching, EqualSendsOfTwoThreadsAtOnceAreNotCertain) {
  call(0, 10, send(8), 20);
  call(1, 15, send(8), 20);
  call(2, 60, receive(8));
  call(2, 70, receive(8));
  EXPECT_THAT(pairs(), ElementsAre("8?8", "8?8"));
}

TEST_F(Matching, TagsKeepMessagesApart) {
  call(0, 10, send(1, {}, 5));
  call(0, 20, send(2, {}, 6));
  call(2, 30, receive(2, {}, 6));
  EXPECT_THAT(pairs(), UnorderedElementsAre("1>0", "2>2"));
}

TEST(LaunchPairing, BothWaysGiveACallsitesWorkToItsLaunchesInTurn) {
  const ScratchFolder scratch;
  LaunchMatcher matcher(scratch.path());
  LaunchWindow window;
  const events::Attributes callsite = lasting({events::kCallsite(7)});
  for (const Ticks time : {10, 20}) {
    matcher.add(0, {0, "", events::LocationKind::thread}, {time, events::Enter{0}, callsite});
    window.add({.time = time}, callsite);
  }
  std::vector<Ticks> from_window;
  for (const Ticks time : {30, 40, 50}) {
    matcher.add(0, {1, "", events::LocationKind::stream}, {time, events::Enter{1}, callsite});
    from_window.push_back(window.launch_of_work(callsite).second.value_or(Launch()).time);
  }
  std::vector<Ticks> from_matcher;
  matcher.match([&](const auto& /*work*/, const auto* launch) {
    from_matcher.push_back(launch != nullptr ? launch->time : 0);
  });
  EXPECT_THAT(from_window, ElementsAre(10, 20, 0));
  EXPECT_EQ(from_matcher, from_window);
}

TEST(LaunchPairing, CorrelationIdsGoOnRisingPastTheirWidth) {
  LaunchWindow window;
  const uint64_t last = window.unwrapped(UINT32_MAX);
  EXPECT_EQ(window.unwrapped(1), last + 2);
  EXPECT_EQ(window.unwrapped(UINT32_MAX - 1), last - 1);
}

}  // namespace
}  // namespace gpuprof::flows
