#include "channel/sender.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <system_error>
#include <utility>

#include "channel/segment.hpp"
#include "common/file.hpp"
#include "common/message.hpp"
#include "spool/packet_codec.hpp"

namespace gpuprof::channel {
namespace {

// A host has room for only some thousand segments, so most processes make do with one.
constexpr size_t kFirstArenaBytes = 3 << 20;
constexpr size_t kSamplingBytes = 4 << 20;
constexpr size_t kArenaBytes = 8 << 20;
constexpr size_t kAlignment = 64;

Address address_of(const void* memory) { return reinterpret_cast<Address>(memory); }

}  // namespace

Sender::Sender(FamilyBlock& family, Traits traits) : family_(family), traits_(traits) {
  if (!open(0))
    throw std::system_error(errno, std::generic_category(), "cannot share memory with gpuprof's spooler");
}

bool Sender::open(uint32_t forked_from) noexcept {
  const Segment segment = Segment::create(kFirstArenaBytes + (traits_.is_sampled ? kSamplingBytes : 0));
  if (segment.memory == nullptr) return false;
  block_ = reinterpret_cast<ProcessBlock*>(segment.memory);
  block_->nonce = family_.nonce;
  block_->forked_from = forked_from;
  block_->inherited_bytes = std::exchange(written_, 0);
  block_->may_become_rank = traits_.may_become_rank;
  block_->is_bystander = traits_.is_bystander;
  Arena& arena = block_->arenas[0];
  arena.begin = address_of(segment.memory);
  block_->arena_count = 1;
  arenas_[0] = {segment.memory, segment.bytes};
  unallocated_ = arenas_[0].subspan(sizeof(ProcessBlock));

  is_open_ = true;
  std::atomic<int>* own_slot = nullptr;
  const auto takes = [&](std::atomic<int>& slot) {
    int vacant = 0;
    own_slot = &slot;
    return slot.compare_exchange_strong(vacant, segment.id + 1);
  };
  // From a new IPC namespace the spooler cannot see the segment, and only clears the slot.
  is_open_ = await([&] { return std::ranges::any_of(family_.arrivals, takes); }) &&
             await([&] { return *own_slot != segment.id + 1; }) && arena.admission == Admission::granted;
  serial_ = block_->serial;
  errno = ECONNREFUSED;
  return is_open_;
}

bool Sender::reopen_in_child() noexcept {
  const bool was_taking = takes_events();
  is_open_ = false;
  // Replaced and not unmapped: the fork may have come from a signal handler, in the middle of a hook.
  for (std::span<std::byte>& arena : arenas_) {
    if (!arena.empty() && mmap(arena.data(), arena.size(), PROT_READ | PROT_WRITE,
                               MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0) == MAP_FAILED)
      return false;
    arena = {};
  }
  new (&mutex_) std::mutex;
  has_lent_memory_ = false;
  if (!was_taking) return false;
  if (!open(serial_)) ++family_.unrecorded_forks;
  return is_open_;
}

void Sender::add(spool::Packet packet) {
  const std::lock_guard lock(mutex_);
  encoded_.clear();
  spool::encode_packet(std::move(packet), encoded_);
  post(MessageKind::packet, encoded_);
}

void Sender::add_at_end(ClosingRemark kind, std::optional<spool::Packet> packet) {
  const std::lock_guard lock(mutex_);
  encoded_.clear();
  if (packet) spool::encode_packet(std::move(*packet), encoded_);
  post(MessageKind::closing_remark, object_bytes(kind), encoded_);
}

uint64_t Sender::post(MessageKind kind, std::span<const std::byte> first,
                      std::span<const std::byte> second) noexcept {
  if (!is_open_.load(std::memory_order_relaxed)) return 0;
  constexpr size_t kQuarter = sizeof block_->messages / 4;
  const uint64_t start = written_;
  const MessageHeader header{kind, static_cast<uint32_t>(first.size() + second.size())};
  for (const std::span<const std::byte> part : {object_bytes(header), first, second}) write(part);
  block_->messages_written.store(written_, std::memory_order_release);
  if (start / kQuarter != written_ / kQuarter) wake_spooler();
  return written_;
}

void Sender::write(std::span<const std::byte> bytes) noexcept {
  const std::span queue(block_->messages);
  const auto room = [&] { return queue.size() - (written_ - block_->messages_read); };
  while (!bytes.empty()) {
    if (room() == 0) {
      block_->messages_written = written_;
      if (!await([&] { return room() > 0; })) return;
    }
    const size_t offset = written_ % queue.size();
    const size_t count = std::min({bytes.size(), room(), queue.size() - offset});
    std::memcpy(&queue[offset], bytes.data(), count);
    bytes = bytes.subspan(count);
    written_ += count;
  }
}

bool Sender::wait_until_served(uint64_t position) noexcept {
  return await([&] { return block_->messages_served >= position; });
}

bool Sender::ask(MessageKind kind, std::span<const std::byte> payload) noexcept {
  std::unique_lock lock(mutex_);
  const uint64_t position = post(kind, payload);
  lock.unlock();
  return wait_until_served(position);
}

void Sender::count_loss(const char* what) noexcept {
  for (size_t i = 0; i < loss_names_.size(); ++i) {
    const char* known = nullptr;
    if (!loss_names_[i].compare_exchange_strong(known, what) && known != what) continue;
    CountedLoss& loss = block_->losses[i];
    if (!loss.is_named) {
      std::string_view(what).copy(loss.description.data(), loss.description.size() - 1);
      loss.is_named = true;
    }
    return void(++loss.count);
  }
}

void Sender::report_throttled(size_t index, const spool::Throttled& function) noexcept {
  block_->throttled[index].ticks = function.ticks;
  block_->throttled[index].site = function.address;
}

bool Sender::lend_memory(int descriptor) noexcept {
  if (has_lent_memory_) return true;
  const int link = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
  has_lent_memory_ =
      connect(link, family_.address.get(), family_.address.length) == 0 && send_descriptor(link, descriptor);
  close(link);
  return has_lent_memory_;
}

std::byte* Sender::allocate(size_t bytes) noexcept {
  bytes = (bytes + kAlignment - 1) / kAlignment * kAlignment;
  if (bytes > unallocated_.size() && !add_arena(std::max(bytes, kArenaBytes))) return nullptr;
  return std::exchange(unallocated_, unallocated_.subspan(bytes)).data();
}

bool Sender::add_arena(size_t bytes) noexcept {
  const uint32_t index = block_->arena_count;
  const Segment segment = is_open_ && index < arenas_.size() ? Segment::create(bytes) : Segment();
  if (segment.memory == nullptr) return false;
  Arena& arena = block_->arenas[index];
  arena.segment = segment.id;
  arena.begin = address_of(segment.memory);
  arena.bytes = bytes;
  ++block_->arena_count;
  if (!await([&] { return arena.admission != Admission::awaited; }) ||
      arena.admission == Admission::refused) {
    segment.detach();
    return false;
  }
  unallocated_ = arenas_[index] = {segment.memory, bytes};
  return true;
}

void Sender::check_spooler() noexcept {
  if (!family_.spooler_has_died && pthread_mutex_trylock(&family_.spooler_life) == EBUSY) return;
  is_open_ = false;
  if (!family_.spooler_has_died.exchange(true))
    tell_user_verbatim(
        "gpuprof: warning: the spooler was stopped; gpuprof merge finishes what it has written\n");
}

}  // namespace gpuprof::channel
