#include "spool/writer.hpp"

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cstring>
#include <system_error>
#include <utility>

#include "common/text.hpp"
#include "spool/packet_codec.hpp"
#include "spool/record_codec.hpp"

namespace gpuprof::spool {
namespace {

constexpr size_t kPacketsBlockBytes = 256 << 10;

// Their number grows with the length of the run.
bool is_event(const Packet& packet) {
  return std::holds_alternative<events::GpuWork>(packet) ||
         std::holds_alternative<events::MemoryChange>(packet) || std::holds_alternative<RangeEdge>(packet) ||
         std::holds_alternative<Pause>(packet) || std::holds_alternative<events::KernelCounts>(packet) ||
         std::holds_alternative<events::TrackSample>(packet) ||
         std::holds_alternative<events::LineCounts>(packet) ||
         std::holds_alternative<events::ThreadBlocks>(packet);
}

// Blocks are appended, even after one was taken back.
void take_over(const File& file) {
  if (!file.try_lock() || fcntl(file.descriptor(), F_SETFL, O_APPEND) != 0)
    throw std::system_error(errno, std::generic_category(), "cannot lock " + file.path().string());
}

}  // namespace

File Writer::create(const std::filesystem::path& path) { return {path, O_RDWR | O_CREAT | O_EXCL}; }

Writer::Writer(const std::filesystem::path& path, uint64_t max_bytes, Follower* follower)
    : Writer(path.empty() ? std::nullopt : std::optional(create(path)), max_bytes, follower) {}

Writer::Writer(std::optional<File> file, uint64_t max_bytes, Follower* follower)
    : max_bytes_(max_bytes),
      follower_(follower),
      file_(std::move(file)),
      packets_(sizeof(BlockHeader)),
      late_events_(sizeof(BlockHeader)) {
  if (!file_) {
    full_ = true;
    begin_stream();
    if (!is_streaming_) throw std::runtime_error(follower_problem_);
    return;
  }
  take_over(*file_);
  file_->append(object_bytes(FileHeader()));
  bytes_ = sizeof(FileHeader);
}

void Writer::move_to(File target) {
  const std::lock_guard lock(file_mutex_);
  take_over(target);
  target.append(*file_);
  file_.emplace(std::move(target));
  // A follower that is still catching up would wait for the old file to grow.
  if (socket_ && !is_streaming_) {
    socket_.reset();
    follower_was_started_ = false;
  }
}

void Writer::write_records(uint32_t thread, std::span<const Record> records) {
  if (!takes_events() || records.empty()) return;
  // Names go before the records that use them: a follower needs them then, and a disk may fill in between.
  flush();
  thread_local std::vector<std::byte> block;
  block.resize(std::max(block.size(), sizeof(BlockHeader) + records.size() * kMaxEncodedRecordBytes));
  const size_t size = encode_records(records, &block[sizeof(BlockHeader)]);
  write_block(thread, {block.data(), sizeof(BlockHeader) + size}, true);
}

void Writer::add(Packet packet) {
  const bool is_late = is_event(packet) && !file_takes_events();
  if (is_late && !is_streaming_) return;
  const std::lock_guard lock(packets_mutex_);
  std::vector<std::byte>& gathered = is_late ? late_events_ : packets_;
  encode_packet(std::move(packet), gathered);
  if (gathered.size() >= kPacketsBlockBytes) flush_packets_locked();
}

void Writer::flush() {
  const std::lock_guard lock(packets_mutex_);
  flush_packets_locked();
}

void Writer::flush_packets_locked() {
  for (std::vector<std::byte>* gathered : {&packets_, &late_events_}) {
    if (gathered->size() > sizeof(BlockHeader)) write_block(kPacketsBlock, *gathered, gathered != &packets_);
    gathered->resize(sizeof(BlockHeader));
  }
}

void Writer::write_block(uint32_t thread, std::span<std::byte> block, bool has_events) {
  const auto payload = block.subspan(sizeof(BlockHeader));
  const BlockHeader header{thread, static_cast<uint32_t>(payload.size()), checksum(thread, payload)};
  std::memcpy(block.data(), &header, sizeof header);

  const std::lock_guard lock(file_mutex_);
  if (is_streaming_) write_to_follower(block);
  if (file_ && !is_sealed_ && (!has_events || !full_)) write_to_file(block, thread == kPacketsBlock);
}

void Writer::write_to_file(std::span<const std::byte> block, bool has_packets) {
  if (const int error = write_all(file_->descriptor(), block)) {
    // Taking the partial block back may leave room for the packets that end the run. Those that failed now
    // may be the news of the first failure, and a smaller exit after them would make the run seem whole.
    is_sealed_ =
        ftruncate(file_->descriptor(), static_cast<off_t>(bytes_)) != 0 || (has_packets && error_ != 0);
    error_ = error;
    return;
  }
  bytes_ += block.size();
  if (full_ || error_ != 0) return;
  // With this start it has caught up by the time that it is needed.
  if (bytes_ >= max_bytes_ / 2) start_follower();
  if (bytes_ < max_bytes_) return;
  begin_stream();
  full_ = true;
}

void Writer::start_follower() {
  if (follower_ == nullptr || follower_was_started_.exchange(true)) return;
  try {
    socket_.emplace(follower_->start(file_ ? &*file_ : nullptr));
  } catch (const std::system_error& error) {
    follower_problem_ = "cannot start gpuprof's profiling process: " + error.code().message();
  }
}

void Writer::begin_stream() {
  start_follower();
  if (!socket_) return;
  is_streaming_ = true;
  write_to_follower(object_bytes(bytes_));
}

void Writer::write_to_follower(std::span<const std::byte> bytes) {
  if (write_all(socket_->descriptor(), bytes) == 0) return;
  follower_problem_ = "gpuprof's profiling process has ended";
  is_streaming_ = false;
  socket_.reset();
}

std::string Writer::stop_reason() const {
  const std::lock_guard lock(file_mutex_);
  if (!file_ || file_takes_events()) return "";
  if (error_ == 0) return "the spool reached GPUPROF_MAX_SIZE, " + readable_bytes(max_bytes_);
  return "cannot write " + file_->path().string() + ": " + std::generic_category().message(error_);
}

std::string Writer::follower_problem() const {
  const std::lock_guard lock(file_mutex_);
  return follower_problem_;
}

// If it has ended, the next write says so.
void Writer::have_profile_saved() {
  if (!is_streaming_) return;
  add(SaveRequest{});
  flush();
  const std::lock_guard lock(file_mutex_);
  char answer = 0;
  if (is_streaming_) std::ignore = read(socket_->descriptor(), &answer, 1);
}

bool Writer::finish_following() {
  const std::lock_guard lock(file_mutex_);
  is_streaming_ = false;
  char saved = 0;
  return socket_ && shutdown(socket_->descriptor(), SHUT_WR) == 0 &&
         read(socket_->descriptor(), &saved, 1) == 1;
}

}  // namespace gpuprof::spool
