// TAU's select files, which say what functions to record. docs/tau.md gives their rules.
#pragma once

#include <filesystem>
#include <set>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace gpuprof {

class SelectFile {
 public:
  static constexpr size_t kMaxBytes = 16'000'000;

  // Entries as they were written, less quotes. `#` is the wildcard of functions; files have `*` and `?`.
  struct Lists {
    std::vector<std::string> excluded_functions;
    std::vector<std::string> included_functions;
    std::vector<std::string> excluded_files;
    std::vector<std::string> included_files;
  };

  // Both throw std::invalid_argument, with the file's name and the number of a malformed line.
  static SelectFile read(const std::filesystem::path& path);
  SelectFile(std::string_view text, const std::string& file_name);

  const Lists& lists() const { return lists_; }
  // It asks for loops or the like to be instrumented, which is not done.
  bool has_instrument_section() const { return has_instrument_section_; }

  // `name` is demangled, or a symbol.
  bool selects_function(std::string_view name) const;
  // An unknown file is "".
  bool selects_file(std::string_view path) const;
  // The entries for functions that match none of these.
  std::vector<std::string> idle_entries(const std::vector<std::string>& names) const;

 private:
  // Texts with the wildcard #, each with the index of its entry. A generated list may have thousands.
  class Forms {
   public:
    void add(const std::string& form, size_t entry);
    void find(const std::string& text, std::vector<size_t>& entries) const;

   private:
    // By what comes before the first wildcard, or by all of it.
    std::unordered_multimap<std::string, std::pair<std::string, size_t>> by_beginning_;
    std::set<size_t> lengths_before_wildcards_;
  };

  // The forms of a list's entries that a name is compared with.
  struct Patterns {
    explicit Patterns(const std::vector<std::string>& entries = {});
    // The indexes of the entries.
    std::vector<size_t> matching(std::string_view name) const;

    Forms whole;
    // For C and Fortran, whose symbols have no parameters.
    Forms without_parameters;
  };

  // The entries of a list of files.
  struct FilePatterns {
    explicit FilePatterns(const std::vector<std::string>& entries = {});
    bool match(std::string_view path) const;

    std::set<std::string, std::less<>> exact;
    std::vector<std::string> wild;
  };

  Lists lists_;
  Patterns excluded_;
  Patterns included_;
  FilePatterns excluded_files_;
  FilePatterns included_files_;
  bool has_instrument_section_ = false;
};

// The notice of such entries, of which there must be some.
std::string idle_entries_notice(const std::string& file_name, const std::vector<std::string>& entries);

}  // namespace gpuprof
