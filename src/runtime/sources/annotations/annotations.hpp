#pragma once

#include <atomic>

#include "cuda/nvtx.hpp"
#include "runtime/core/pauses.hpp"
#include "runtime/output/labels.hpp"

namespace gpuprof::runtime {

// Records what the program says of itself, through gpuprof.h and NVTX. It must never be destroyed.
class Annotations final : public cuda::NvtxListener {
 public:
  Annotations(channel::Sender& spool, Pauses& pauses) : spool_(spool), pauses_(pauses), labels_(spool) {}

  void begin_region(spool::LabelKind kind, std::string_view name) { open(kind, "", name); }
  void end_region(spool::LabelKind kind, std::string_view name);
  // Of Kokkos, whose ends name nothing.
  void push(spool::LabelKind kind, std::string_view name) { open(kind, "", name); }
  void pop(spool::LabelKind kind) { end_region(kind, ""); }
  void count(std::string_view name, double value);
  void describe(std::string_view name, std::string_view value);

  int push(std::string_view domain, std::string_view name) override {
    return open(spool::LabelKind::nvtx, domain, name);
  }
  int pop(std::string_view domain) override;
  void mark(std::string_view domain, std::string_view name) override;
  uint64_t start(std::string_view domain, std::string_view name) override;
  void end(uint64_t range) override;
  void name_thread(uint64_t tid, std::string_view name) override;
  void name_stream(uint32_t stream, std::string_view name) override;

  Labels& labels() { return labels_; }

  // For the child of a fork, whose recording is a new one.
  static void forget_open_regions() noexcept;

 private:
  int open(spool::LabelKind kind, std::string_view domain, std::string_view name);
  int close(uint64_t key);

  channel::Sender& spool_;
  Pauses& pauses_;
  Labels labels_;
  std::atomic<uint64_t> ranges_ = 0;
};

}  // namespace gpuprof::runtime
