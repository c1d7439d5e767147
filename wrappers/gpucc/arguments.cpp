#include "gpucc/arguments.hpp"

#include <algorithm>
#include <filesystem>
#include <stdexcept>
#include <utility>

#include "common/file.hpp"
#include "common/text.hpp"
#include "gpucc/options.hpp"

namespace gpuprof::gpucc {
namespace {

constexpr int kMaxFileNesting = 32;
constexpr int kMaxFiles = 2000;

Words items_of(std::string_view list) {
  const std::vector<std::string_view> items = split(list, ',');
  return {items.begin(), items.end()};
}

// "" if none is listed.
std::string last_of(const Words& flags, std::string_view list) {
  const auto last =
      std::find_if(flags.rbegin(), flags.rend(), [&](const auto& flag) { return listed(list, flag); });
  return last != flags.rend() ? *last : "";
}

class Reader {
 public:
  explicit Reader(Dialect dialect) : is_nvcc_(dialect == Dialect::nvcc), grammar_(grammar_of(dialect)) {}

  void read(std::span<const std::string> arguments, int nesting) {
    for (size_t i = 0; i < arguments.size(); ++i) {
      const std::string_view word = arguments[i];
      if (word.starts_with('@')) {
        read_file(word.substr(1), nesting);
      } else if (only_inputs_follow_ || !word.starts_with('-') || word == "-") {
        read_input(word);
      } else if (word == "--") {
        only_inputs_follow_ = true;
      } else if (!listed(grammar_.takes_value, word)) {
        read_single_word(word, nesting);
      } else if (++i < arguments.size()) {
        read_option(word, arguments[i], nesting);
      } else {
        // It would take a word of ours for its value.
        request_.goal = Goal::incomplete;
      }
      if (nesting == 0 && !only_inputs_follow_) request_.end_of_options = std::min(i + 1, arguments.size());
    }
  }

  Request request() && {
    // nvcc's -x holds for the files before it too, but not for objects.
    for (Input& input : request_.inputs) {
      if (is_nvcc_ && !language_.empty() && input.language != Language::object)
        input.language = language_named(language_);
    }
    const auto is_header = [](const Input& input) { return input.language == Language::header; };
    if (request_.inputs.empty()) {
      // The whole program may come from libraries.
      if (request_.libraries.empty() || request_.output.empty()) request_.goal = Goal::incomplete;
    } else if (std::ranges::all_of(request_.inputs, is_header)) {
      raise_goal(Goal::compile);
    }
    return std::move(request_);
  }

 private:
  Words words_in_file(std::string_view path, int nesting) {
    const std::string name(path);
    if (nesting == kMaxFileNesting)
      throw std::runtime_error("option files nest more than 32 deep at " + name);
    if (++files_ > kMaxFiles) throw std::runtime_error("there are more than 2000 option files, at " + name);
    // A missing file is the compiler's to complain of, and a pipe can be read only once.
    std::error_code error;
    return std::filesystem::is_regular_file(path, error) ? words_of(contents_or_empty(path)) : Words();
  }

  void read_file(std::string_view path, int nesting) {
    const Words words = words_in_file(path, nesting);
    if (const auto own = std::ranges::find_if(words, is_own_option); own != words.end())
      throw std::runtime_error(*own + " must be on the command line, not in " + std::string(path));
    read(words, nesting + 1);
  }

  void read_input(std::string_view path) {
    const bool by_ending = is_nvcc_ || language_.empty();
    request_.inputs.push_back({std::string(path), by_ending ? language_of(path) : language_named(language_),
                               is_preprocessed(path, language_)});
  }

  void read_single_word(std::string_view word, int nesting) {
    const std::string_view name = word.substr(0, word.find('='));
    if (grammar_.allows_equals && name != word && listed(grammar_.takes_value, name)) {
      read_option(name, word.substr(name.size() + 1), nesting);
    } else if (name == "--target" && name != word) {
      request_.target = word.substr(name.size() + 1);
    } else if (listed(grammar_.joins_value, word.substr(0, 2)) && !is_flag_like_joined_option(word)) {
      read_option(word.substr(0, 2), word.substr(2), nesting);
    } else {
      if (listed(grammar_.compiles_only, word)) raise_goal(Goal::compile);
      if (listed(grammar_.makes_no_host_code, word)) raise_goal(Goal::no_host_code);
      read_flag(word);
    }
    request_.has_options_of_nvcc |= is_only_nvccs(word);
  }

  bool is_flag_like_joined_option(std::string_view word) const {
    return is_nvcc_ && listed("-lib -link -lineinfo -lto -ltoir", word);
  }

  void read_option(std::string_view name, std::string_view value, int nesting) {
    request_.has_options_of_nvcc |= is_only_nvccs(name);
    if (listed("-o --output --output-file", name)) request_.output = value;
    if (listed("-odir --output-directory", name)) request_.output_folder = value;
    if (listed("-l --library", name)) append(request_.libraries, values_of(value));
    if (listed("-L --library-path", name)) append(request_.library_folders, values_of(value));
    if (listed("-O --optimize", name)) read_flag("-O" + std::string(value));
    if (name == "-target") request_.target = value;
    if (listed(grammar_.names_language, name)) language_ = value == "none" ? "" : value;
    if (listed(grammar_.names_host_compiler, name)) request_.host_compiler = value;
    if (listed(grammar_.passes_to_linker, name))
      read_linker_words(is_nvcc_ ? words_of(value, ",") : Words{std::string(value)});
    if (listed(grammar_.reads_options, name)) {
      for (const std::string_view path : split(value, ',')) read_file(path, nesting);
    }
    if (listed(grammar_.passes_to_host, name)) {
      for (const std::string& flag : words_of(value, ",")) read_flag(flag);
    }
  }

  Words values_of(std::string_view value) const {
    return is_nvcc_ ? items_of(value) : Words{std::string(value)};
  }

  void read_flag(std::string_view flag) {
    request_.flags.emplace_back(flag);
    request_.sets_debug_level |= listed(grammar_.sets_debug_level, flag);
    request_.links_statically |= listed(grammar_.links_statically, flag);
    if (flag.starts_with("-Wl,")) read_linker_words(items_of(flag.substr(4)));
  }

  void read_linker_words(const Words& words, int nesting = 0) {
    for (const std::string& word : words) {
      if (word.starts_with('@')) read_linker_words(words_in_file(word.substr(1), nesting), nesting + 1);
      if (word.starts_with("-l")) request_.libraries.push_back(word.substr(2));
      if (word.starts_with("-L")) request_.library_folders.push_back(word.substr(2));
      if (contains(word, "/") && language_of(word) == Language::object) request_.libraries.push_back(word);
      if (listed("-r --relocatable", word)) raise_goal(Goal::compile);
      request_.sets_build_id |= listed("--build-id* -build-id* --no-build-id", word);
      if (word == "--gc-sections") request_.flags.push_back(word);
      // The linker takes any start of a long option that is no other's.
      if (listed("-s -strip-a* --strip-a*", word)) request_.flags.emplace_back("-s");
    }
  }

  void raise_goal(Goal goal) { request_.goal = std::max(request_.goal, goal); }

  bool is_nvcc_;
  const Grammar& grammar_;
  Request request_;
  std::string language_;
  bool only_inputs_follow_ = false;
  int files_ = 0;
};

}  // namespace

bool Request::has_flag(std::string_view list) const {
  return std::ranges::any_of(flags, [&](const std::string& flag) { return listed(list, flag); });
}

bool Request::has_input(Language language) const {
  return std::ranges::find(inputs, language, &Input::language) != inputs.end();
}

bool Request::has_source() const { return std::ranges::any_of(inputs, &Input::is_source); }

bool Request::counts_for_gprof() const { return has_flag("-pg -p --profile"); }

bool Request::makes_device_code() const {
  return has_input(Language::cuda) || has_flag("-fopenmp-targets=* --offload-arch=*");
}

bool Request::optimises() const {
  const std::string level = last_of(flags, "-O*");
  return !level.empty() && level != "-O0";
}

bool Request::optimises_at_link_time() const {
  return last_of(flags, "-flto -flto=* -fno-lto").starts_with("-flto");
}

Request read_request(Dialect dialect, std::span<const std::string> arguments) {
  Reader reader(dialect);
  reader.read(arguments, 0);
  return std::move(reader).request();
}

Words files_of_library(const std::string& name) {
  return name.starts_with(':') ? Words{name.substr(1)} : Words{"lib" + name + ".so", "lib" + name + ".a"};
}

std::filesystem::path library_in(const Words& folders, const std::string& name) {
  std::error_code error;
  for (const std::string& folder : folders) {
    for (const std::string& file : files_of_library(name)) {
      if (auto path = std::filesystem::path(folder) / file; std::filesystem::exists(path, error)) return path;
    }
  }
  return {};
}

}  // namespace gpuprof::gpucc
