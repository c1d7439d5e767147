#include "gpucc/arguments.hpp"
#include "support.hpp"

namespace gpuprof::gpucc {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

Words paths_of(const Request& request) {
  Words paths;
  for (const Input& input : request.inputs) paths.push_back(input.path);
  return paths;
}

Request request_of(Dialect dialect, std::string_view line) { return read_request(dialect, words_of(line)); }
Request gnu(std::string_view line) { return request_of(Dialect::gnu, line); }
Request nvcc(std::string_view line) { return request_of(Dialect::nvcc, line); }

TEST(Request, TheEarliestStageThatIsAskedForIsTheGoal) {
  EXPECT_EQ(gnu("-O2 -MD a.c -o a").goal, Goal::link);
  EXPECT_EQ(gnu("-shared a.o").goal, Goal::link);
  EXPECT_EQ(gnu("a.c -c").goal, Goal::compile);
  for (const char* line : {"-E -c a.c", "-c -E a.c", "-MM a.c", "-fsyntax-only a.c", "--help=c a.c"})
    EXPECT_EQ(gnu(line).goal, Goal::no_host_code) << line;
}

TEST(Request, NvccHasStagesOfItsOwn) {
  EXPECT_EQ(nvcc("-rdc=true a.cu").goal, Goal::link);
  for (const char* line : {"-dc a.cu", "--compile a.cu", "-lib a.o"})
    EXPECT_EQ(nvcc(line).goal, Goal::compile) << line;
  for (const char* line : {"-ptx a.cu", "-cubin a.cu", "-dlink a.o"})
    EXPECT_EQ(nvcc(line).goal, Goal::no_host_code) << line;
}

TEST(Request, AnOptionsValueIsNeitherAnInputNorAFlag) {
  const Request from_gcc = gnu("-o out.c -I inc -Iinc -include pre.h -MF a.d -Xlinker -E a.c -x c - -lm b.o");
  EXPECT_THAT(paths_of(from_gcc), ElementsAre("a.c", "-", "b.o"));
  EXPECT_EQ(from_gcc.goal, Goal::link);
  const Request from_nvcc =
      nvcc("-arch sm_90 -gencode arch=compute_90,code=sm_90 -std=c++17 -Xptxas -c a.cu -O 2");
  EXPECT_THAT(paths_of(from_nvcc), ElementsAre("a.cu"));
  EXPECT_EQ(from_nvcc.goal, Goal::link);
}

TEST(Request, WithoutInputsOrAValueThereIsNothingToAddTo) {
  for (const char* line : {"--version", "-v", "-Wl,--version", "-lm", "a.c -o", "-c a.c -Xlinker"})
    EXPECT_EQ(gnu(line).goal, Goal::incomplete) << line;
  EXPECT_EQ(gnu("-lprogram -o program").goal, Goal::link);
}

TEST(Request, PrecompilingAHeaderAndJoiningObjectsLinkNoProgram) {
  for (const char* line : {"a.hpp", "-x c++-header a.cxx -o a.gch", "-r a.o", "-nostdlib -Wl,-r a.o"})
    EXPECT_EQ(gnu(line).goal, Goal::compile) << line;
}

TEST(Request, DashXHoldsForWhatFollowsOrWithNvccForAllSources) {
  const auto languages = [](const Request& request) {
    std::vector<Language> all;
    for (const Input& input : request.inputs) all.push_back(input.language);
    return all;
  };
  EXPECT_THAT(languages(gnu("a.c -xc++ b.c - -x none c.c")),
              ElementsAre(Language::c, Language::cxx, Language::cxx, Language::c));
  EXPECT_THAT(languages(nvcc("a.cpp -x cu b.c c.o")),
              ElementsAre(Language::cuda, Language::cuda, Language::object));
}

TEST(Request, LibrariesAreFoundInEverySpelling) {
  const Request from_gcc = gnu("a.o -la -l b -Wl,-L/x,-lc -Xlinker /y/libd.so.1 -L /z");
  EXPECT_THAT(from_gcc.libraries, ElementsAre("a", "b", "c", "/y/libd.so.1"));
  EXPECT_THAT(from_gcc.library_folders, ElementsAre("/x", "/z"));
  EXPECT_THAT(nvcc("a.o -la,b --library=c -lineinfo -link -ldir /x -Xlinker -ld -ldl").libraries,
              ElementsAre("a", "b", "c", "d", "dl"));
}

TEST(Request, NoticesEveryWayToStripAProgram) {
  const auto strips = [](Dialect dialect, const Words& words) {
    return read_request(dialect, words).has_flag("-s");
  };
  for (const char* value : {"-s", "-O1 -s", "-O1,-s", "-strip-all", "--strip-al"})
    EXPECT_TRUE(strips(Dialect::nvcc, {"a.cu", "-Xlinker", value})) << value;
  for (const char* value : {"-O2,-s", R"(-Wl\,-s)", R"("-Wl,-O1,-s")"})
    EXPECT_TRUE(strips(Dialect::nvcc, {"a.cu", "-Xcompiler", value})) << value;
  EXPECT_FALSE(strips(Dialect::gnu, {"a.c", "-Wl,--strip-debug,-rpath,/a -s"}));

  const ScratchFolder folder;
  EXPECT_TRUE(strips(Dialect::gnu, {"a.c", "-Wl,@" + folder.write("flags", "-O1\r\n-s\r\n")}));
}

TEST(Request, TheLastWordOnLinkTimeOptimisationHolds) {
  EXPECT_TRUE(gnu("-fno-lto -flto=auto").optimises_at_link_time());
  EXPECT_FALSE(gnu("-flto -fno-lto -flto-partition=one").optimises_at_link_time());
}

TEST(Request, TheHpcSdkAndCrayGiveLettersOtherMeanings) {
  const Request nvfortran = request_of(Dialect::nvhpc, "-module mod -tp zen3 -acc=gpu -Mpreprocess a.cuf -c");
  EXPECT_THAT(paths_of(nvfortran), ElementsAre("a.cuf"));
  EXPECT_EQ(nvfortran.goal, Goal::compile);
  EXPECT_EQ(request_of(Dialect::nvhpc, "-F a.F90").goal, Goal::no_host_code);
  const Request cray = request_of(Dialect::cray_fortran, "-M 878 -h omp -x dir -O 2 -f free -e m a.ftn");
  EXPECT_THAT(paths_of(cray), ElementsAre("a.ftn"));
  EXPECT_TRUE(cray.has_input(Language::fortran));
  EXPECT_EQ(cray.goal, Goal::link);
}

TEST(Request, NotEveryFlagThatStartsWithGSetsTheDebugLevel) {
  for (const char* line : {"-g", "-g0", "-ggdb3", "-gdwarf-4"})
    EXPECT_TRUE(gnu(line).sets_debug_level) << line;
  for (const char* line : {"-O2", "-gz", "-gno-column-info", "-grecord-gcc-switches", "-gsplit-dwarf"})
    EXPECT_FALSE(gnu(line).sets_debug_level) << line;
  for (const char* line : {"-g", "--debug", "-Xcompiler -O2,-g", "--compiler-options=-g"})
    EXPECT_TRUE(nvcc(line).sets_debug_level) << line;
  for (const char* line : {"-G", "-gencode=arch=compute_90,code=sm_90", "-Xptxas -g"})
    EXPECT_FALSE(nvcc(line).sets_debug_level) << line;
}

TEST(Request, NoticesProgramsThatCannotLoadTheRuntime) {
  EXPECT_TRUE(gnu("-static-pie a.c").links_statically);
  EXPECT_TRUE(nvcc("-Xcompiler=-static a.cu").links_statically);
  EXPECT_FALSE(gnu("-static-libstdc++ a.c").links_statically);
  EXPECT_FALSE(nvcc("-cudart static a.cu").links_statically);
}

TEST(Request, FindsNvccsHostCompilerInEverySpelling) {
  for (const char* line : {"-ccbin clang++", "-ccbin=clang++", "--compiler-bindir clang++"})
    EXPECT_EQ(nvcc(line).host_compiler, "clang++") << line;
}

TEST(Request, ALanguageIsToldByTheEnding) {
  const std::pair<const char*, Language> cases[] = {{"a.c", Language::c},
                                                    {"a.C", Language::cxx},
                                                    {"a.cu", Language::cuda},
                                                    {"a.F90", Language::fortran},
                                                    {"a.S", Language::assembly},
                                                    {"a.cu.o", Language::object},
                                                    {"libm.so.6", Language::object},
                                                    {"v1.c/program", Language::none},
                                                    {"-", Language::none}};
  for (const auto& [path, language] : cases) EXPECT_EQ(language_of(path), language) << path;
}

class ResponseFile : public testing::Test {
 protected:
  Request read(std::string_view text) const {
    return read_request(Dialect::gnu, Words{"@" + scratch_.write("options", text)});
  }

  // The text of the outermost of `depth` files, of which the innermost names a.c.
  std::string nested(int depth) const {
    std::string text = "a.c";
    for (int level = 1; level < depth; ++level)
      text = "'@" + scratch_.write(std::to_string(level), text) + "'";
    return text;
  }

  ScratchFolder scratch_;
};

TEST_F(ResponseFile, MayComeFromWindows) {
  const Request request = read("\xEF\xBB\xBF-c\r\n-o\r\na.o\r\na.c\r\n");
  EXPECT_EQ(request.goal, Goal::compile);
  EXPECT_THAT(paths_of(request), ElementsAre("a.c"));
}

TEST_F(ResponseFile, QuotesAndBackslashesHoldAWordTogether) {
  EXPECT_THAT(paths_of(read(R"("a b.c" 'c "d".c' e\ f.c g"h i".c -D "" j\'s.c)")),
              ElementsAre("a b.c", "c \"d\".c", "e f.c", "gh i.c", "j's.c"));
}

TEST_F(ResponseFile, NestsUpToALimit) {
  EXPECT_THAT(paths_of(read(nested(32))), ElementsAre("a.c"));
  EXPECT_THAT(message_of([&] { read(nested(33)); }), HasSubstr("more than 32 deep"));
}

TEST_F(ResponseFile, OneThatNamesItselfIsRefusedByName) {
  const std::string path = scratch_.path() / "options";
  EXPECT_THAT(message_of([&] { read("'@" + path + "'"); }), HasSubstr(path));
}

TEST_F(ResponseFile, TheirNumberIsLimited) {
  const std::string word = "'@" + scratch_.write("inner", "a.c") + "' ";
  std::string text;
  for (int count = 1; count < 2000; ++count) text += word;
  EXPECT_EQ(read(text).inputs.size(), 1999U);
  EXPECT_THAT(message_of([&] { read(text + word); }), HasSubstr("more than 2000"));
}

TEST_F(ResponseFile, CannotHoldOurOptions) {
  EXPECT_THAT(message_of([&] { read("a.c --gpucc-show"); }),
              HasSubstr("--gpucc-show must be on the command line"));
}

TEST_F(ResponseFile, AMissingOneIsLeftToTheCompiler) {
  EXPECT_THAT(paths_of(read("a.c '@" + (scratch_.path() / "missing").string() + "' b.c")),
              ElementsAre("a.c", "b.c"));
}

TEST_F(ResponseFile, NvccTakesAListOfThem) {
  const std::string list = scratch_.write("first", "-dc a.cu") + "," + scratch_.write("second", "b.cu");
  for (const Words& arguments : {Words{"-optf", list}, Words{"--options-file=" + list}}) {
    const Request request = read_request(Dialect::nvcc, arguments);
    EXPECT_EQ(request.goal, Goal::compile);
    EXPECT_THAT(paths_of(request), ElementsAre("a.cu", "b.cu"));
  }
}

}  // namespace
}  // namespace gpuprof::gpucc
