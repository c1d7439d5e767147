#include "report/source_files.hpp"

#include <algorithm>
#include <filesystem>
#include <span>

#include "common/file.hpp"
#include "common/text.hpp"

namespace gpuprof::report {
namespace {

constexpr uint64_t kMaxSourceBytes = 16'000'000;

bool is_source(const std::filesystem::path& file) {
  std::error_code error;
  return std::filesystem::is_regular_file(file, error) &&
         std::filesystem::file_size(file, error) <= kMaxSourceBytes;
}

std::filesystem::path find_source(const std::filesystem::path& file, std::span<const std::string> folders) {
  const std::filesystem::path recorded = file.lexically_normal().relative_path();
  for (auto first = recorded.begin(); first != recorded.end(); ++first) {
    for (std::filesystem::path moved : folders) {
      std::for_each(first, recorded.end(), [&](const std::filesystem::path& part) { moved /= part; });
      if (is_source(moved)) return moved;
    }
  }
  return file;
}

}  // namespace

std::vector<std::string> SourceFiles::lines_of(const std::string& file) const {
  const std::filesystem::path found = find_source(file, folders);
  if (!is_source(found)) return {};
  std::string text = contents_or_empty(found);
  if (text.starts_with("\xef\xbb\xbf")) text.erase(0, 3);
  if (text.ends_with('\n')) text.pop_back();
  std::vector<std::string> lines;
  for (const std::string_view line : split(text, '\n'))
    lines.push_back(replaced(std::string(line), {{"\t", "    "}, {"\r", ""}}));
  return lines;
}

}  // namespace gpuprof::report
