// See src/runtime/hooks/hooks_aarch64.S for how a hook is called.

#include "common/arm_code.hpp"
#include "gpucc/sleds.hpp"

namespace gpuprof::gpucc {
namespace {

constexpr size_t kStep = sizeof(uint32_t);
constexpr uint32_t kSledInstructions = 8;
constexpr size_t kArmSledBytes = kSledInstructions * kStep;
constexpr uint32_t kCallInstructions = 3;

bool is_idle_sled(const ElfFile& file, Place place) {
  return file.bytes_from(place).starts_with(arm::code({arm::kJump | kSledInstructions, arm::kNoOperation}));
}

// It is the function's first call, and comes before any way out.
std::optional<Place> mark_after(const ElfFile& file, const Stubs& stubs, Place place) {
  for (; file.bytes_from(place).size() >= kStep && !is_idle_sled(file, place); place = place + kStep) {
    const auto code = file.value_at<uint32_t>(place);
    if (!arm::is_call(code)) continue;
    if (!stubs.is_profilers_call(place, arm::target_of(code, place.address))) break;
    return place;
  }
  return {};
}

void write_hook(ElfFile& file, Stubs& stubs, Place place, Stub stub, uint32_t kept) {
  file.overwrite(place, arm::code({arm::kPushWithLink | kept}));
  stubs.write_call(place + kStep, stub);
  file.overwrite(place + 2 * kStep, arm::code({arm::kPopWithLink | kept}));
}

// The hook must come last, as it looks at the instruction after it.
void hook_exit(ElfFile& file, Stubs& stubs, Place sled) {
  constexpr uint32_t kIdle = kSledInstructions - kCallInstructions;
  const auto exit = file.value_at<uint32_t>(sled + kArmSledBytes);
  file.overwrite(sled, arm::code({arm::kJump | kIdle}));
  write_hook(file, stubs, sled + kIdle * kStep, Stub::exit,
             arm::is_jump_by_register(exit) ? arm::register_of_jump(exit) : arm::kScratchRegister);
}

}  // namespace

void fill_arm_sleds(ElfFile& file, Stubs& stubs, const Sleds& sleds, const ElfSymbol& /*function*/,
                    bool is_wanted, Marks marks) {
  const Place body = sleds.entry + kArmSledBytes;
  const std::optional<Place> mark =
      is_idle_sled(file, sleds.entry) ? mark_after(file, stubs, body) : std::nullopt;
  if (!mark) return;
  // Either way, a later link finds nothing more to do here.
  file.overwrite(marks == Marks::kept ? sleds.entry : *mark, arm::code({arm::kNoOperation}));
  // Only a naked function makes no frame for that call.
  if (!is_wanted || *mark == body) return;
  write_hook(file, stubs, sleds.entry, Stub::entry, arm::kScratchRegister);
  file.overwrite(sleds.entry + kCallInstructions * kStep,
                 arm::code({arm::kJump | (kSledInstructions - kCallInstructions)}));
  for (const Place exit : sleds.exits) hook_exit(file, stubs, exit);
  for (const Place tail_call : sleds.tail_calls) hook_exit(file, stubs, tail_call);
}

}  // namespace gpuprof::gpucc
