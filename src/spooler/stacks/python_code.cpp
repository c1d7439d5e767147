#include "spooler/stacks/python_code.hpp"

#include <algorithm>
#include <string>
#include <string_view>

#include "channel/stacks/python.hpp"

namespace gpuprof::spooler {
namespace {

using channel::Address;
using channel::PythonLayout;

// A file's name has each byte that is not UTF-8 as a surrogate.
void append_utf8(std::string& text, uint32_t letter) {
  if (letter < 0x80 || (letter >= 0xdc80 && letter <= 0xdcff))
    return text.push_back(static_cast<char>(letter));
  const unsigned more = letter < 0x800 ? 1 : letter < 0x10000 ? 2 : 3;
  text.push_back(static_cast<char>(0xff80U >> more | letter >> (6 * more)));
  for (unsigned left = more; left-- > 0;)
    text.push_back(static_cast<char>(0x80U | (letter >> (6 * left) & 0x3fU)));
}

std::string read_text(ProcessMemory& memory, const PythonLayout& layout, Address object) {
  constexpr Address kState = 32;
  constexpr uint64_t kMaxLetters = 1024;
  const uint64_t state = memory.word_at(object + kState);
  const size_t width = state >> 2U & 7U;
  const bool is_compact = (state & 32U) != 0;
  const bool is_ascii = (state & 64U) != 0;
  if (!is_compact || width == 0 || width > 4) return "?";
  const std::string bytes =
      memory.bytes_at(object + (is_ascii ? layout.text.ascii : layout.text.other),
                      width * std::min(memory.word_at(object + PythonLayout::kLength), kMaxLetters));
  std::string text;
  for (size_t place = 0; place < bytes.size(); place += width) {
    uint32_t letter = 0;
    std::memcpy(&letter, &bytes[place], width);
    append_utf8(text, letter);
  }
  return text;
}

// Turns a code object's table into stretches of instructions, each with its line.
class LineTable {
 public:
  LineTable(std::string_view bytes, spool::PythonCode& code)
      : rest_(bytes), code_(code), line_(code.first_line) {}

  // Each entry is a number of bytes of code, and a change of the line.
  void read_pairs() {
    constexpr int8_t kNoLine = -128;
    while (!rest_.empty()) {
      const uint32_t instructions = take() / 2;
      const auto change = static_cast<int8_t>(take());
      line_ += change != kNoLine ? change : 0;
      add(instructions);
    }
  }

  // From 3.11 on. An entry's first byte alone has the top bit, and then its form and its length.
  void read_locations() {
    constexpr unsigned kFirstWithStep = 10;
    constexpr unsigned kFirstWithNumber = 13;
    constexpr unsigned kNoLine = 15;
    while (!rest_.empty()) {
      const uint8_t head = take();
      const unsigned form = head >> 3U & 15U;
      if (form >= kFirstWithStep && form < kNoLine)
        line_ += form < kFirstWithNumber ? form - kFirstWithStep : take_signed();
      add((head & 7U) + 1);
      while (!rest_.empty() && (rest_.front() & 0x80) == 0) take();
    }
  }

 private:
  uint8_t take() {
    if (rest_.empty()) return 0;
    const uint8_t byte = rest_.front();
    rest_.remove_prefix(1);
    return byte;
  }

  // Six bits a byte, with the sign in the lowest of all.
  int64_t take_signed() {
    uint64_t value = 0;
    for (unsigned shift = 0, byte = 0x40; (byte & 0x40U) != 0 && shift < 36; shift += 6)
      value |= uint64_t{(byte = take()) & 0x3fU} << shift;
    return static_cast<int64_t>(value >> 1U) * ((value & 1U) != 0 ? -1 : 1);
  }

  // What has no line of its own stays on the last.
  void add(uint32_t instructions) {
    if (instructions == 0) return;
    const auto line = static_cast<uint32_t>(std::max<int64_t>(line_, 0));
    end_ += instructions;
    if (!code_.lines.empty() && code_.lines.back() == line) return void(code_.ends.back() = end_);
    code_.ends.push_back(end_);
    code_.lines.push_back(line);
  }

  std::string_view rest_;
  spool::PythonCode& code_;
  int64_t line_;
  uint32_t end_ = 0;
};

}  // namespace

spool::PythonCode read_python_code(ProcessMemory& memory, uint32_t version, Address code) {
  constexpr Address kContentsOfBytes = 32;
  constexpr uint64_t kMaxTableBytes = 1 << 20;
  const PythonLayout& layout = PythonLayout::of(version);
  const Address first_line = code + layout.code.first_line;
  spool::PythonCode found{0, read_text(memory, layout, memory.word_at(code + layout.code.name)),
                          read_text(memory, layout, memory.word_at(code + layout.code.file)),
                          static_cast<uint32_t>(memory.word_at(first_line / 8 * 8) >> (first_line % 8 * 8))};
  const Address table = memory.word_at(code + layout.code.lines);
  const std::string bytes = memory.bytes_at(
      table + kContentsOfBytes, std::min(memory.word_at(table + PythonLayout::kLength), kMaxTableBytes));
  LineTable lines(bytes, found);
  version == 10 ? lines.read_pairs() : lines.read_locations();
  return found;
}

Address find_python_thread(ProcessMemory& memory, const channel::StackBlock& block, Address self) {
  constexpr int kMaxThreads = 4096;
  const Address own_field = PythonLayout::of(block.python_version).thread.self;
  for (const Address link : {PythonLayout::kNewerThread, PythonLayout::kOlderThread}) {
    Address thread = block.python_main_thread;
    for (int left = kMaxThreads; thread != 0 && left > 0; --left, thread = memory.word_at(thread + link)) {
      if (memory.word_at(thread + own_field) == self) return thread;
    }
  }
  return 0;
}

}  // namespace gpuprof::spooler
