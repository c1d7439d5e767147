// Records the program's POSIX and stdio calls on regular files and folders, through each module's imports.

#include "runtime/core/source.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include <climits>
#include <cstdarg>
#include <cstdlib>

#include "common/imports.h"
#include "common/text.hpp"
#include "runtime/sources/files/wrappers.hpp"

// What a program calls in place of the plain functions if it is built with _FORTIFY_SOURCE, or as C99.
// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming,readability-named-parameter)
extern "C" {
int __open_2(const char*, int);
int __open64_2(const char*, int);
int __openat_2(int, const char*, int);
int __openat64_2(int, const char*, int);
ssize_t __read_chk(int, void*, size_t, size_t);
ssize_t __pread_chk(int, void*, size_t, off_t, size_t);
ssize_t __pread64_chk(int, void*, size_t, off64_t, size_t);
size_t __fread_chk(void*, size_t, size_t, size_t, FILE*);
char* __fgets_chk(char*, size_t, int, FILE*);
int __vfprintf_chk(FILE*, int, const char*, va_list);
size_t __fread_unlocked_chk(void*, size_t, size_t, size_t, FILE*);
char* __fgets_unlocked_chk(char*, size_t, int, FILE*);
int __vdprintf_chk(int, int, const char*, va_list);
// Of programs that were built before glibc 2.28, as conda's are.
int _IO_getc(FILE*);
int _IO_putc(int, FILE*);
// The headers give the name vfscanf to one of these, by the language's standard. The last came in glibc 2.38.
int scan_as_c89(FILE*, const char*, va_list) __asm__("vfscanf");
int __isoc99_vfscanf(FILE*, const char*, va_list);
[[gnu::weak]] int __isoc23_vfscanf(FILE*, const char*, va_list);
// Since glibc 2.34.
[[gnu::weak]] int close_range(unsigned, unsigned, int) noexcept;
[[gnu::weak]] void closefrom(int) noexcept;
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming,readability-named-parameter)

// Before glibc 2.34 these are in librt, which the program may not have.
#pragma weak aio_read
#pragma weak aio_write
#pragma weak aio_fsync
#pragma weak aio_suspend
#pragma weak aio_return
#pragma weak lio_listio

namespace gpuprof::runtime {
namespace files {
namespace {

// The mode lies in a register whether or not it was given.
int open_with_mode(const char* path, int flags, mode_t mode) { return open(path, flags, mode); }
int openat_with_mode(int folder, const char* path, int flags, mode_t mode) {
  return openat(folder, path, flags, mode);
}
// It differs from `kFunction` only in the name that is shown.
template <auto kFunction, class... Arguments>
int renamed(Arguments... arguments, const char* format, va_list list) {
  return kFunction(arguments..., format, list);
}

// Before glibc 2.33, a program passes the version of its structure first. A 64-bit machine has only one.
template <auto kFunction, class... Arguments>
int with_version(int /*version*/, Arguments... arguments) {
  return kWrapper<kFunction, Does::look_up>(arguments...);
}

int close_several(unsigned first, unsigned last, int flags) {
  forget(first, last);
  return close_range(first, last, flags);
}
void close_all_from(int first) {
  forget(std::max(first, 0), UINT_MAX);
  closefrom(first);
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
  bool is_on_name = false;
};

template <auto kFunction, Does kDoes>
Function wrapped(const char* name, const char* shown) {
  return {name, shown, &call_id<kFunction>, reinterpret_cast<void*>(kWrapper<kFunction, kDoes>),
          kDoes == Does::look_up};
}

template <auto kFunction, Does kDoes, class... Arguments>
Function wrapped_with_list(const char* name, const char* shown) {
  constexpr int (*kRenamed)(Arguments..., const char*, va_list) = renamed<kFunction, Arguments...>;
  int (*const wrapper)(Arguments..., const char*, ...) = with_list<kWrapper<kRenamed, kDoes>, Arguments...>;
  return {name, shown, &call_id<kRenamed>, reinterpret_cast<void*>(wrapper)};
}

template <auto kFunction>
Function wrapped_with_version(const char* name, const char* shown) {
  const auto like = []<class... Arguments>(int (* /*function*/)(Arguments...)) {
    return reinterpret_cast<void*>(with_version<kFunction, Arguments...>);
  };
  return {name, shown, &call_id<kFunction>, like(kFunction)};
}

template <auto kFunction, size_t kFrom, size_t kTo>
Function wrapped_transfer(const char* name, const char* shown) {
  const auto like = []<class... Arguments>(ssize_t (* /*function*/)(Arguments...)) {
    return reinterpret_cast<void*>(transfer<kFunction, kFrom, kTo, Arguments...>);
  };
  return {name, shown, &call_id<kFunction>, like(kFunction)};
}

std::vector<Function> functions() {
#define AS(function, shown, does) wrapped<function, Does::does>(#function, #shown)
#define PLAIN(function, does) AS(function, function, does)
#define ASYNCHRONOUS(function, does) \
  PLAIN(function, does), wrapped<function, Does::does>(#function "64", #function)
  return {wrapped<open_with_mode, Does::open>("open", "open"),
          wrapped<open_with_mode, Does::open>("open64", "open"),
          wrapped<openat_with_mode, Does::open>("openat", "openat"),
          wrapped<openat_with_mode, Does::open>("openat64", "openat"),
          AS(__open_2, open, open),
          AS(__open64_2, open, open),
          AS(__openat_2, openat, open),
          AS(__openat64_2, openat, open),
          PLAIN(creat, open),
          AS(creat64, creat, open),
          PLAIN(mkstemp, open),
          AS(mkstemp64, mkstemp, open),
          PLAIN(mkostemp, open),
          AS(mkostemp64, mkostemp, open),
          PLAIN(mkstemps, open),
          AS(mkstemps64, mkstemps, open),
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
          AS(preadv2, preadv, read),
          AS(preadv64v2, preadv, read),
          PLAIN(write, write),
          PLAIN(pwrite, write),
          AS(pwrite64, pwrite, write),
          PLAIN(writev, write),
          PLAIN(pwritev, write),
          AS(pwritev64, pwritev, write),
          AS(pwritev2, pwritev, write),
          AS(pwritev64v2, pwritev, write),
          wrapped_transfer<sendfile, 1, 0>("sendfile", "sendfile"),
          wrapped_transfer<sendfile64, 1, 0>("sendfile64", "sendfile"),
          wrapped_transfer<copy_file_range, 0, 2>("copy_file_range", "copy_file_range"),
          wrapped_transfer<splice, 0, 2>("splice", "splice"),
          PLAIN(vdprintf, write),
          AS(__vdprintf_chk, vdprintf, write),
          wrapped_with_list<vdprintf, Does::write, int>("dprintf", "dprintf"),
          wrapped_with_list<__vdprintf_chk, Does::write, int, int>("__dprintf_chk", "dprintf"),
          PLAIN(posix_fallocate, other),
          AS(posix_fallocate64, posix_fallocate, other),
          PLAIN(fallocate, other),
          AS(fallocate64, fallocate, other),
          PLAIN(sync_file_range, other),
          PLAIN(fsync, other),
          PLAIN(fdatasync, other),
          PLAIN(ftruncate, other),
          AS(ftruncate64, ftruncate, other),

          ASYNCHRONOUS(aio_read, other),
          ASYNCHRONOUS(aio_write, other),
          ASYNCHRONOUS(aio_fsync, other),
          ASYNCHRONOUS(lio_listio, other),
          ASYNCHRONOUS(aio_suspend, other),
          ASYNCHRONOUS(aio_return, complete),

          PLAIN(stat, look_up),
          AS(stat64, stat, look_up),
          PLAIN(lstat, look_up),
          AS(lstat64, lstat, look_up),
          PLAIN(fstatat, look_up),
          AS(fstatat64, fstatat, look_up),
          wrapped_with_version<stat>("__xstat", "stat"),
          wrapped_with_version<stat64>("__xstat64", "stat"),
          wrapped_with_version<lstat>("__lxstat", "lstat"),
          wrapped_with_version<lstat64>("__lxstat64", "lstat"),
          wrapped_with_version<fstatat>("__fxstatat", "fstatat"),
          wrapped_with_version<fstatat64>("__fxstatat64", "fstatat"),
          PLAIN(statx, look_up),
          PLAIN(access, look_up),
          PLAIN(faccessat, look_up),
          PLAIN(opendir, open),
          PLAIN(readdir, list),
          AS(readdir64, readdir, list),
          PLAIN(closedir, close),
          PLAIN(mkdir, look_up),
          PLAIN(mkdirat, look_up),
          PLAIN(rmdir, look_up),
          PLAIN(unlink, look_up),
          PLAIN(unlinkat, look_up),
          PLAIN(remove, look_up),
          PLAIN(rename, look_up),
          PLAIN(renameat, look_up),
          PLAIN(renameat2, look_up),
          PLAIN(link, look_up),
          PLAIN(linkat, look_up),
          PLAIN(chmod, look_up),
          PLAIN(truncate, look_up),
          AS(truncate64, truncate, look_up),

          PLAIN(fopen, open),
          AS(fopen64, fopen, open),
          PLAIN(tmpfile, open),
          AS(tmpfile64, tmpfile, open),
          PLAIN(freopen, reopen),
          PLAIN(freopen64, reopen),
          PLAIN(pclose, reopen),
          PLAIN(fclose, close),
          PLAIN(fflush, other),
          AS(fflush_unlocked, fflush, other),
          PLAIN(fread, read_items),
          AS(__fread_chk, fread, read_items),
          AS(fread_unlocked, fread, read_items),
          AS(__fread_unlocked_chk, fread, read_items),
          PLAIN(fwrite, write_items),
          AS(fwrite_unlocked, fwrite, write_items),
          PLAIN(fgets, read_line),
          AS(__fgets_chk, fgets, read_line),
          AS(fgets_unlocked, fgets, read_line),
          AS(__fgets_unlocked_chk, fgets, read_line),
          PLAIN(getline, read),
          PLAIN(getdelim, read),
          AS(__getdelim, getline, read),
          PLAIN(fputs, write_text),
          AS(fputs_unlocked, fputs, write_text),
          PLAIN(fgetc, read_letter),
          PLAIN(getc, read_letter),
          AS(_IO_getc, getc, read_letter),
          AS(fgetc_unlocked, fgetc, read_letter),
          AS(getc_unlocked, getc, read_letter),
          PLAIN(fputc, write_letter),
          PLAIN(putc, write_letter),
          AS(_IO_putc, putc, write_letter),
          AS(fputc_unlocked, fputc, write_letter),
          AS(putc_unlocked, putc, write_letter),
          PLAIN(vfprintf, write),
          AS(__vfprintf_chk, vfprintf, write),
          wrapped<scan_as_c89, Does::scan>("vfscanf", "vfscanf"),
          AS(__isoc99_vfscanf, vfscanf, scan),
          AS(__isoc23_vfscanf, vfscanf, scan),
          wrapped_with_list<vfprintf, Does::write, FILE*>("fprintf", "fprintf"),
          wrapped_with_list<__vfprintf_chk, Does::write, FILE*, int>("__fprintf_chk", "fprintf"),
          wrapped_with_list<scan_as_c89, Does::scan, FILE*>("fscanf", "fscanf"),
          wrapped_with_list<__isoc99_vfscanf, Does::scan, FILE*>("__isoc99_fscanf", "fscanf"),
          wrapped_with_list<__isoc23_vfscanf, Does::scan, FILE*>("__isoc23_fscanf", "fscanf")};
#undef ASYNCHRONOUS
#undef PLAIN
#undef AS
}

class FileSource final : public Source {
 public:
  explicit FileSource(channel::Sender& spool) : functions_(functions()) {
    std::ranges::sort(functions_, {}, &Function::name);
    const auto declare = [&](const char* name) {
      return declare_call(spool, name, events::Paradigm::io, events::RegionRole::file_io);
    };
    for (const Function& function : functions_) *function.id = declare(function.shown);
    source_call_id = declare("(source of a copy)");
  }

  void* replacement_for(const Import& import) noexcept override {
    if (!import.is_programs) return nullptr;
    if (import.name == "close_range" && &close_range != nullptr)
      return reinterpret_cast<void*>(close_several);
    if (import.name == "closefrom" && &closefrom != nullptr) return reinterpret_cast<void*>(close_all_from);
    const auto found = std::ranges::lower_bound(functions_, import.name, {}, &Function::name);
    if (found == functions_.end() || found->name != import.name) return nullptr;
    const bool is_asynchronous = starts_with_any(import.name, {"aio_", "lio_"});
    if (is_asynchronous && &aio_read == nullptr) return nullptr;
    // A program's own library may well have a `link`, a `remove` or an `aio_read`.
    const bool is_another =
        (found->is_on_name || is_asynchronous) && import.module != nullptr &&
        !std::string_view(elf_version_of_import(import.module, import.slot)).starts_with("GLIBC_");
    return is_another ? nullptr : found->wrapper;
  }

  void before_close(unsigned first, unsigned last) noexcept override { forget(first, last); }

 private:
  std::vector<Function> functions_;
};

}  // namespace
}  // namespace files

std::unique_ptr<Source> make_files_source(channel::Sender& spool) {
  return std::make_unique<files::FileSource>(spool);
}

}  // namespace gpuprof::runtime
