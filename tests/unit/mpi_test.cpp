#include <numeric>

#include "common/rank_set.hpp"
#include "decode/clock_corrections.hpp"
#include "profile/process_sink.hpp"
#include "run/job_remarks.hpp"
#include "run/rank_part.hpp"
#include "spool/job_folder.hpp"
#include "spool/reader.hpp"
#include "spool/writer.hpp"
#include "support.hpp"

namespace gpuprof {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

std::vector<uint32_t> first_twelve_of(std::string_view text) {
  std::vector<uint32_t> ranks(12);
  std::iota(ranks.begin(), ranks.end(), 0);
  std::erase_if(ranks, [set = RankSet::parse(text)](uint32_t rank) { return !set.contains(rank); });
  return ranks;
}

TEST(RankSet, TakesRanksRangesAndSteps) {
  EXPECT_THAT(first_twelve_of("7, 0-1"), ElementsAre(0, 1, 7));
  EXPECT_THAT(first_twelve_of("1-8:3,10-"), ElementsAre(1, 4, 7, 10, 11));
  EXPECT_EQ(first_twelve_of("All").size(), 12U);
  EXPECT_EQ(RankSet::parse("9,4-5").lowest(), 4U);
}

TEST(RankSet, RefusesAnythingElse) {
  for (const char* text : {"x", "-1", "3-2", "1-2-3", "1:2", "0-4:0", "0-4:", "1-5:2:2", ",", "4294967296"})
    EXPECT_THAT(message_of<std::invalid_argument>([&] { RankSet::parse(text); }), HasSubstr("such as"))
        << text;
}

TEST(RankSet, IsPrintedAsRangesOfBoundedLength) {
  EXPECT_EQ(readable_ranks(std::vector<uint32_t>{0, 1, 2, 5, 7, 8}), "0-2, 5, 7-8");
  std::vector<uint32_t> even(100'000);
  std::ranges::generate(even, [next = 0U]() mutable { return 2 * next++; });
  EXPECT_LT(readable_ranks(even).size(), 2100U);
  EXPECT_THAT(readable_ranks(even), testing::EndsWith(" more"));
}

TEST(RankRuns, HoldAnyOrderOfRanks) {
  Random random(7);
  for (int trial = 0; trial < 200; ++trial) {
    std::vector<uint64_t> ranks(random.below(20));
    events::RankRuns runs;
    for (uint64_t& rank : ranks) events::append_rank(runs, rank = random.below(6));
    EXPECT_EQ(events::ranks_in(runs), ranks);
  }
}

TEST(RankRuns, NeedOneRunForARegularGroup) {
  events::RankRuns runs;
  for (uint32_t rank = 1'000'000; rank > 0; rank -= 4) events::append_rank(runs, rank);
  EXPECT_THAT(runs, ElementsAre(1'000'000, static_cast<uint32_t>(-4), 250'000));
}

std::vector<std::string> texts_of(const run::JobRemarks& remarks) {
  std::vector<std::string> texts;
  for (const run::Remark& remark : remarks.remarks()) texts.push_back(remark.text);
  return texts;
}

TEST(JobRemarks, SayOnceWhatManyRanksSay) {
  run::JobRemarks left;
  run::JobRemarks right;
  left.add({"records dropped: 5"}, 4);
  right.add({"records dropped: 7"}, 3);
  right.add({"cut short: killed"}, 9);
  right.add({"of no rank: 2"}, std::nullopt);
  left.add(right);
  EXPECT_THAT(texts_of(left), ElementsAre("MPI Rank 9: cut short: killed",
                                          "MPI Ranks 3-4: records dropped: 12 in all", "of no rank: 2"));
}

TEST(JobRemarks, CountWhatHasNoRoomAndStillNameRanksThatWereCutShort) {
  run::JobRemarks remarks;
  for (uint32_t rank = 0; rank < 4000; ++rank)
    remarks.add({"file " + std::to_string(rank) + " is damaged"}, rank);
  remarks.add({"cut short: killed"}, 3999);
  const std::vector<std::string> texts = texts_of(remarks);
  EXPECT_EQ(texts.front(), "MPI Rank 3999: cut short: killed");
  EXPECT_THAT(texts.back(), testing::EndsWith(": " + std::to_string(4001 - (texts.size() - 1))));
}

TEST(ProcessRemarks, SayOnceWhatManyProcessesSay) {
  run::ProcessRemarks of_processes;
  for (const char* process : {"A", "B", "C", "D", "E"}) of_processes.add({"cut short"}, process);
  of_processes.add({"lost: 2"}, "B");
  run::JobRemarks remarks;
  of_processes.add_to(remarks);
  EXPECT_THAT(texts_of(remarks), ElementsAre("A, B, C and 2 more: cut short", "B: lost: 2"));
}

TEST(RankPart, IsReadBackUnlessItOrItsSpoolHasChanged) {
  const ScratchFolder folder;
  const auto spool = folder.path() / "rank-5@h.spool";
  const auto parts = folder.path() / "parts";
  {
    spool::Writer writer(spool, UINT64_MAX);
    writer.add(spool::Process{7, "h", "app", {"a"}});
    writer.add(spool::Metadata{"k", std::string("a\0b", 3)});
    writer.add(spool::Loss{"lost", 2});
    writer.add(spool::Exit{});
    writer.flush();
  }
  EXPECT_FALSE(run::has_part(parts, spool, 5));
  run::write_part(parts, spool, 5);
  profile::ProcessSink part;
  const decode::Remarks remarks = run::read_part(parts, spool, 5, part).value();
  EXPECT_EQ(part.layout.host, "h");
  EXPECT_EQ(part.layout.metadata.at("k").size(), 3U);
  EXPECT_EQ(part.layout.locations.at(0).id, 5U);
  EXPECT_EQ(remarks.gaps.at(0).text, "lost: 2");
  EXPECT_FALSE(std::filesystem::exists(parts / "traces.otf2"));

  for (const auto& changed : {spool, parts / "5"}) {
    const auto size = std::filesystem::file_size(changed);
    std::filesystem::resize_file(changed, size + 1);
    EXPECT_FALSE(run::has_part(parts, spool, 5)) << changed;
    std::filesystem::resize_file(changed, size);
  }
  std::filesystem::remove(run::file_of_events(parts, part.layout.locations.at(0)));
  EXPECT_FALSE(run::has_part(parts, spool, 5));
}

events::ClockCorrections corrections_for(const std::vector<spool::ClockOffset>& offsets) {
  return decode::clock_corrections(offsets, decode::ClockMap({{0, 0}, {2'000'000, 1'000'000}}));
}

TEST(ClockCorrections, AddTheDistanceToTheRankThatMeasured) {
  const auto corrections = corrections_for({{200'000, 100'040, -7}, {1'800'000, 905'000, 3}});
  ASSERT_EQ(corrections.size(), 2U);
  // 40 ns is noise, and 5000 ns another clock.
  EXPECT_EQ(std::pair(corrections[0].time, corrections[0].offset), std::pair(100'000UL, -7L));
  EXPECT_EQ(std::pair(corrections[1].time, corrections[1].offset), std::pair(900'000UL, 5003L));
}

TEST(ClockCorrections, OfOneMeasurementAreLevel) {
  const auto corrections = corrections_for({{200'000, 100'000, -7}});
  ASSERT_EQ(corrections.size(), 2U);
  EXPECT_LT(corrections[0].time, corrections[1].time);
  EXPECT_EQ(corrections[1].offset, -7);
}

TEST(ClockCorrections, ExtendBeyondBothMeasurements) {
  events::ProcessLayout layout;
  layout.add_location({.times = {5000, 40'000}});
  decode::correct_times({{10'000, -100}, {20'000, 0}}, layout);
  EXPECT_EQ(layout.locations[0].times.first, 5000U - 150 - 1);
  EXPECT_EQ(layout.locations[0].times.last, 40'000U + 200 + 1);
}

TEST(JobFolder, NamesASpoolForItsRankAndHost) {
  const auto named = spool::rank_of_spool(spool::rank_spool_path("run", {12, "a@b.example"}));
  ASSERT_TRUE(named);
  EXPECT_EQ(std::pair(named->rank, named->host), std::pair(12U, std::string("a@b.example")));
  for (const char* other : {"12.spool", "rank-@a.spool", "rank-1.spool", "rank-99999999999@a.spool"})
    EXPECT_FALSE(spool::rank_of_spool(other)) << other;
}

TEST(JobFolder, BelongsToOneJob) {
  const ScratchFolder run;
  std::filesystem::create_directory(run.path() / "spool");
  EXPECT_TRUE(spool::declare_job(run.path(), {4, "mpich"}));
  EXPECT_FALSE(spool::declare_job(run.path(), {8, "mpich"}));
  EXPECT_EQ(spool::job_of(run.path())->size, 4U);
  run.write("spool/job", "many");
  EXPECT_THAT(message_of([&] { spool::job_of(run.path()); }), HasSubstr("job is damaged"));
}

TEST(SpoolWriter, GoesOnInTheFileThatItMovesTo) {
  const ScratchFolder folder;
  std::optional<spool::Writer> writer(std::in_place, File::temporary(folder.path()), UINT64_MAX, nullptr);
  writer->add(spool::Rank{1, 4});
  writer->flush();
  writer->move_to(spool::Writer::create(folder.path() / "moved"));
  writer->add(spool::Rank{2, 4});
  writer->flush();
  EXPECT_THAT(message_of([&] { spool::Reader(folder.path() / "moved"); }), HasSubstr("is in use"));
  writer.reset();
  std::vector<uint32_t> ranks;
  spool::Reader(folder.path() / "moved").read_packets([&](spool::Packet&& packet) {
    ranks.push_back(std::get<spool::Rank>(packet).rank);
  });
  EXPECT_THAT(ranks, ElementsAre(1, 2));
}

}  // namespace
}  // namespace gpuprof
