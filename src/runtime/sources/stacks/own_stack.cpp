#include "runtime/sources/stacks/own_stack.hpp"

#include <dlfcn.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <charconv>
#include <chrono>
#include <string_view>
#include <utility>

#include "common/system_calls.hpp"
#include "runtime/core/libraries.hpp"
#include "runtime/hooks/tail_calls.hpp"
#include "runtime/sources/stacks/signal.hpp"

namespace gpuprof::runtime {
namespace {

using channel::Address;
using channel::StackBlock;
using channel::UnwindRule;

struct Interpreter {
  int (*is_initialised)() = nullptr;
  void* (*this_thread)() = nullptr;
  Address code_type = 0;
  uint32_t version = 0;
};
Interpreter interpreter;
Address top_of_main_stack = 0;

[[gnu::tls_model("initial-exec")]] constinit thread_local uint32_t requests_for_rules = 0;
// A spooler that is stopped must hold the program up only once.
std::atomic<const StackBlock::Request*> unanswered_request = nullptr;

// Neither function needs the interpreter's lock. Once it is shutting down, it frees other threads' frames.
Address python_thread(StackBlock& block) {
  if (block.python_version == 0 || interpreter.is_initialised() == 0) return 0;
  const auto thread = reinterpret_cast<Address>(interpreter.this_thread());
  if (block.python_main_thread.load(std::memory_order_relaxed) == 0 && kernel_thread_id() == block.pid)
    block.python_main_thread = thread;
  return thread;
}

StackBlock::Request* post_request(StackBlock& block, Address missing, const channel::StackStart& start,
                                  uint32_t& step) {
  using Request = StackBlock::Request;
  const SignalMask blocked(SIG_SETMASK, UINT64_MAX);
  for (Request& request : block.requests) {
    step = request.step;
    if (step % Request::kSteps != Request::kFree || !request.step.compare_exchange_strong(step, step + 1))
      continue;
    request.missing = missing;
    request.start = start;
    step = ++request.step;
    block.work.wake();
    return &request;
  }
  return nullptr;
}

[[gnu::noinline]] void ask_spooler(StackBlock& block, Address missing, const channel::StackStart& start) {
  constexpr int kMaxWaits = 40;
  const StackBlock::Request* const earlier = unanswered_request;
  if (block.is_closed || (earlier != nullptr && earlier->step % earlier->kSteps == earlier->kPosted)) return;
  unanswered_request = nullptr;
  uint32_t posted = 0;
  const StackBlock::Request* const request = post_request(block, missing, start, posted);
  if (request == nullptr) return;
  ++requests_for_rules;
  for (int waits = 0; waits < kMaxWaits;) {
    const uint32_t seen = block.answers.changes();
    if (request->step != posted || block.is_closed) return;
    waits += block.answers.wait(seen, std::chrono::milliseconds(50)) || errno == EINTR ? 0 : 1;
  }
  unanswered_request = request;
}

channel::StackCopy* take_copy(StackBlock& block) {
  for (channel::StackCopy& copy : block.copies) {
    if (copy.is_taken.load(std::memory_order_relaxed) || copy.is_taken.exchange(true)) continue;
    if (&copy == &block.copies[block.copies.size() / 2]) block.work.wake();
    return &copy;
  }
  return nullptr;
}

// The `Process` of a StackWalk. With `recent` the thread is in a call, where Python's frames are in order.
class OwnProcess {
 public:
  OwnProcess(StackBlock& block, const channel::StackStart& start, RecentRules* recent)
      : block_(block),
        start_(start),
        recent_(recent),
        frames_(start.stack.holds(start.stack_pointer)
                    ? channel::AddressRange{start.stack_pointer, start.stack.end - sizeof(uint64_t) + 1}
                    : channel::AddressRange{}) {}

  // Unless it is, a missing rule ends the walk, where the thread would have waited for it.
  void set_patient(bool is_patient) { is_patient_ = is_patient, has_given_up_ = false; }
  bool has_given_up() const { return has_given_up_; }

  // False if it does not fit.
  bool fill(channel::StackCopy& copy) {
    struct Copier {
      OwnProcess& process;
      channel::StackCopy& copy;

      uint64_t read_python(Address address) {
        const uint64_t word = process.read(address);
        if (copy.all_words < copy.words.size()) copy.words[copy.all_words++] = word;
        return word;
      }
      uint32_t id_of_code(Address code, uint64_t key) { return process.id_of_code(code, key); }
    } copier{*this, copy};
    copy.start = start_;
    copy.all_words = copy.stack_words = (start_.stack.end - start_.stack_pointer) / sizeof(uint64_t);
    if (copy.stack_words >= copy.words.size()) return false;
    for (size_t i = 0; i < copy.stack_words; ++i)
      copy.words[i] = word_at(start_.stack_pointer + i * sizeof(uint64_t));
    for (channel::PythonFrames python(copier, block_, start_.python_thread); python.has_more();)
      python.take_call([](uint64_t /*frame*/) {});
    return copy.all_words < copy.words.size();
  }

  uint64_t read_stack(Address address) { return frames_.holds(address) ? word_at(address) : read(address); }

  [[gnu::noinline]] uint64_t read(Address address) {
    if (frames_.holds(address) && address % sizeof(uint64_t) == 0) return word_at(address);
    const Address page = address / kPage * kPage;
    Address& known = readable_[address / kPage % readable_.size()];
    if (address % sizeof(uint64_t) != 0 || page == 0 || page == unreadable_) return 0;
    if (known != page && !can_read_word(page)) return unreadable_ = page, 0;
    known = page;
    return word_at(address);
  }

  uint64_t read_python(Address address) {
    return recent_ != nullptr && address >= kPage ? word_at(address) : read(address);
  }

  [[gnu::always_inline]] UnwindRule rule_at(Address address) {
    RecentRules::Entry* const entry =
        recent_ != nullptr ? &recent_->entries[(address ^ address >> 12U) % recent_->entries.size()]
                           : nullptr;
    if (entry != nullptr && entry->address == address) return entry->rule;
    const UnwindRule* const rule = look_up(address);
    if (rule == nullptr) return {};
    if (entry != nullptr) *entry = {address, *rule};
    return *rule;
  }

  uint32_t id_of_code(Address /*code*/, uint64_t key) {
    if (const uint32_t id = block_.python_codes.find(key)) return id;
    if (has_asked_in_vain_) return 0;
    ask_spooler(block_, 0, start_);
    const uint32_t id = block_.python_codes.find(key);
    has_asked_in_vain_ = id == 0;
    return id;
  }

 protected:
  static constexpr Address kPage = 4096;

 private:
  [[gnu::no_sanitize("address", "thread")]] static uint64_t word_at(Address address) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): registers and stacks hold numbers.
    return *reinterpret_cast<const volatile uint64_t*>(address);
  }

  [[gnu::noinline]] const UnwindRule* look_up(Address address) {
    if (const UnwindRule* const rule = block_.find_rule(address)) return rule;
    if (!block_.is_in_module(address)) return nullptr;
    if (!is_patient_) return has_given_up_ = true, nullptr;
    ask_spooler(block_, address, start_);
    return block_.find_rule(address);
  }

  StackBlock& block_;
  const channel::StackStart& start_;
  RecentRules* const recent_;
  const channel::AddressRange frames_;
  bool has_asked_in_vain_ = false;
  bool is_patient_ = true;
  bool has_given_up_ = false;
  // Pages that were tested, as each test is a system call.
  std::array<Address, 61> readable_{};
  Address unreadable_ = 0;
};

class NotingProcess : public OwnProcess {
 public:
  NotingProcess(StackBlock& block, const channel::StackStart& start, RecentRules* recent,
                const channel::Stack& found, KnownPath& path)
      : OwnProcess(block, start, recent),
        block_(block),
        stack_(start.stack),
        lowest_(path.start),
        found_(found),
        path_(path) {}

  // The others are saved registers, which may hold anything.
  uint64_t read_stack(Address address) {
    const uint64_t word = OwnProcess::read_stack(address);
    const bool is_safe = address > lowest_ && (stack_.holds(address) || !has_searched_);
    return is_safe && block_.is_in_module(word) ? note(address, word, found_.size) : word;
  }
  uint64_t read_python(Address address) {
    const uint64_t word = OwnProcess::read_python(address);
    return address >= kPage ? note(address, word, KnownPath::kOfPython) : word;
  }
  // What a search finds on a fiber may be another's memory, and gone by the next time.
  uint64_t read(Address address) { return has_searched_ = true, OwnProcess::read(address); }

 private:
  uint64_t note(Address address, uint64_t word, uint16_t inner_frames) {
    if (path_.size == KnownPath::kMaxWords) return path_.start = 0, word;
    path_.inner_frames[path_.size] = inner_frames;
    path_.words[path_.size++] = {address, word};
    return word;
  }

  const StackBlock& block_;
  const channel::AddressRange stack_;
  // The frames below it are those of this walk.
  const Address lowest_;
  const channel::Stack& found_;
  KnownPath& path_;
  bool has_searched_ = false;
};

template <class Process, class... More>
[[gnu::always_inline]] inline void walk_from_here(StackBlock& block, const spool::Thread& thread,
                                                  RecentRules& recent, channel::Stack& stack, More&... more) {
  if (const uint32_t generation = block.generation;
      std::exchange(recent.generation, generation) != generation)
    recent.entries.fill({});
  channel::StackStart start{0, 0, 0, frames_of(thread), python_thread(block)};
#if defined(__x86_64__)
  __asm__ volatile("mov %%rbp, %2; mov %%rsp, %1; lea 0(%%rip), %0"
                   : "=a"(start.instruction), "=c"(start.stack_pointer), "=d"(start.frame_pointer));
#endif
  Process process(block, start, &recent, more...);
  channel::StackWalk(process, block, start, stack).run();
}

// The builds without a global lock lay their objects out differently.
bool find_interpreter() {
  const char* (*version_text)() = nullptr;
  if (!find_global(version_text, "Py_GetVersion")) return true;
  if (dlsym(RTLD_DEFAULT, "_Py_DecRefShared") != nullptr) return false;
  const std::string_view text = version_text();
  Interpreter found{.code_type = reinterpret_cast<Address>(dlsym(RTLD_DEFAULT, "PyCode_Type"))};
  if (text.starts_with("3.")) std::from_chars(text.data() + 2, text.data() + text.size(), found.version);
  if (found.version >= channel::PythonLayout::kFirstVersion &&
      found.version <= channel::PythonLayout::kLastVersion &&
      find_global(found.is_initialised, "Py_IsInitialized") &&
      find_global(found.this_thread, "PyGILState_GetThisThreadState"))
    interpreter = found;
  return interpreter.version != 0;
}

}  // namespace

std::atomic<StackBlock*> stack_block = nullptr;

channel::StackCopy* walk_interrupted_stack(StackBlock& block, channel::StackStart start,
                                           channel::Stack& stack) noexcept {
  start.python_thread = python_thread(block);
  OwnProcess process(block, start, nullptr);
  // The table of tail calls changes too soon for a later walk.
  process.set_patient(!start.stack.holds(start.stack_pointer) ||
                      start.stack_pointer % sizeof(uint64_t) != 0 || has_followed_tail_calls());
  channel::StackWalk(process, block, start, stack).run();
  if (!process.has_given_up()) return nullptr;
  if (channel::StackCopy* const copy = take_copy(block)) {
    if (process.fill(*copy)) return copy;
    copy->is_taken = false;
  }
  process.set_patient(true);
  channel::StackWalk(process, block, start, stack).run();
  return nullptr;
}

[[gnu::noinline]] void walk_own_stack(StackBlock& block, const spool::Thread& thread, RecentRules& recent,
                                      channel::Stack& stack) noexcept {
  walk_from_here<OwnProcess>(block, thread, recent, stack);
}

[[gnu::noinline]] void walk_own_stack(StackBlock& block, const spool::Thread& thread, RecentRules& recent,
                                      channel::Stack& stack, KnownPath& path) noexcept {
  walk_from_here<NotingProcess>(block, thread, recent, stack, stack, path);
}

channel::AddressRange frames_of(const spool::Thread& thread) noexcept {
  const Address top = thread.stack_top == UINTPTR_MAX ? top_of_main_stack : thread.stack_top;
  return thread.stack_bottom != 0 && top != 0 ? channel::AddressRange{thread.stack_bottom, top}
                                              : channel::AddressRange{};
}

uint32_t waits_for_rules() noexcept { return requests_for_rules; }

bool look_up_for_walks() noexcept {
  if (const auto* const arguments = static_cast<const Address*>(dlsym(RTLD_DEFAULT, "__libc_stack_end")))
    top_of_main_stack = *arguments + 2 * sizeof(Address);
  const bool knows_python = interpreter.version != 0 || find_interpreter();
  // The program must not find an error of ours there.
  dlerror();
  return knows_python;
}

void describe_python(StackBlock& block) noexcept {
  block.python_code_type = interpreter.code_type;
  block.python_version = interpreter.version;
}

}  // namespace gpuprof::runtime
