#include "common/select_file.hpp"

#include <gmock/gmock.h>

namespace gpuprof {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

SelectFile parsed(const std::string& text) { return {text, "select.tau"}; }

bool excludes(const std::string& entry, std::string_view function) {
  return !parsed("BEGIN_EXCLUDE_LIST\n" + entry + "\nEND_EXCLUDE_LIST").selects_function(function);
}

bool excludes_file(const std::string& entry, std::string_view path) {
  return !parsed("BEGIN_FILE_EXCLUDE_LIST\n" + entry + "\nEND_FILE_EXCLUDE_LIST").selects_file(path);
}

TEST(SelectFile, AnEntryMayBeWrittenAsTauOrTheReportPrintsIt) {
  for (const char* entry : {"grid::at(int, double const*)", "grid::at", "grid::at(int,double const *)",
                            "grid::#", "float *grid::at(int, double const*)", "void grid::at(#)",
                            "\"#::at(#\"", "grid::at(int, double const*) [{a.cpp} {3,1}-{9,1}]"})
    EXPECT_TRUE(excludes(entry, "grid::at(int, double const*)")) << entry;
  for (const char* entry : {"at", "grid::a", "grid::at(int)", "grid::at#x", "int #", "rid::#"})
    EXPECT_FALSE(excludes(entry, "grid::at(int, double const*)")) << entry;
}

TEST(SelectFile, AnEntryMayBeWrittenAsInTheSource) {
  const char* const name =
      "f(double const*, unsigned int, unsigned long, std::pair<int, int> const&, char**, void (*)(int))";
  for (const char* entry :
       {"void f(const double *, unsigned, size_t, const std::pair<int, int> &, char **, void (*)(int))",
        "f(const double x[], const unsigned n, std::size_t m, const struct std::pair<int,int>& p, char* v[], "
        "void (*)(int))",
        "f(double const* __restrict__ const x, unsigned int n = 1, unsigned long int, #)"})
    EXPECT_TRUE(excludes(entry, name)) << entry;
  EXPECT_FALSE(excludes("f(double*)", "f(double const*)"));
}

TEST(SelectFile, EntriesThatMatchNothingAreFoundAndLoopsArePassedOver) {
  const SelectFile file = parsed(
      "BEGIN_EXCLUDE_LIST\na#\nab\nb\nEND_EXCLUDE_LIST\nBEGIN_LOOPS_LIST\nx.c:1\nEND_LOOPS_LIST\nBEGIN_"
      "INCLUDE_LIST\nc\nEND_INCLUDE_LIST");
  EXPECT_EQ(file.idle_entries({"ab()", "d"}), (std::vector<std::string>{"b", "c"}));
}

TEST(SelectFile, TemplatesOperatorsAndLambdas) {
  EXPECT_TRUE(excludes("twice<#>", "long twice<long>(long)"));
  EXPECT_TRUE(excludes("long twice<long>(long)", "long twice<long>(long)"));
  EXPECT_TRUE(excludes("vec::operator()", "vec::operator()(int) const"));
  EXPECT_TRUE(excludes("vec::operator<", "vec::operator<(vec const&)"));
  EXPECT_TRUE(excludes("(anonymous namespace)::f", "(anonymous namespace)::f()"));
  EXPECT_TRUE(excludes("f(void)", "f()"));
  EXPECT_TRUE(excludes("main::{lambda()#1}::operator()() const", "main::{lambda()#1}::operator()() const"));
  EXPECT_FALSE(excludes("operator new(#)", "new(int)"));
}

TEST(SelectFile, CAndFortranSymbolsHaveNoParameters) {
  EXPECT_TRUE(excludes("int step(int, char **) C", "step"));
  EXPECT_TRUE(excludes("SOLVE", "solve_"));
  EXPECT_TRUE(excludes("solve", "solve_"));
  EXPECT_TRUE(excludes("MESH::REFINE", "mesh::refine"));
  EXPECT_FALSE(excludes("SOLVE", "solve"));
}

TEST(SelectFile, AnIncludeListLeavesOutTheRestAndExclusionWins) {
  const SelectFile file =
      parsed("BEGIN_INCLUDE_LIST\nso#\nEND_INCLUDE_LIST\nBEGIN_EXCLUDE_LIST\nsort\nEND_EXCLUDE_LIST");
  EXPECT_TRUE(file.selects_function("solve()"));
  EXPECT_FALSE(file.selects_function("sort()"));
  EXPECT_FALSE(file.selects_function("main"));
}

TEST(SelectFile, FilesMatchFromAnyFolderOn) {
  for (const char* entry : {"io.c", "*.c", "i?.c", "lib/io.c", "./lib/*", "/src/lib/io.c"})
    EXPECT_TRUE(excludes_file(entry, "/src/lib/io.c")) << entry;
  for (const char* entry : {"o.c", "*.cpp", "/lib/io.c", "lib"})
    EXPECT_FALSE(excludes_file(entry, "/src/lib/io.c")) << entry;
}

TEST(SelectFile, HowItWasSavedChangesNothing) {
  for (const char* text :
       {"BEGIN_EXCLUDE_LIST\nf#\ng(#, int)\nEND_EXCLUDE_LIST\n",
        "\xef\xbb\xbf"
        "BEGIN_EXCLUDE_LIST\r\nf#\r\ng(#, int)\r\nEND_EXCLUDE_LIST\r\n",
        "BEGIN_EXCLUDE_LIST\rf#\rg(#, int)\rEND_EXCLUDE_LIST",
        "# why\n\n  begin_exclude_list #hot\n\tf#  # tiny\n#h\n \"g(#, int)\" #also\n\n\xc2\xa0"
        "END_EXCLUDE_LIST \n\n"})
    EXPECT_THAT(parsed(text).lists().excluded_functions, ElementsAre("f#", "g(#, int)")) << text;
}

TEST(SelectFile, AMalformedOneIsRefusedWithItsLine) {
  for (const auto& each : std::vector<std::pair<std::string, std::string>>{
           {"\nBEGIN_EXLUDE_LIST\n", "select.tau, line 2: expected a line such as BEGIN_EXCLUDE_LIST"},
           {"#\nBEGIN_INCLUDE_LIST\nf\n", "line 2: BEGIN_INCLUDE_LIST has no END_INCLUDE_LIST"},
           {"BEGIN_INCLUDE_LIST\nf\nEND_EXCLUDE_LIST", "line 3: expected END_INCLUDE_LIST"},
           {"BEGIN_INCLUDE_LIST\nBEGIN_EXCLUDE_LIST", "line 2: expected END_INCLUDE_LIST"},
           {"BEGIN_INCLUDE_LIST\n\"f\nEND_INCLUDE_LIST", "line 2: the quotes"},
           {std::string("\xff\xfe"
                        "B\0",
                        4),
            "UTF-16"}})
    EXPECT_THAT([&] { parsed(each.first); }, ThrowsMessage<std::invalid_argument>(HasSubstr(each.second)));
  EXPECT_THAT([] { SelectFile::read("/dev/zero"); },
              ThrowsMessage<std::invalid_argument>(HasSubstr("not a file")));
}

}  // namespace
}  // namespace gpuprof
