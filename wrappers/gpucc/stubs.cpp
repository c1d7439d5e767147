#include "gpucc/stubs.hpp"

#include <algorithm>
#include <stdexcept>

#include "common/arm_code.hpp"

namespace gpuprof::gpucc {
namespace {

constexpr std::array<std::string_view, 2> kStubNames = {"gpuprof_enter", "gpuprof_return"};
constexpr uint64_t kStubBytes = 32;

}  // namespace

std::string_view name_of(Stub stub) { return kStubNames.at(static_cast<size_t>(stub)); }

Stubs::Stubs(ElfFile& file) : file_(file) {
  if (file.is_object()) {
    for (size_t i = 0; i < kStubNames.size(); ++i) symbols_[i] = file.symbol_named(kStubNames[i]).value_or(0);
  } else if (const std::vector<uint32_t> sections = file.sections_named("gpuprof_stubs"); !sections.empty()) {
    section_address_ = file.sections()[sections.front()].sh_addr;
  }
}

bool Stubs::are_there() const { return section_address_ != 0 || std::ranges::count(symbols_, 0) == 0; }

uint64_t Stubs::address_of(Stub stub) const {
  return section_address_ + static_cast<size_t>(stub) * kStubBytes;
}

bool Stubs::is_profilers_call(Place operand, uint64_t target) const {
  if (!file_.is_object()) return target == address_of(Stub::mark);
  const std::optional<Relocation> relocation = file_.relocation_at(operand);
  return relocation && file_.symbols()[relocation->symbol].name == profiler_of(file_.machine() == EM_AARCH64);
}

void Stubs::write_arm_call(Place place, Stub stub) {
  constexpr int64_t kReach = int64_t{1} << 27U;
  const auto distance = file_.is_object() ? 0 : static_cast<int64_t>(address_of(stub) - place.address);
  if (distance < -kReach || distance >= kReach) throw std::runtime_error("its code is larger than 128 MB");
  file_.overwrite(place,
                  arm::code({arm::kCall | (static_cast<uint32_t>(distance / 4) & arm::kDistanceBits)}));
  if (file_.is_object())
    file_.add_relocation(place, R_AARCH64_CALL26, symbols_.at(static_cast<size_t>(stub)), 0);
}

void Stubs::write_call(Place place, Stub stub) {
  if (file_.machine() == EM_AARCH64) return write_arm_call(place, stub);
  const auto distance =
      file_.is_object() ? 0 : static_cast<int64_t>(address_of(stub) - place.address - kCallBytes);
  const auto operand = static_cast<int32_t>(distance);
  if (operand != distance) throw std::runtime_error("its code is larger than 2 GB");
  file_.overwrite(place, kCallOpcode + std::string(reinterpret_cast<const char*>(&operand), sizeof operand));
  if (file_.is_object())
    file_.add_relocation(place + 1, R_X86_64_PLT32, symbols_.at(static_cast<size_t>(stub)),
                         -int64_t{sizeof operand});
}

}  // namespace gpuprof::gpucc
