// A copy of a kernel or a device function, with one more parameter, to which probes add their code.
#pragma once

#include <functional>

#include "probes/ptx/module.hpp"

namespace gpuprof::ptx {

class Twin {
 public:
  // It is asked for last, when every probe has had its say.
  using Code = std::function<std::string()>;
  // No label of the twin begins with the one that it is given and an underscore.
  using ExitCode = std::function<std::string(const std::string& label)>;

  static constexpr const char* kParameter = "gpuprof_probe";

  Twin(const Function& function, std::string name);

  const Function& function() const { return function_; }
  const std::string& name() const { return name_; }
  // Whether a thread that executes it does nothing more in the function. The exit's code comes next.
  bool leaves(const Statement& statement) const;
  // The braces around a call and its parameters that this belongs to, or null. No code goes inside them.
  const Scope* call_around(const Statement& statement) const;
  std::string new_label() { return "$gpuprof_" + std::to_string(++labels_); }

  // Threads that can only have come through the block's last barrier may wait for each other, and so run the
  // exit's code once for their warp.
  void join_exits_behind_barriers();

  // Code for one place is run in the order in which it was given.
  void at_entry(Code code);
  void before(const Statement& statement, Code code);
  void after(const Statement& statement, Code code);
  void at_exit(ExitCode code) { exit_code_.push_back(std::move(code)); }
  void replace(std::string_view part, Code code);

  // All before its body. Only a kernel's twin or a visible function's has linkage.
  std::string header() const;
  std::string text() const;

 private:
  // For edits of one place.
  enum class Order { after, before, instead };

  struct Edit {
    std::string_view part;
    Order order;
    Code code;
  };

  const Function& function_;
  const std::string name_;
  const std::set<std::string_view> final_labels_;
  std::set<size_t> call_scopes_;
  std::vector<Edit> edits_;
  std::vector<ExitCode> exit_code_;
  const Statement* last_barrier_ = nullptr;
  size_t labels_ = 0;
};

inline Twin::Code fixed(std::string code) {
  return [code = std::move(code)] { return code; };
}

// Whatever runs inside kernels. It must live until the twin's text is made.
class Probe {
 public:
  virtual ~Probe() = default;
  virtual void instrument(Twin& twin) = 0;
};

// Whether its threads may wait for all others that have not ended.
bool may_synchronise(const Statement& statement);
size_t parameters_of(const Function& function);

}  // namespace gpuprof::ptx
