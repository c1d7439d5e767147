// Clang's own hooks follow a function's last call, which is then no tail call. So it is asked for
// XRay's sleds instead: idle bytes at a function's entry, returns and tail calls, listed in a section.
// Here they become the calls that GCC would have made.
#pragma once

#include <functional>

#include "gpucc/stubs.hpp"

namespace gpuprof::gpucc {

// XRay does not heed no_instrument_function, but -pg does. So its call marks the functions to hook. It is
// kept if the user asked for it too.
enum class Marks { removed, kept };

// In an object, or in a file that gpucc linked. Sleds that are calls already stay so.
void turn_sleds_into_hooks(ElfFile& file, const std::function<bool(const ElfSymbol&)>& is_wanted,
                           Marks marks);

// Those of one function. On Arm, its tail calls may be among its exits.
struct Sleds {
  Place entry;
  std::vector<Place> exits;
  std::vector<Place> tail_calls;
};

void fill_x86_sleds(ElfFile& file, Stubs& stubs, const Sleds& sleds, const ElfSymbol& function,
                    bool is_wanted, Marks marks);
void fill_arm_sleds(ElfFile& file, Stubs& stubs, const Sleds& sleds, const ElfSymbol& function,
                    bool is_wanted, Marks marks);

}  // namespace gpuprof::gpucc
