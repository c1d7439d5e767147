#pragma once

#include <atomic>
#include <filesystem>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "common/file.hpp"
#include "spool/format.hpp"
#include "spool/records.hpp"

namespace gpuprof::spool {

// The process that sums a spool into a profile as it is written. Over a socket it is sent the length of the
// file that it is to read first, and then the blocks that follow those.
class Follower {
 public:
  virtual ~Follower() = default;
  // Returns the socket. `spool` is null if there is no file. Throws std::system_error.
  virtual File start(const File* spool) = 0;
};

// Appends to one process's spool, from any thread. The file is locked for as long as this lives.
class Writer {
 public:
  // Past `max_bytes` the file takes only packets that describe the run, and the follower takes everything.
  // With an empty `path` there is no file.
  Writer(const std::filesystem::path& path, uint64_t max_bytes, Follower* follower = nullptr);
  // For a file that create() gave, or another that is empty and can be read.
  Writer(std::optional<File> file, uint64_t max_bytes, Follower* follower);
  static File create(const std::filesystem::path& path);

  // Copies the spool into an empty file, and goes on there.
  void move_to(File target);

  void write_records(uint32_t thread, std::span<const Record> records);

  // Packets are gathered, and written when there are many or on flush().
  void add(Packet packet);
  void flush();

  bool takes_events() const { return file_takes_events() || is_streaming_; }
  bool is_streaming() const { return is_streaming_; }
  // Why the file takes no more events, or "".
  std::string stop_reason() const;
  // Why the follower does not get the events that the file does not, or "".
  std::string follower_problem() const;

  // Waits until the follower has saved all that was written.
  void have_profile_saved();
  // Ends the stream, and waits for the follower. True if it saved a profile.
  bool finish_following();

 private:
  bool file_takes_events() const { return !full_ && error_ == 0; }
  // `block` starts with room for its header.
  void write_block(uint32_t thread, std::span<std::byte> block, bool has_events);
  void write_to_file(std::span<const std::byte> block, bool has_packets);
  void write_to_follower(std::span<const std::byte> bytes);
  void start_follower();
  void begin_stream();
  void flush_packets_locked();

  const uint64_t max_bytes_;
  Follower* const follower_;
  std::atomic<int> error_ = 0;
  std::atomic<bool> full_ = false;
  std::atomic<bool> follower_was_started_ = false;
  std::atomic<bool> is_streaming_ = false;

  mutable std::mutex file_mutex_;
  std::optional<File> file_;
  uint64_t bytes_ = 0;
  bool is_sealed_ = false;
  std::optional<File> socket_;
  std::string follower_problem_;

  std::mutex packets_mutex_;
  std::vector<std::byte> packets_;
  // Those that the full file does not take.
  std::vector<std::byte> late_events_;
};

}  // namespace gpuprof::spool
