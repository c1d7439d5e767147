#pragma once

#include <stdexcept>
#include <string>

namespace gpuprof::cuda {

enum class Fault {
  no_driver,
  no_cupti,
  no_device,
  not_permitted,
  // Another process or tool has the counters or the callbacks.
  busy,
  unsupported,
  other,
};

class Error : public std::runtime_error {
 public:
  // `remedy` is a literal, for a case that the fault's usual one would not cure.
  Error(Fault fault, const std::string& message, const char* remedy = nullptr)
      : std::runtime_error(message), fault_(fault), remedy_(remedy) {}
  Fault fault() const { return fault_; }
  // What the user can do about it, or "".
  std::string remedy() const;
  std::string with_remedy() const;

 private:
  Fault fault_;
  const char* remedy_;
};

}  // namespace gpuprof::cuda
