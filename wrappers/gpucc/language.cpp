#include "gpucc/language.hpp"

#include "common/text.hpp"
#include "gpucc/words.hpp"

namespace gpuprof::gpucc {
namespace {

struct Spelling {
  Language language;
  std::string_view endings;
  std::string_view names;
};

constexpr Spelling kSpellings[] = {
    {Language::cuda, "cu", "cu cuda"},
    {Language::fortran, "f for ftn fpp f77 f90 f95 f03 f08 f18 cuf F FOR FTN FPP F77 F90 F95 F03 F08 F18 CUF",
     "f77* f95*"},
    {Language::cxx, "cpp cc cxx c++ cp C CPP ii cppm ixx pcm", "c++ c++-cpp-output c++-module"},
    {Language::c, "c i", "c cpp-output"},
    {Language::header, "h hh hp hpp hxx h++ H HPP tcc",
     "c-header c++-header c++-system-header c++-user-header"},
    {Language::assembly, "s S sx", "assembler*"},
    {Language::object, "o obj lo a so", ""},
};

std::string_view ending_of(std::string_view path) {
  const size_t dot = path.rfind('.');
  return dot == std::string_view::npos ? "" : path.substr(dot + 1);
}

}  // namespace

Language language_of(std::string_view path) {
  for (const Spelling& spelling : kSpellings) {
    if (listed(spelling.endings, ending_of(path))) return spelling.language;
  }
  return contains(path.substr(path.rfind('/') + 1), ".so.") ? Language::object : Language::none;
}

Language language_named(std::string_view name) {
  for (const Spelling& spelling : kSpellings) {
    if (listed(spelling.names, name)) return spelling.language;
  }
  return Language::none;
}

bool is_preprocessed(std::string_view path, std::string_view name) {
  return name.empty() ? listed("i ii pcm", ending_of(path)) : name.ends_with("cpp-output");
}

}  // namespace gpuprof::gpucc
