#include <cmath>
#include <set>

#include "analysis/totals.hpp"
#include "common/text.hpp"
#include "profile/builder.hpp"
#include "profile/file.hpp"
#include "profile/sum.hpp"
#include "report/formats/terminal.hpp"
#include "report/tables/short_names.hpp"
#include "support.hpp"

namespace gpuprof::profile {
namespace {

using namespace events;
using testing::ElementsAre;

enum : RegionId { kMain, kSolve, kLaunch, kAxpy, kDot, kMemset, kSolveAgain };
enum : GroupId { kFirstProcess, kSecondProcess, kFirstGpu, kSecondGpu };
constexpr uint32_t kLaunchLine = 7;

Event enter(Ticks time, RegionId region, std::vector<AttributeValue> attributes = {}) {
  return {time, Enter{region}, lasting(std::move(attributes))};
}
Event leave(Ticks time, RegionId region) { return {.time = time, .what = Leave{.region = region}}; }
Event begin_upload(Ticks time, uint64_t id, uint64_t bytes) {
  return {.time = time,
          .what = TransferBegin{.window = 0,
                                .remote_rank = 0,
                                .bytes = bytes,
                                .matching_id = id,
                                .kind = CopyKind::host_to_device}};
}
Event end_upload(Ticks time, uint64_t id) {
  return {.time = time, .what = TransferEnd{.window = 0, .matching_id = id}};
}

Definitions two_processes_with_a_gpu_each() {
  Definitions definitions;
  const auto define = [&](RegionId id, const char* name, RegionKind kind) {
    definitions.regions[id] = {.name = name, .mangled_name = name, .kind = kind};
  };
  define(kMain, "main", RegionKind::function);
  define(kSolve, "solve", RegionKind::function);
  define(kSolveAgain, "solve", RegionKind::function);
  define(kLaunch, "launch", RegionKind::api_call);
  define(kAxpy, "axpy", RegionKind::kernel);
  define(kDot, "dot", RegionKind::kernel);
  define(kMemset, "memset", RegionKind::memset);
  definitions.groups[kFirstProcess] = {.name = "rank 0", .kind = GroupKind::process};
  definitions.groups[kSecondProcess] = {.name = "rank 1", .kind = GroupKind::process};
  definitions.groups[kFirstGpu] = {.name = "GPU 0", .kind = GroupKind::accelerator, .creator = kFirstProcess};
  definitions.groups[kSecondGpu] = {
      .name = "GPU 1", .kind = GroupKind::accelerator, .creator = kSecondProcess};
  definitions.source_lines[kLaunchLine] = {.file = "app.cu", .line = 42};
  return definitions;
}

struct Track {
  GroupId group;
  std::vector<Event> events;
};

Profile build(const std::vector<Track>& tracks) {
  const Definitions definitions = two_processes_with_a_gpu_each();
  Sum sum;
  for (const GroupId process : {kFirstProcess, kSecondProcess}) {
    Builder builder(definitions);
    for (const Track& track : tracks) {
      const LocationKind kind = track.group >= kFirstGpu ? LocationKind::stream : LocationKind::thread;
      const Location location{.name = "", .kind = kind, .group = track.group};
      if (definitions.process_of(location) != process) continue;
      const LocationIndex index = builder.add_location(location);
      for (const Event& event : track.events) builder.add(index, event);
    }
    sum.add(std::move(builder).take());
  }
  return std::move(sum).take();
}

// Such as "main 2x 100/30": the calls, and the inclusive and exclusive times.
std::string summary(const Profile& profile, uint32_t region, const Measures& measures) {
  return profile.regions.at(region).name + " " + std::to_string(measures.calls) + "x " +
         std::to_string(measures.inclusive) + "/" + std::to_string(measures.exclusive);
}

// With a dot for each level of depth.
std::vector<std::string> tree_of(const Profile& profile) {
  std::vector<std::string> lines;
  for (const analysis::PathTotal& total : analysis::call_tree(profile)) {
    lines.push_back(std::string(total.depth, '.') +
                    summary(profile, profile.paths.at(total.path).region, total.measures));
  }
  return lines;
}

std::vector<analysis::RegionTotal> flat_of(const Profile& profile, std::initializer_list<RegionKind> kinds) {
  std::vector<analysis::RegionTotal> totals = analysis::Flattener(profile).flatten(profile.locations);
  std::erase_if(totals, [&](const analysis::RegionTotal& total) {
    return std::ranges::count(kinds, profile.regions[total.region].kind) == 0;
  });
  return totals;
}

std::vector<std::string> totals_of(const Profile& profile, std::initializer_list<RegionKind> kinds) {
  std::vector<std::string> lines;
  for (const analysis::RegionTotal& total : flat_of(profile, kinds))
    lines.push_back(summary(profile, total.region, total.measures));
  return lines;
}

std::pair<uint64_t, uint64_t> range_of(const Spread& spread) { return {spread.least, spread.greatest}; }

TEST(Builder, NoEventsMakeAnEmptyTree) {
  const Profile profile = build({{kFirstProcess, {}}, {kSecondGpu, {}}});
  EXPECT_THAT(tree_of(profile), ElementsAre());
  EXPECT_EQ(profile.processes.size(), 2U);
  EXPECT_EQ(profile.processes.at(profile.locations.at(1).process).name, "rank 1");
}

TEST(Builder, ExclusiveTimeLeavesOutChildrenAndTheLongestSiblingComesFirst) {
  const Profile profile = build(
      {{kFirstProcess,
        {enter(0, kMain), enter(1, kLaunch), leave(3, kLaunch), enter(10, kSolve), enter(12, kLaunch),
         leave(17, kLaunch), leave(30, kSolve), enter(40, kSolve), leave(90, kSolve), leave(100, kMain)}}});
  EXPECT_THAT(tree_of(profile),
              ElementsAre("main 1x 100/28", ".solve 2x 70/65", "..launch 1x 5/5", ".launch 1x 2/2"));
  EXPECT_EQ(range_of(analysis::call_tree(profile).at(1).measures.duration), range_of({20, 50}));
}

TEST(Builder, ProcessesAddUpEvenWhereTheyNumberARegionDifferently) {
  EXPECT_THAT(tree_of(build({{kFirstProcess, {enter(0, kSolve), leave(10, kSolve)}},
                             {kSecondProcess, {enter(5, kSolveAgain), leave(35, kSolveAgain)}}})),
              ElementsAre("solve 2x 40/40"));
}

TEST(Builder, AGapInTheTraceLosesNoTime) {
  // A leave with no enter, an inner region that is never left, and an outer one open at the end.
  EXPECT_THAT(
      tree_of(build({{kFirstProcess,
                      {enter(0, kMain), leave(5, kLaunch), enter(10, kSolve), enter(20, kLaunch),
                       leave(50, kSolve), enter(60, 99), leave(65, 99)}}})),
      ElementsAre("main 1x 65/20", ".solve 1x 40/10", "..launch 1x 30/30", ".undefined region 99 1x 5/5"));
}

TEST(Builder, DeepRecursionGivesAPathForEachLevel) {
  constexpr Ticks kDepth = 100'000;
  std::vector<Event> events;
  for (Ticks time = 0; time < 2 * kDepth; ++time)
    events.push_back(time < kDepth ? enter(time, kSolve) : leave(time, kSolve));
  const std::vector<analysis::PathTotal> tree = analysis::call_tree(build({{kFirstProcess, events}}));
  ASSERT_EQ(tree.size(), kDepth);
  EXPECT_EQ(tree.front().measures.inclusive, 2 * kDepth - 1);
  EXPECT_EQ(tree.front().measures.exclusive, 2U);
  EXPECT_EQ(tree.back().depth, kDepth - 1);
}

// Both processes have a callsite 1, on different paths.
Profile launches_in_two_processes() {
  return build(
      {{kFirstProcess,
        {enter(0, kMain), enter(1, kLaunch, {kCallsite(1)}), leave(3, kLaunch), leave(9, kMain)}},
       {kSecondProcess, {enter(0, kSolve, {kCallsite(1)}), leave(8, kSolve)}},
       {kFirstGpu,
        {enter(10, kAxpy, {kCallsite(1), kBlocksPerGrid(64)}), leave(110, kAxpy),
         enter(200, kDot, {kCallsite(99)}), leave(320, kDot)}},
       {kSecondGpu,
        {enter(10, kAxpy, {kCallsite(1), kSourceLine(kLaunchLine), kBlocksPerGrid(8)}), leave(60, kAxpy)}}});
}

TEST(Builder, AKernelLiesUnderTheLaunchInItsOwnProcessAndTakesNoneOfItsTime) {
  const Profile profile = launches_in_two_processes();
  EXPECT_THAT(tree_of(profile), ElementsAre("dot 1x 120/120", "main 1x 9/7", ".launch 1x 2/2",
                                            "..axpy 1x 100/100", "solve 1x 8/8", ".axpy 1x 50/50"));
  EXPECT_EQ(profile.paths.at(analysis::call_tree(profile).back().path).launch_line.line, 42U);
}

TEST(FlatProfile, SumsAKernelOverItsPaths) {
  const Profile profile = launches_in_two_processes();
  EXPECT_THAT(totals_of(profile, {RegionKind::kernel}), ElementsAre("axpy 2x 150/150", "dot 1x 120/120"));
  const std::vector<analysis::RegionTotal> totals = flat_of(profile, {RegionKind::kernel});
  EXPECT_EQ(range_of(totals.at(0).measures.blocks), range_of({8, 64}));
  EXPECT_TRUE(totals.at(1).measures.blocks.empty());
}

TEST(FlatProfile, CountsTheBytesOfFinishedCopiesAndMemsetsOnStreams) {
  const Profile profile = build({{kFirstProcess, {begin_upload(0, 1, 7), end_upload(500, 1)}},
                                 {kFirstGpu,
                                  {begin_upload(0, 1, 1000), begin_upload(5, 2, 24), end_upload(15, 2),
                                   end_upload(30, 1), enter(40, kMemset, {kBytes(256)}), leave(44, kMemset),
                                   enter(50, kAxpy), leave(60, kAxpy), begin_upload(70, 3, 9)}}});
  EXPECT_THAT(totals_of(profile, {RegionKind::copy, RegionKind::memset}),
              ElementsAre("copy host to device 2x 40/40", "memset 1x 4/4"));
  EXPECT_EQ(flat_of(profile, {RegionKind::copy}).at(0).measures.bytes, 1024U);
  EXPECT_EQ(flat_of(profile, {RegionKind::memset}).at(0).measures.bytes, 256U);
}

TEST(FlatProfile, CountsARecursionsTimeOnce) {
  const Profile profile = build({{kFirstProcess,
                                  {enter(0, kSolve), enter(10, kMain), enter(20, kSolveAgain),
                                   leave(50, kSolveAgain), leave(60, kMain), leave(100, kSolve)}}});
  EXPECT_THAT(totals_of(profile, {RegionKind::function}), ElementsAre("solve 2x 100/80", "main 1x 50/20"));
}

TEST(Statistics, KeepTheirDigitsForLargeCloseValues) {
  Statistics first;
  Statistics second;
  for (const double value : {2, 4, 4}) first.include(1e12 + value);
  for (const double value : {4, 5, 5, 7, 9}) second.include(1e12 + value);
  first.include(second);
  EXPECT_EQ(first.count, 8U);
  EXPECT_NEAR(first.mean, 1e12 + 5, 1e-3);
  EXPECT_NEAR(first.standard_deviation(), 2, 1e-3);
}

TEST(ProfileFile, KeepsFiguresAndAnyBytes) {
  Profile profile = launches_in_two_processes();
  profile.ticks_per_second = 1000;
  profile.regions.at(0) = {.name = std::string("a\xff\"\n\0b", 6), .mangled_name = "", .is_throttled = true};
  profile.processes.at(1) = {
      .name = "", .host = "no/de", .pid = 7, .rank = 0, .is_cut_short = true, .metadata = {{"\xc0", "é"}}};
  profile.locations.at(0).values["x"].include(HUGE_VAL);
  profile.locations.at(0).paths.at(0).measures.gpu_idle = UINT64_MAX;
  const ScratchFolder run;
  const std::filesystem::path file = file_of(run.path(), profile.processes.at(1));
  save(profile, file);
  run.write("profiles/other-1.json.new", "what a killed process left");
  ASSERT_THAT(files_in(run.path()), ElementsAre(run.path() / "profiles/no_de-7.json"));

  const Profile loaded = load(file);
  EXPECT_EQ(tree_of(loaded), tree_of(profile));
  EXPECT_TRUE(loaded.regions.at(0).is_throttled);
  EXPECT_EQ(loaded.processes.at(0).rank, std::nullopt);
  EXPECT_EQ(loaded.processes.at(1).rank, 0U);
  EXPECT_TRUE(loaded.processes.at(1).is_cut_short);
  EXPECT_EQ(loaded.processes.at(1).metadata, profile.processes.at(1).metadata);
  EXPECT_EQ(loaded.locations.at(0).values.at("x").greatest, HUGE_VAL);
  EXPECT_EQ(loaded.locations.at(0).paths.at(0).measures.gpu_idle, UINT64_MAX);
}

TEST(ProfileFile, AFailedSaveLeavesTheLastOne) {
  Profile profile;
  const ScratchFolder run;
  save(profile, run.path() / "p.json");
  std::filesystem::create_symlink("/dev/full", run.path() / "p.json.new");
  profile.length = 5;
  EXPECT_THAT(message_of([&] { save(profile, run.path() / "p.json"); }), testing::HasSubstr("No space"));
  EXPECT_EQ(load(run.path() / "p.json").length, 0U);
}

std::vector<std::string> shortened(const std::vector<std::string>& names, size_t width) {
  std::map<std::string, size_t> widths;
  for (const std::string& name : names) widths[name] = width;
  const std::map<std::string, std::string> forms = report::short_names(widths);
  std::vector<std::string> result(names.size());
  std::ranges::transform(names, result.begin(), [&](const std::string& name) { return forms.at(name); });
  return result;
}

TEST(ShortNames, LoseParametersThenInnerArgumentsThenScopes) {
  const std::string name = "void lib::scan<lib::Policy<float, 256>, int>(float const*, int)";
  EXPECT_THAT(shortened({name}, 70), ElementsAre(name));
  EXPECT_THAT(shortened({name}, 45), ElementsAre("lib::scan<lib::Policy<float, 256>, int>(...)"));
  EXPECT_THAT(shortened({name}, 40), ElementsAre("lib::scan<lib::Policy<...>, int>(...)"));
  EXPECT_THAT(shortened({name}, 15), ElementsAre("scan<...>(...)"));
  EXPECT_EQ(bare_name(name), "scan");
  EXPECT_EQ(bare_name("(outside every region)"), "(outside every region)");
  EXPECT_EQ(bare_name("bool Key<int>::operator<(Key<int> const&) const"), "operator<");
  EXPECT_EQ(bare_name("main::{lambda(int)#1}::operator()(int) const"), "operator()");
}

TEST(ShortNames, KeepTheirOpenMpLabels) {
  const std::string name = "lib::Domain::advance(double*, std::vector<int> const&) const";
  EXPECT_THAT(shortened({name + " [OpenMP region 0]", name + " [OpenMP region 12]"}, 49),
              ElementsAre("lib::Domain::advance(...) const [OpenMP region 0]",
                          "advance(...) const [OpenMP region 12]"));
  EXPECT_THAT(shortened({"a_function_with_a_long_name [OpenMP region 3]"}, 20),
              ElementsAre("a_functio... [OpenMP region 3]"));
  EXPECT_EQ(bare_name(name + " [OpenMP region 0]"), "advance [OpenMP region 0]");
  EXPECT_EQ(bare_name("f(int) [clone ._omp_fn.1]"), "f [clone ._omp_fn.1]");
}

TEST(ShortNames, ShowWhereTheyDiffer) {
  EXPECT_THAT(shortened({"void lib::scan<lib::Policy<float, 256>, int>(float const*)",
                         "void lib::scan<lib::Policy<float, 512>, int>(float const*)"},
                        24),
              ElementsAre("scan...256>, int>(flo...", "scan...512>, int>(flo..."));
}

TEST(ShortNames, ShowEachPlaceAtWhichTheyDiffer) {
  const std::string prefix = "a_component_with_a_long_name:::";
  const std::vector<std::string> forms =
      shortened({prefix + "power_average:device=0", prefix + "power_average:device=1",
                 prefix + "energy_count:device=1"},
                30);
  EXPECT_THAT(
      forms, ElementsAre(testing::MatchesRegex("a_comp.*power.*0"), testing::MatchesRegex("a_comp.*power.*1"),
                         testing::MatchesRegex("a_comp.*energy.*")));
}

TEST(ShortNames, AlwaysFitAndStayDistinct) {
  const std::vector<std::string> pieces = {"<", ">", "(",  ")",        "::",  "a", "b",
                                           " ", "é", "漢", "operator", "...", "#1"};
  Random random(1);
  for (int round = 0; round < 300; ++round) {
    std::set<std::string> names;
    for (std::string name; names.size() < 30; names.insert(name + ")")) {
      if (random.below(8) == 0) name.clear();
      for (uint64_t left = random.below(6); left > 0; --left) name += pieces[random.below(pieces.size())];
    }
    const size_t width = report::kMinShortName + random.below(20);
    const std::vector<std::string> forms = shortened({names.begin(), names.end()}, width);
    EXPECT_EQ(std::set(forms.begin(), forms.end()).size(), names.size());
    for (const std::string& form : forms) {
      EXPECT_LE(report::width_of(form), width) << form;
      EXPECT_EQ(printable(form), form);
    }
  }
}

TEST(ReadableSeconds, HasThreeFiguresAfterRounding) {
  const std::pair<double, std::string> cases[] = {
      {0, "0 ns"},           {999e-9, "999 ns"},   {999.6e-9, "1.00 us"},
      {9.996e-6, "10.0 us"}, {99.96e-6, "100 us"}, {1.5e-3, "1.50 ms"},
      {0.9996, "1.00 s"},    {12.34, "12.3 s"},    {86'400, "86400 s"}};
  for (const auto& [seconds, text] : cases) EXPECT_EQ(report::readable_seconds(seconds), text);
}

}  // namespace
}  // namespace gpuprof::profile
