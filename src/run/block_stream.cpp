#include "run/block_stream.hpp"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <system_error>

namespace gpuprof::run {
namespace {

constexpr int kTimeoutMilliseconds = 100;

std::span<std::byte> bytes_of(auto& object) { return std::as_writable_bytes(std::span(&object, 1)); }

void make_room(const spool::BlockHeader& header, std::vector<std::byte>& payload) {
  if (header.payload_bytes > spool::kMaxPayloadBytes) throw std::runtime_error("the spool is damaged");
  payload.resize(header.payload_bytes);
}

}  // namespace

BlockStream::BlockStream(const std::filesystem::path& spool, int socket) : socket_(socket) {
  if (std::filesystem::is_regular_file(spool)) file_.emplace(spool, O_RDONLY);
}

bool BlockStream::next(spool::BlockHeader& header, std::vector<std::byte>& payload) {
  for (int timeout = 0; !file_length_; timeout = kTimeoutMilliseconds) {
    // Taken first: what the file gains after the length was sent comes over the socket too.
    const uint64_t size = file_ ? file_->size() : 0;
    if (socket_is_ready(timeout)) {
      uint64_t length = 0;
      if (!receive(bytes_of(length))) return false;
      file_length_ = length;
    } else if (next_in_file(size, header, payload)) {
      return true;
    }
  }
  if (!has_left_file()) {
    if (!file_ || !next_in_file(*file_length_, header, payload))
      throw std::runtime_error("the spool is gone");
    return true;
  }
  if (!receive(bytes_of(header))) return false;
  make_room(header, payload);
  return receive(payload);
}

bool BlockStream::next_in_file(uint64_t length, spool::BlockHeader& header, std::vector<std::byte>& payload) {
  if (offset_ + sizeof header > length || !file_->read_at(offset_, bytes_of(header))) return false;
  make_room(header, payload);
  const uint64_t end = offset_ + sizeof header + payload.size();
  if (end > length || !file_->read_at(offset_ + sizeof header, payload)) return false;
  offset_ = end;
  return true;
}

bool BlockStream::socket_is_ready(int milliseconds) const {
  pollfd request{socket_, POLLIN, 0};
  const int ready = poll(&request, 1, milliseconds);
  if (ready < 0 && errno != EINTR) throw std::system_error(errno, std::generic_category(), "poll");
  return ready > 0;
}

bool BlockStream::receive(std::span<std::byte> bytes) const {
  while (!bytes.empty()) {
    const ssize_t count = read(socket_, bytes.data(), bytes.size());
    if (count == 0 || (count < 0 && errno != EINTR)) return false;
    if (count > 0) bytes = bytes.subspan(count);
  }
  return true;
}

}  // namespace gpuprof::run
