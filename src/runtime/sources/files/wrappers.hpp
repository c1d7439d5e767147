// What stands in for the C library's functions on files.
#pragma once

#include <aio.h>
#include <dirent.h>
#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <tuple>

#include "runtime/hooks/hooks.hpp"
#include "runtime/output/calls.hpp"
#include "runtime/sources/files/open_files.hpp"

namespace gpuprof::runtime::files {

// What a function does, and how many bytes it has moved then.
enum class Does {
  // It works on a name in a folder, as stat and rename do.
  look_up,
  open,
  close,
  // These two are not recorded: they only give a descriptor another meaning.
  duplicate,
  reopen,
  // It reads one entry of a folder.
  list,
  other,
  // As many as it returns.
  read,
  write,
  // Either of those, as an asynchronous request was told to.
  complete,
  // That times the size of an item, which is its argument before the count.
  read_items,
  write_items,
  read_line,
  write_text,
  read_letter,
  write_letter,
  scan,
};

inline int descriptor_of(int descriptor) { return descriptor; }
inline int descriptor_of(FILE* stream) { return stream != nullptr ? stream->_fileno : -1; }
inline int descriptor_of(DIR* folder) { return folder != nullptr ? dirfd(folder) : -1; }
inline int descriptor_of(const aiocb* request) { return request != nullptr ? request->aio_fildes : -1; }

// The stream, wherever it stands, or else the first.
template <class... Arguments>
auto file_argument(Arguments... arguments) {
  const std::tuple all(arguments...);
  if constexpr ((std::is_same_v<Arguments, FILE*> || ...))
    return std::get<FILE*>(all);
  else
    return std::get<0>(all);
}

inline const aiocb* file_argument(int /*operation*/, aiocb* request) { return request; }
// A call on a list of requests counts for the first one's file.
inline const aiocb* first_request(const aiocb* const* list, int size) {
  while (size > 0 && *list == nullptr) ++list, --size;
  return size > 0 ? *list : nullptr;
}
inline const aiocb* file_argument(const aiocb* const* list, int size, const timespec* /*timeout*/) {
  return first_request(list, size);
}
inline const aiocb* file_argument(int /*mode*/, aiocb* const* list, int size, sigevent* /*signal*/) {
  return first_request(list, size);
}

// A path comes first, or after the descriptor at which it begins.
inline uint32_t folder_argument() { return 0; }
inline uint32_t folder_argument(const char* path, auto... /*rest*/) { return folder_of(AT_FDCWD, path); }
inline uint32_t folder_argument(int start, const char* path, auto... /*rest*/) {
  return folder_of(start, path);
}

// A thread that has made this many calls goes on in runs, as a file may be written a number at a time.
inline constexpr uint32_t kSingleCalls = 10'000;
[[gnu::tls_model("initial-exec")]] inline constinit thread_local uint32_t single_calls = 0;

// It ends the call also if the thread is cancelled in it.
class FileCall {
 public:
  FileCall(OpenCall open, const OpenCall::Part& what, bool is_one_of_many = false)
      : part(what), open_(open), is_one_of_many_(is_one_of_many) {}
  FileCall(const FileCall&) = delete;
  FileCall& operator=(const FileCall&) = delete;
  ~FileCall() {
    single_calls += single_calls <= kSingleCalls && !is_one_of_many_ ? 1 : 0;
    single_calls > kSingleCalls || is_one_of_many_ ? open_.leave_in_run(part)
                                                   : open_.leave(std::array{part.text, part.sum});
  }

  OpenCall::Part part;

 private:
  OpenCall open_;
  const bool is_one_of_many_;
};

template <auto kFunction>
inline uint32_t call_id = 0;

template <auto kFunction, Does kDoes, class Result, class... Arguments>
class Wrapper {
 public:
  static Result call(Arguments... arguments) {
    if constexpr (kDoes == Does::look_up)
      return look_up(arguments...);
    else if constexpr (kDoes == Does::open || kDoes == Does::duplicate)
      return open(arguments...);
    else
      return use(arguments...);
  }

 private:
  static constexpr bool kReads = kDoes == Does::read || kDoes == Does::read_items ||
                                 kDoes == Does::read_line || kDoes == Does::read_letter ||
                                 kDoes == Does::scan;
  static constexpr events::AttributeId kBytes = kDoes <= Does::other ? 0
                                                : kReads             ? events::kBytesRead.id
                                                                     : events::kBytesWritten.id;

  static void record(const OpenCall& call, uint32_t file) {
    if (file != 0) const FileCall recorded(call, {call_id<kFunction>, events::kFile(file)});
  }

  // Then a path may not be read. The kernel may also have refused the call before it looked.
  static bool has_faulted(Result result) {
    bool has_failed = false;
    if constexpr (std::is_pointer_v<Result>)
      has_failed = result == nullptr;
    else
      has_failed = result < 0;
    return has_failed && (errno == EFAULT || errno == EINVAL || errno == ENOSYS || errno == ENAMETOOLONG);
  }

  static Result look_up(Arguments... arguments) {
    const OpenCall call = OpenCall::enter_later(call_id<kFunction>);
    const Result result = kFunction(arguments...);
    if (hooks_are_on() && !has_faulted(result)) record(call, folder_argument(arguments...));
    return result;
  }

  static Result open(Arguments... arguments) {
    const OpenCall call = OpenCall::enter_later(call_id<kFunction>);
    const Result result = kFunction(arguments...);
    const int descriptor = descriptor_of(result);
    forget(descriptor);
    if constexpr (kDoes == Does::open) {
      if (hooks_are_on() && !has_faulted(result))
        record(call, descriptor >= 0 ? file_of(descriptor) : folder_argument(arguments...));
    }
    return result;
  }

  static Result use(Arguments... arguments) {
    const auto subject = file_argument(arguments...);
    const int descriptor = descriptor_of(subject);
    // A duplicate that is only closed says nothing, and its look-up would take longer than that. A stream may
    // still have bytes to write.
    const bool says_nothing =
        kDoes == Does::reopen ||
        (kDoes == Does::close && std::is_integral_v<decltype(subject)> && is_unused(descriptor));
    const uint32_t file = !says_nothing && hooks_are_on() ? file_of(descriptor) : 0;
    if (kDoes == Does::close || kDoes == Does::reopen) forget(descriptor);
    if (file == 0) return kFunction(arguments...);

    const OpenCall::Part part{call_id<kFunction>, events::kFile(file), {bytes_attribute(subject), 0}};
    if constexpr (kDoes == Does::read_letter || kDoes == Does::write_letter) {
      // Reading the clock would take ten times as long as such a call.
      const bool is_buffered = kReads ? subject->_IO_read_ptr < subject->_IO_read_end
                                      : subject->_IO_write_ptr < subject->_IO_write_end;
      if (is_buffered && OpenCall::count_in_run({part.call, part.text, {kBytes, 1}}))
        return kFunction(arguments...);
    }
    FileCall recorded(OpenCall::enter(part.call), part, kDoes == Does::list);
    const off_t before = position_of(subject);
    const Result result = kFunction(arguments...);
    const int saved_errno = errno;
    if constexpr (kBytes != 0)
      recorded.part.sum.value =
          kDoes == Does::scan ? position_of(subject) - before : bytes_of(result, std::tuple(arguments...));
    errno = saved_errno;
    return result;
  }

  static events::AttributeId bytes_attribute(auto subject) {
    if constexpr (kDoes == Does::complete)
      return subject->aio_lio_opcode == LIO_READ ? events::kBytesRead.id : kBytes;
    else
      return kBytes;
  }

  // A scan does not say how much it took.
  static off_t position_of(auto subject) {
    if constexpr (kDoes == Does::scan)
      return ftello(subject);
    else
      return 0;
  }

  static uint64_t bytes_of(Result result, const std::tuple<Arguments...>& arguments) {
    if constexpr (kDoes == Does::read || kDoes == Does::write || kDoes == Does::complete)
      return std::max<ssize_t>(result, 0);
    else if constexpr (kDoes == Does::read_items || kDoes == Does::write_items)
      return result * std::get<sizeof...(Arguments) - 3>(arguments);
    else if constexpr (kDoes == Does::read_line)
      return result != nullptr ? std::strlen(result) : 0;
    else if constexpr (kDoes == Does::write_text)
      return result >= 0 ? std::strlen(std::get<0>(arguments)) : 0;
    else if constexpr (kDoes == Does::read_letter || kDoes == Does::write_letter)
      return result != EOF ? 1 : 0;
    else
      return 0;
  }
};

// For a call that moves bytes between the descriptors at these places of its arguments. A call has one file,
// so if both are files, the source's bytes follow as a call of their own that takes no time.
inline uint32_t source_call_id = 0;
template <auto kFunction, size_t kFrom, size_t kTo, class... Arguments>
ssize_t transfer(Arguments... arguments) {
  const std::tuple all(arguments...);
  const uint32_t source = hooks_are_on() ? file_of(std::get<kFrom>(all)) : 0;
  const uint32_t target = hooks_are_on() ? file_of(std::get<kTo>(all)) : 0;
  if (source == 0 && target == 0) return kFunction(arguments...);
  const auto record = [](uint32_t call, uint32_t file, events::AttributeId bytes, auto move) {
    FileCall recorded(OpenCall::enter(call), {call, events::kFile(file), {bytes, 0}});
    const ssize_t moved = move();
    recorded.part.sum.value = std::max<ssize_t>(moved, 0);
    return moved;
  };
  const auto move = [&] { return kFunction(arguments...); };
  if (target == 0) return record(call_id<kFunction>, source, events::kBytesRead.id, move);
  const ssize_t moved = record(call_id<kFunction>, target, events::kBytesWritten.id, move);
  if (source != 0 && moved > 0 && hooks_are_on())
    record(source_call_id, source, events::kBytesRead.id, [moved] { return moved; });
  return moved;
}

template <auto kFunction, Does kDoes, class Result, class... Arguments>
Wrapper<kFunction, kDoes, Result, Arguments...> wrapper_like(Result (*)(Arguments...));

template <auto kFunction, Does kDoes>
inline constexpr auto kWrapper = decltype(wrapper_like<kFunction, kDoes>(kFunction))::call;

}  // namespace gpuprof::runtime::files
