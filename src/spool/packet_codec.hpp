// A packet is stored as its type, its length and its fields, so a reader can skip what it does not know.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "spool/records.hpp"

namespace gpuprof::spool {

void encode_packet(Packet packet, std::vector<std::byte>& out);

// Fields that a stored packet lacks keep their defaults. Throws Damaged.
void decode_packets(std::span<const std::byte> payload, const std::function<void(Packet&&)>& receive);

}  // namespace gpuprof::spool
