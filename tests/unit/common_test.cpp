#include <algorithm>
#include <atomic>
#include <thread>

#include "common/external_sorter.hpp"
#include "common/parallel.hpp"
#include "common/settings.hpp"
#include "common/text.hpp"
#include "support.hpp"

namespace gpuprof {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

TEST(Text, SplitKeepsEmptyPiecesAndJoinedUndoesIt) {
  EXPECT_THAT(split(",a,,b,", ','), ElementsAre("", "a", "", "b", ""));
  EXPECT_THAT(split("", ','), ElementsAre(""));
  EXPECT_EQ(joined(std::vector<std::string>{"", "a", "", "b", ""}, ","), ",a,,b,");
  EXPECT_EQ(joined({}, ","), "");
}

TEST(Text, ListItemsIgnoreHowTheListWasTyped) {
  EXPECT_THAT(list_items("\xEF\xBB\xBFone, two\r\n\tthree,,four,"),
              ElementsAre("one", "two", "three", "four"));
  EXPECT_THAT(list_items(" ,\r\n"), IsEmpty());
}

TEST(Text, TrimmingAndLoweringTouchNothingElse) {
  EXPECT_EQ(trimmed(" \ta b\r\n"), "a b");
  EXPECT_EQ(trimmed(" \n"), "");
  EXPECT_EQ(lower_case("@AZ[_é"), "@az[_é");
}

TEST(Text, ParseUnsignedTakesOnlyDigitsThatFit) {
  EXPECT_EQ(parse_unsigned("007"), 7U);
  EXPECT_EQ(parse_unsigned("18446744073709551615"), UINT64_MAX);
  for (const char* text : {"", "-1", "+1", " 1", "1 ", "1.0", "0x10", "18446744073709551616"})
    EXPECT_FALSE(parse_unsigned(text)) << text;
}

TEST(Text, NearestCountsInsertionsDeletionsAndReplacements) {
  const std::vector<std::string_view> words = {"profile", "track", "trace", "off"};
  EXPECT_EQ(nearest("race", words), "trace");
  EXPECT_EQ(nearest("xxtrace", words), "trace");
  EXPECT_EQ(nearest("truck", words), "track");
  EXPECT_EQ(nearest("", words), "off");
  EXPECT_EQ(nearest("word", {}), "");
}

TEST(Text, PrintableKeepsValidCharactersOfEveryLength) { EXPECT_EQ(printable("a é € 😀 ~"), "a é € 😀 ~"); }

TEST(Text, PrintableEscapesControlsAndInvalidUtf8) {
  EXPECT_EQ(printable("\x1b[2J\n\x7f"), R"(\x1b[2J\x0a\x7f)");
  EXPECT_EQ(printable("\xc2\x9b"), R"(\xc2\x9b)") << "a C1 control";
  EXPECT_EQ(printable("\xe0\x80\xaf"), R"(\xe0\x80\xaf)") << "an overlong form";
  EXPECT_EQ(printable("\xed\xa0\x80"), R"(\xed\xa0\x80)") << "a surrogate";
  EXPECT_EQ(printable("\xf4\x90\x80\x80"), R"(\xf4\x90\x80\x80)") << "past U+10FFFF";
  EXPECT_EQ(printable("\xe2x\xe2\x82"), R"(\xe2x\xe2\x82)") << "cut short";
}

TEST(Text, ReadableBytesHasThreeFiguresAfterRounding) {
  EXPECT_EQ(readable_bytes(0), "0 B");
  EXPECT_EQ(readable_bytes(999), "999 B");
  EXPECT_EQ(readable_bytes(1000), "1.00 kB");
  EXPECT_EQ(readable_bytes(9996), "10.0 kB");
  EXPECT_EQ(readable_bytes(99'960), "100 kB");
  EXPECT_EQ(readable_bytes(999'600), "1.00 MB");
  EXPECT_EQ(readable_bytes(UINT64_MAX), "18.4 EB");
}

TEST(Text, OnlyOneIsSingular) {
  EXPECT_EQ(counted(0, "kernel"), "0 kernels");
  EXPECT_EQ(counted(1, "kernel"), "1 kernel");
  EXPECT_EQ(counted(2, "kernel"), "2 kernels");
}

Settings settings_of(const std::vector<std::string>& entries) {
  std::vector<const char*> environment(entries.size() + 1);
  std::ranges::transform(entries, environment.begin(),
                         [](const std::string& entry) { return entry.c_str(); });
  return parse_settings(environment.data());
}

TEST(Settings, EmptyValuesAndOtherVariablesLeaveTheDefaults) {
  const Settings settings = settings_of({"GPUPROF_MODE=", "GPUPROF_MAX_SIZE= ", "MY_GPUPROF_MODE=off"});
  EXPECT_EQ(settings.mode, Mode::trace);
  EXPECT_EQ(settings.max_size, 4'000'000'000U);
  EXPECT_THAT(settings.complaints, IsEmpty());
  EXPECT_THAT(parse_settings(nullptr).complaints, IsEmpty());
}

TEST(Settings, TausVariablesAreHonouredAndOursWin) {
  const Settings tau = settings_of({"TAU_PROFILE=1", "PROFILEDIR=p", "TRACEDIR=t", "TAU_THROTTLE=off",
                                    "TAU_THROTTLE_NUMCALLS=50", "TAU_THROTTLE_PERCALL=2.5",
                                    "TAU_METRICS=TIME:PAPI_TOT_CYC:PAPI_NATIVE_CYCLES"});
  EXPECT_EQ(tau.mode, Mode::profile);
  EXPECT_EQ(tau.output, "p/.");
  EXPECT_FALSE(tau.throttles);
  EXPECT_EQ(tau.throttle.calls, 50U);
  EXPECT_EQ(tau.throttle.nanoseconds_per_call, 2500U);
  EXPECT_THAT(tau.metrics, ElementsAre("PAPI_TOT_CYC", "CYCLES"));
  EXPECT_EQ(settings_of({"TAU_TRACE=1", "TAU_PROFILE=1", "PROFILEDIR=p", "TRACEDIR=t"}).output, "t/.");
  EXPECT_EQ(settings_of({"TAU_TRACE=0"}).mode, Mode::profile);
  EXPECT_EQ(settings_of({"TAU_PROFILE=0"}).mode, Mode::off);
  EXPECT_THAT(settings_of({"TAU_METRICS=TIME:perf::CS"}).metrics, ElementsAre("perf::CS"));

  const Settings both =
      settings_of({"GPUPROF_MODE=trace", "TAU_PROFILE=1", "TAU_THROTTLE=x", "GPUPROF_THROTTLE=1"});
  EXPECT_EQ(both.mode, Mode::trace);
  EXPECT_THAT(both.complaints, IsEmpty());
  EXPECT_THAT(settings_of({"TAU_THROTTLE_NUMCALLS=many"}).complaints,
              ElementsAre(HasSubstr("TAU_THROTTLE_NUMCALLS=many")));
}

TEST(Settings, WordsIgnoreCaseAndSpaceButPathsKeepTheirCase) {
  const Settings settings =
      settings_of({"GPUPROF_MODE= OFF\r", "GPUPROF_MERGE=Later", "GPUPROF_OUTPUT=Run n=4"});
  EXPECT_EQ(settings.mode, Mode::off);
  EXPECT_FALSE(settings.merge_at_exit);
  EXPECT_EQ(settings.output, "Run n=4");
}

TEST(Settings, SizesTakeDecimalAndBinaryUnits) {
  const std::pair<std::string, uint64_t> cases[] = {{"1", 1},
                                                    {"512B", 512},
                                                    {"2k", 2000},
                                                    {"500MB", 500'000'000},
                                                    {"1.5 kB", 1500},
                                                    {"3KiB", 3 * 1024},
                                                    {"0.5mi", 512 * 1024},
                                                    {"4GiB", 4ULL << 30U},
                                                    {"1TiB", 1ULL << 40U},
                                                    {"2T", 2'000'000'000'000}};
  for (const auto& [text, bytes] : cases)
    EXPECT_EQ(settings_of({"GPUPROF_MAX_SIZE=" + text}).max_size, bytes) << text;
}

TEST(Settings, ABadSizeIsNamedAndTheDefaultStays) {
  for (const char* text : {"0", "-1GB", "GB", "4XB", "4GBB", "4iB", "4?", "1,5GB", "nan", "inf", "1e30"}) {
    const std::string entry = std::string("GPUPROF_MAX_SIZE=") + text;
    const Settings settings = settings_of({entry});
    EXPECT_THAT(settings.complaints, ElementsAre(HasSubstr(entry)));
    EXPECT_EQ(settings.max_size, Settings().max_size) << text;
  }
}

TEST(Settings, BooleansTakeTheUsualWords) {
  const std::string name = "GPUPROF_REPLAY=";
  for (const char* word : {"1", "yes", "ON", "True", "y"})
    EXPECT_TRUE(settings_of({name + word}).replay) << word;
  for (const char* word : {"0", "no", "OFF", "False", "n"})
    EXPECT_FALSE(settings_of({name + "1", name + word}).replay) << word;
}

TEST(Settings, EachMistakeGetsTheNearestSpellingAndTheRestStillApplies) {
  const Settings settings =
      settings_of({"GPUPROF_OUPUT=x", "GPUPROF_MODE=trase", "GPUPROF_REPLAY=tru", "GPUPROF_MERGE=later"});
  EXPECT_THAT(settings.complaints,
              ElementsAre(AllOf(HasSubstr("GPUPROF_OUPUT"), HasSubstr("did you mean GPUPROF_OUTPUT?")),
                          HasSubstr("did you mean trace?"), HasSubstr("did you mean true?")));
  EXPECT_EQ(settings.output, "");
  EXPECT_FALSE(settings.replay);
  EXPECT_FALSE(settings.merge_at_exit);
}

struct Item {
  uint64_t time;
  uint64_t serial;
  uint64_t key() const { return time; }
  auto operator<=>(const Item&) const = default;
};

std::vector<Item> sorted_externally(const std::vector<Item>& items, const std::filesystem::path& scratch,
                                    size_t items_in_memory) {
  ExternalSorter<Item> sorter(scratch, items_in_memory * sizeof(Item));
  for (const Item& item : items) sorter.add(item);
  sorter.finish();
  std::vector<Item> sorted;
  for (; sorter.front() != nullptr; sorter.pop()) sorted.push_back(*sorter.front());
  return sorted;
}

TEST(ExternalSorter, AgreesWithStdSortHoweverOftenItSpills) {
  const ScratchFolder scratch;
  for (uint64_t seed = 0; seed < 200; ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    Random random(seed);
    const uint64_t distinct_keys = 1 + random.below(1000);
    // The seed is the count, so that none, one and a whole number of runs all occur.
    std::vector<Item> items;
    while (items.size() < seed)
      items.push_back({.time = random.below(distinct_keys), .serial = items.size()});

    std::vector<Item> sorted = sorted_externally(items, scratch.path(), random.below(40));

    ASSERT_TRUE(std::ranges::is_sorted(sorted, {}, &Item::time));
    // Items with equal keys may come in any order.
    std::sort(sorted.begin(), sorted.end());
    std::sort(items.begin(), items.end());
    ASSERT_TRUE(sorted == items);
  }
  EXPECT_TRUE(std::filesystem::is_empty(scratch.path()));
}

TEST(ExternalSorter, NeedsItsFolderOnlyWhenMemoryIsFull) {
  const ScratchFolder scratch;
  const std::string missing = scratch.path() / "missing";
  EXPECT_EQ(sorted_externally(std::vector<Item>(4), missing, 4).size(), 4U);
  EXPECT_THAT(message_of([&] { sorted_externally(std::vector<Item>(5), missing, 4); }), HasSubstr(missing));
}

TEST(Parallel, RunsEachTaskOnce) {
  for (const size_t count : {0, 1, 1000}) {
    std::vector<std::atomic<int>> runs(count);
    for_each_in_parallel(count, 8, [&](size_t index) { ++runs.at(index); });
    EXPECT_EQ(std::ranges::count_if(runs, [](int times) { return times == 1; }), std::ssize(runs));
  }
}

TEST(Parallel, OneThreadIsTheCallersAndStopsAtTheFirstException) {
  std::vector<std::thread::id> threads;
  const auto fail_on_third = [&](size_t index) {
    threads.push_back(std::this_thread::get_id());
    if (index >= 2) throw std::domain_error("task " + std::to_string(index));
  };
  EXPECT_EQ(message_of<std::domain_error>([&] { for_each_in_parallel(10, 1, fail_on_third); }), "task 2");
  EXPECT_EQ(threads, std::vector(3, std::this_thread::get_id()));
}

TEST(Parallel, AnExceptionOnAnyThreadReachesTheCallerAndEndsThatThreadsWork) {
  constexpr size_t kThreads = 4;
  std::atomic<size_t> started = 0;
  const auto fail = [&](size_t /*index*/) {
    ++started;
    std::this_thread::yield();
    throw std::domain_error("failed");
  };
  for (int round = 0; round < 100; ++round) {
    started = 0;
    ASSERT_EQ(message_of<std::domain_error>([&] { for_each_in_parallel(1000, kThreads, fail); }), "failed");
    ASSERT_LE(started.load(), kThreads);
  }
}

}  // namespace
}  // namespace gpuprof
