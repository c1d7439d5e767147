// A program that is started in the background, as by system("app &"), may have no recorded ancestor left when
// it loads. So whatever is started inherits the name of the spooler. That travels in the soft limit of file
// locks, which Linux does not enforce, as a variable or a descriptor would show.
#pragma once

#include <sys/resource.h>

#include <optional>

#include "common/process_status.hpp"

namespace gpuprof::runtime {

// The mark is there only while another program is being started. It may be used after vfork.
class FamilyMark {
 public:
  explicit FamilyMark(const ProcessStatus& spooler) noexcept;
  FamilyMark(const FamilyMark&) = delete;
  FamilyMark& operator=(const FamilyMark&) = delete;
  ~FamilyMark();

  // Removes the one that this process has inherited, and gives its spooler.
  static std::optional<ProcessStatus> take_inherited() noexcept;

 private:
  bool is_set_ = false;
};

}  // namespace gpuprof::runtime
