#include "probes/ptx/counting_twins.hpp"
#include "probes/ptx/flow_graph.hpp"
#include "support.hpp"

namespace gpuprof::ptx {
namespace {

// Each block has an edge from an earlier one, and one to a later one or the exit. The rest lead anywhere.
FlowGraph random_flow_graph(Random& random) {
  const auto size = static_cast<uint32_t>(1 + random.below(24));
  FlowGraph graph(size);
  for (uint32_t block = 0; block < size; ++block) {
    const auto later = static_cast<uint32_t>(block + 1 + random.below(3));
    graph[block].push_back(later < size ? later : kExit);
    if (block > 0 && (random.below(4) == 0 || std::ranges::none_of(graph, [&](const auto& next) {
                        return std::ranges::count(next, block) > 0;
                      })))
      graph[random.below(block)].push_back(block);
    if (size > 1 && random.below(4) == 0) graph[block].push_back(1 + random.below(size - 1));
    if (random.below(8) == 0) graph[block].push_back(kExit);
  }
  return graph;
}

std::vector<int64_t> random_walk(const FlowGraph& graph, Random& random) {
  std::vector<int64_t> visits(graph.size());
  for (uint32_t block = 0; block != kExit; block = graph[block][random.below(graph[block].size())])
    ++visits[block];
  return visits;
}

TEST(Counting, TheCountedBlocksOfRandomGraphsGiveAllOthers) {
  for (uint64_t seed = 0; seed < 1000; ++seed) {
    Random random(seed);
    const FlowGraph graph = random_flow_graph(random);
    const std::vector<Nesting> nesting = nesting_of(graph);
    const Placement placement = place_counters(graph, nesting);
    ASSERT_EQ(placement.counted.size() + placement.derived.size(), graph.size()) << seed;
    for (int thread = 0; thread < 10; ++thread) {
      const std::vector<int64_t> visits = random_walk(graph, random);
      std::map<uint32_t, int64_t> known;
      for (const uint32_t block : placement.counted) known[block] = visits[block];
      for (const auto& [block, parts] : placement.derived) {
        int64_t sum = 0;
        for (const auto& [part, sign] : parts) sum += sign * known.at(part);
        known[block] = sum;
      }
      for (uint32_t block = 0; block < graph.size(); ++block) {
        ASSERT_EQ(known.at(block), visits[block]) << seed;
        // Such a block's counter has room for no more.
        ASSERT_TRUE(nesting[block].depth > 0 || visits[block] <= 1) << seed;
      }
    }
  }
}

TEST(Counting, AChoiceInALoopTakesTwoCountersAndTheRestOne) {
  const FlowGraph graph = {{1}, {2}, {3, 4}, {5}, {5}, {2, 6}, {kExit}};
  const std::vector<Nesting> nesting = nesting_of(graph);
  EXPECT_TRUE(nesting[2].is_header);
  EXPECT_EQ(std::ranges::count(nesting, 1, &Nesting::depth), 4);
  const std::vector<uint32_t> counted = place_counters(graph, nesting).counted;
  EXPECT_THAT(counted, testing::AllOf(testing::SizeIs(3), testing::Contains(0)));
}

TEST(Counting, AMapIsReadAsItWasWrittenAndADamagedOneIsRefused) {
  const events::CountMap map{
      2, true, {"f"}, {"a file.cu", ""}, {{"flops_fp32"}}, {{0}, {1}, {{}, {1, -2}}}, {{0, 7, 0, 2, -4}}};
  EXPECT_EQ(events::CountMap::parse(map.text()).text(), map.text());
  for (const char* line : {"w 2", "s 4", "s 0", "t 2 7 0 0 1", "t 0 7 1 0 1", "t 0 7 0 3 1", "x"})
    EXPECT_THAT(message_of([&] { events::CountMap::parse(map.text() + line); }),
                testing::HasSubstr("damaged"))
        << line;
}

TEST(Counting, OnlyWaysOutBehindTheLastBarrierShareTheirCode) {
  const auto has_exit = [](const std::string& body, int number) {
    return contains(counting_twins(".target sm_90\n.entry k()\n{\n" + body + "\n}\n", {}).text,
                    "$gpuprof_exit" + std::to_string(number) + ":");
  };
  const std::string tail = "@%p ret; add.u32 %r, %r, 1; ret;";
  EXPECT_TRUE(has_exit("@%p ret; bar.sync 0; " + tail, 1));
  EXPECT_FALSE(has_exit("@%p ret; bar.sync 0; " + tail, 2));
  EXPECT_TRUE(has_exit("@%p bra past; bar.sync 0; past: " + tail, 2));
  EXPECT_TRUE(has_exit("again: bar.sync 0; @%p ret; @%q bra again; ret;", 2));
  EXPECT_TRUE(has_exit("bar.sync 1, 64; " + tail, 2));
}

TEST(Counting, NoAddressProbeComesBetweenAProductAndItsSum) {
  const std::string twins = counting_twins(
                                ".target sm_90\n.entry k()\n{\nmul.f64 %a, %b, %c; ld.global.f64 %d, [%e]; "
                                "sub.f64 %f, %a, %d; ret;\n}\n",
                                {true})
                                .text;
  EXPECT_NE(twins.find("match.any"), std::string::npos);
  EXPECT_GT(twins.find("match.any"), twins.rfind("sub.f64"));
}

TEST(Counting, TwinsCanBeTakenOffAgain) {
  const std::string text = ".version 8.0\n.target sm_90\n.visible .entry k()\n{\nret;\n}\n";
  const Twinned twins = counting_twins(text, {});
  EXPECT_THAT(twins.text, testing::HasSubstr(".entry k__gpuprof1_0_warps_"));
  const Twinned plain = remove_counting_twins(text + twins.text, "why");
  EXPECT_EQ(plain.text, text);
  ASSERT_EQ(plain.refusals.size(), 1U);
  EXPECT_EQ(plain.refusals.front().kernel, "k");
}

}  // namespace
}  // namespace gpuprof::ptx
