#pragma once

#include <string>
#include <string_view>

namespace gpuprof::ptx {

// Copies a text in order, with some of its parts replaced.
class Editor {
 public:
  explicit Editor(std::string_view text) : rest_(text) {}

  // `part` lies in the text, behind the last one.
  void replace(std::string_view part, std::string_view by) {
    const auto before = static_cast<size_t>(part.data() - rest_.data());
    result_.append(rest_.substr(0, before)).append(by);
    rest_.remove_prefix(before + part.size());
  }
  void add_after(std::string_view part, std::string_view more) { replace(part.substr(part.size()), more); }
  std::string finish() && { return std::move(result_.append(rest_)); }

 private:
  std::string_view rest_;
  std::string result_;
};

}  // namespace gpuprof::ptx
