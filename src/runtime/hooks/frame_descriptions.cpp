// The format is DWARF's call frame information, as the Linux Standard Base has it for .eh_frame.

#include "runtime/hooks/frame_descriptions.hpp"

#include <cstring>
#include <string_view>

namespace gpuprof::runtime {
namespace {

// Each of the first three has an operand in its low six bits.
enum Instruction : uint8_t {
  kAdvance = 0x40,
  kOffset = 0x80,
  kRestore = 0xc0,
  kNothing = 0,
  kAdvanceByByte = 2,
  kAdvanceByTwoBytes,
  kAdvanceByFourBytes,
  kOffsetExtended,
  kRestoreExtended,
  kUndefined,
  kSameValue,
  kInRegister,
  kRememberState,
  kRestoreState,
  kDefineFrame,
  kDefineFrameRegister,
  kDefineFrameOffset,
  kDefineFrameByExpression,
  kExpression,
  kSignedOffset,
  kValueExpression = 0x16,
  kNegateSigning = 0x2d,
  kSizeOfArguments,
};

// libgcc has read the same bytes, or is about to.
class Bytes {
 public:
  // An entry begins with its length.
  explicit Bytes(uintptr_t entry) : next_(entry), end_(entry + sizeof(uint32_t) + take<uint32_t>()) {}

  template <class Number>
  Number take() {
    Number number;
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the unwinder gives addresses as numbers.
    std::memcpy(&number, reinterpret_cast<const void*>(next_), sizeof number);
    next_ += sizeof number;
    return number;
  }

  uint64_t take_leb128(bool is_signed = false) {
    uint64_t number = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
      const auto byte = take<uint8_t>();
      number |= uint64_t{byte & 0x7fU} << shift;
      if (byte < 0x80) return is_signed && byte >= 0x40 ? number - (uint64_t{0x80} << shift) : number;
    }
    return number;
  }

  std::string_view take_text() {
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    const std::string_view text = reinterpret_cast<const char*>(next_);
    next_ += text.size() + 1;
    return text;
  }

  void skip(uint64_t bytes) { next_ += bytes; }
  void skip_block() { skip(take_leb128()); }
  void skip_pointer(uint8_t encoding) {
    const unsigned form = encoding & 7U;
    form == 1 ? void(take_leb128()) : skip(form == 0 ? sizeof(void*) : 1U << (form - 1));
  }

  uintptr_t place() const { return next_; }
  bool is_empty() const { return next_ >= end_; }

 private:
  uintptr_t next_;
  const uintptr_t end_;
};

// Follows the rules for the frame's address and the return address alone.
class RuleReader {
 public:
  RuleReader(uintptr_t function, uintptr_t code) : reached_(function), code_(code) {}

  std::optional<ReturnSlot> run(Bytes own) {
    const uintptr_t field = own.place();
    Bytes common(field - own.take<uint32_t>());
    const std::optional<uint8_t> encoding = read_header(common);
    if (!encoding || !follow(common)) return {};
    first_ = rules_;
    own.skip_pointer(*encoding);
    own.skip_pointer(*encoding);
    own.skip_block();
    if (!follow(own) || !rules_.has_base || !rules_.is_saved) return {};
    return ReturnSlot{rules_.base, rules_.frame_offset + rules_.slot_offset};
  }

 private:
  struct Rules {
    uint32_t base = 0;
    int32_t frame_offset = 0;
    int32_t slot_offset = 0;
    bool has_base = false;
    bool is_saved = false;
  };

  // Returns the encoding of functions' addresses.
  std::optional<uint8_t> read_header(Bytes& bytes) {
    bytes.skip(sizeof(uint32_t));
    const auto version = bytes.take<uint8_t>();
    const std::string_view letters = bytes.take_text();
    if (version > 3 || !letters.starts_with('z')) return {};
    code_factor_ = bytes.take_leb128();
    data_factor_ = bytes.take_leb128(true);
    return_column_ = bytes.take_leb128();
    Bytes data = bytes;
    bytes.skip_block();
    data.take_leb128();
    for (const char letter : letters) {
      if (letter == 'R') return data.take<uint8_t>();
      if (letter == 'P') data.skip_pointer(data.take<uint8_t>());
      if (letter == 'L') data.skip(1);
    }
    return 0;
  }

  bool follow(Bytes& bytes) {
    while (!bytes.is_empty() && reached_ <= code_) {
      if (!follow_one(bytes)) return false;
    }
    return true;
  }

  bool follow_one(Bytes& bytes) {
    const auto byte = bytes.take<uint8_t>();
    const uint8_t instruction = byte >= kAdvance ? byte & kRestore : byte;
    const auto operand = [&] { return byte >= kAdvance ? byte - instruction : bytes.take_leb128(); };
    switch (instruction) {
      case kAdvance:
        return reached_ += operand() * code_factor_, true;
      case kAdvanceByByte:
        return reached_ += bytes.take<uint8_t>() * code_factor_, true;
      case kAdvanceByTwoBytes:
        return reached_ += bytes.take<uint16_t>() * code_factor_, true;
      case kAdvanceByFourBytes:
        return reached_ += bytes.take<uint32_t>() * code_factor_, true;
      case kOffset:
      case kOffsetExtended:
      case kSignedOffset: {
        const uint64_t column = operand();
        return save(column, true, bytes.take_leb128(instruction == kSignedOffset) * data_factor_), true;
      }
      case kRestore:
      case kRestoreExtended:
        return save(operand(), first_.is_saved, first_.slot_offset), true;
      case kUndefined:
      case kSameValue:
        return save(operand(), false, 0), true;
      case kInRegister:
        return save(operand(), false, 0), bytes.take_leb128(), true;
      case kExpression:
      case kValueExpression:
        return save(operand(), false, 0), bytes.skip_block(), true;
      case kRememberState:
        return depth_ < remembered_.size() && (remembered_[depth_++] = rules_, true);
      case kRestoreState:
        return depth_ > 0 && (rules_ = remembered_[--depth_], true);
      case kDefineFrame:
      case kDefineFrameRegister:
        rules_.base = operand();
        rules_.has_base = true;
        if (instruction == kDefineFrameRegister) return true;
        [[fallthrough]];
      case kDefineFrameOffset:
        return rules_.frame_offset = static_cast<int32_t>(operand()), true;
      case kDefineFrameByExpression:
        return rules_.has_base = false, bytes.skip_block(), true;
      case kSizeOfArguments:
        return operand(), true;
      default:
        return instruction == kNothing || instruction == kNegateSigning;
    }
  }

  void save(uint64_t column, bool is_saved, uint64_t offset) {
    if (column != return_column_) return;
    rules_.is_saved = is_saved;
    rules_.slot_offset = static_cast<int32_t>(offset);
  }

  uintptr_t reached_;
  const uintptr_t code_;
  uint64_t code_factor_ = 1;
  uint64_t data_factor_ = 1;
  uint64_t return_column_ = 0;
  Rules rules_;
  Rules first_;
  std::array<Rules, 4> remembered_;
  size_t depth_ = 0;
};

}  // namespace

std::optional<ReturnSlot> return_slot_at(uintptr_t code) noexcept {
  const std::optional<FrameDescription> found = frame_description_of(code);
  return found ? RuleReader(found->function, code).run(Bytes(found->entry)) : std::nullopt;
}

}  // namespace gpuprof::runtime
