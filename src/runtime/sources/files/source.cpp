// Records the program's POSIX and stdio calls on regular files, through each module's imports.

#include "runtime/core/source.hpp"

#include <fcntl.h>
#include <sys/uio.h>

#include <cstdarg>
#include <cstdlib>

#include "runtime/sources/files/wrappers.hpp"

// What a program calls in place of the plain functions if it is built with _FORTIFY_SOURCE, or as C99.
// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming,readability-named-parameter)
extern "C" {
int __open_2(const char*, int);
int __open64_2(const char*, int);
ssize_t __read_chk(int, void*, size_t, size_t);
ssize_t __pread_chk(int, void*, size_t, off_t, size_t);
ssize_t __pread64_chk(int, void*, size_t, off64_t, size_t);
size_t __fread_chk(void*, size_t, size_t, size_t, FILE*);
char* __fgets_chk(char*, size_t, int, FILE*);
int __vfprintf_chk(FILE*, int, const char*, va_list);
int __isoc99_vfscanf(FILE*, const char*, va_list);
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming,readability-named-parameter)

namespace gpuprof::runtime {
namespace files {
namespace {

// The mode lies in a register whether or not it was given.
int open_with_mode(const char* path, int flags, mode_t mode) { return open(path, flags, mode); }
int openat_with_mode(int folder, const char* path, int flags, mode_t mode) {
  return openat(folder, path, flags, mode);
}
// These differ from the ones with a list only in the name that is shown.
int print_list(FILE* stream, const char* format, va_list list) { return vfprintf(stream, format, list); }
int print_list_checked(FILE* stream, int flag, const char* format, va_list list) {
  return __vfprintf_chk(stream, flag, format, list);
}
int scan_list(FILE* stream, const char* format, va_list list) {
  return __isoc99_vfscanf(stream, format, list);
}

template <auto kWithList, class... Arguments>
int with_list(Arguments... arguments, const char* format, ...) {
  va_list list;
  va_start(list, format);
  const int result = kWithList(arguments..., format, list);
  va_end(list);
  return result;
}

struct Function {
  std::string_view name;
  // In the trace.
  const char* shown;
  uint32_t* id;
  void* wrapper;
};

template <auto kFunction, Does kDoes>
Function wrapped(const char* name, const char* shown) {
  return {name, shown, &call_id<kFunction>, reinterpret_cast<void*>(kWrapper<kFunction, kDoes>)};
}

template <auto kFunction, Does kDoes, class... Arguments>
Function wrapped_with_list(const char* name, const char* shown) {
  int (*const wrapper)(Arguments..., const char*, ...) = with_list<kWrapper<kFunction, kDoes>, Arguments...>;
  return {name, shown, &call_id<kFunction>, reinterpret_cast<void*>(wrapper)};
}

std::vector<Function> functions() {
#define AS(function, shown, does) wrapped<function, Does::does>(#function, #shown)
#define PLAIN(function, does) AS(function, function, does)
  return {wrapped<open_with_mode, Does::open>("open", "open"),
          wrapped<open_with_mode, Does::open>("open64", "open"),
          wrapped<openat_with_mode, Does::open>("openat", "openat"),
          wrapped<openat_with_mode, Does::open>("openat64", "openat"),
          AS(__open_2, open, open),
          AS(__open64_2, open, open),
          PLAIN(creat, open),
          AS(creat64, creat, open),
          PLAIN(mkstemp, open),
          AS(mkstemp64, mkstemp, open),
          PLAIN(close, close),
          PLAIN(dup, duplicate),
          PLAIN(dup2, duplicate),
          PLAIN(dup3, duplicate),
          PLAIN(read, read),
          AS(__read_chk, read, read),
          PLAIN(pread, read),
          AS(pread64, pread, read),
          AS(__pread_chk, pread, read),
          AS(__pread64_chk, pread, read),
          PLAIN(readv, read),
          PLAIN(preadv, read),
          AS(preadv64, preadv, read),
          PLAIN(write, write),
          PLAIN(pwrite, write),
          AS(pwrite64, pwrite, write),
          PLAIN(writev, write),
          PLAIN(pwritev, write),
          AS(pwritev64, pwritev, write),
          PLAIN(fsync, other),
          PLAIN(fdatasync, other),
          PLAIN(ftruncate, other),
          AS(ftruncate64, ftruncate, other),

          PLAIN(fopen, open),
          AS(fopen64, fopen, open),
          PLAIN(tmpfile, open),
          AS(tmpfile64, tmpfile, open),
          PLAIN(freopen, reopen),
          PLAIN(freopen64, reopen),
          PLAIN(pclose, reopen),
          PLAIN(fclose, close),
          PLAIN(fflush, other),
          PLAIN(fread, read_items),
          AS(__fread_chk, fread, read_items),
          AS(fread_unlocked, fread, read_items),
          PLAIN(fwrite, write_items),
          AS(fwrite_unlocked, fwrite, write_items),
          PLAIN(fgets, read_line),
          AS(__fgets_chk, fgets, read_line),
          AS(fgets_unlocked, fgets, read_line),
          PLAIN(getline, read),
          PLAIN(getdelim, read),
          AS(__getdelim, getline, read),
          PLAIN(fputs, write_text),
          AS(fputs_unlocked, fputs, write_text),
          PLAIN(fgetc, read_letter),
          PLAIN(getc, read_letter),
          PLAIN(fputc, write_letter),
          PLAIN(putc, write_letter),
          PLAIN(vfprintf, write),
          AS(__vfprintf_chk, vfprintf, write),
          AS(__isoc99_vfscanf, vfscanf, scan),
          wrapped_with_list<print_list, Does::write, FILE*>("fprintf", "fprintf"),
          wrapped_with_list<print_list_checked, Does::write, FILE*, int>("__fprintf_chk", "fprintf"),
          wrapped_with_list<scan_list, Does::scan, FILE*>("__isoc99_fscanf", "fscanf")};
#undef PLAIN
#undef AS
}

class FileSource final : public Source {
 public:
  explicit FileSource(channel::Sender& spool) : functions_(functions()) {
    std::ranges::sort(functions_, {}, &Function::name);
    for (const Function& function : functions_)
      *function.id = declare_call(spool, function.shown, events::Paradigm::io, events::RegionRole::file_io);
  }

  void* replacement_for(const Import& import) noexcept override {
    if (!import.is_programs) return nullptr;
    const auto found = std::ranges::lower_bound(functions_, import.name, {}, &Function::name);
    return found != functions_.end() && found->name == import.name ? found->wrapper : nullptr;
  }

 private:
  std::vector<Function> functions_;
};

}  // namespace
}  // namespace files

std::unique_ptr<Source> make_files_source(channel::Sender& spool) {
  return std::make_unique<files::FileSource>(spool);
}

}  // namespace gpuprof::runtime
