#include "gpucc/words.hpp"

#include <algorithm>
#include <cctype>
#include <utility>

#include "common/text.hpp"

namespace gpuprof::gpucc {
namespace {

bool needs_no_quotes(std::string_view word, std::string_view punctuation) {
  return !word.empty() && std::ranges::all_of(word, [&](unsigned char letter) {
    return std::isalnum(letter) != 0 || punctuation.find(static_cast<char>(letter)) != std::string_view::npos;
  });
}

}  // namespace

bool listed(std::string_view list, std::string_view word) {
  while (!list.empty()) {
    const std::string_view entry = list.substr(0, list.find(' '));
    if (entry.ends_with('*') ? word.starts_with(entry.substr(0, entry.size() - 1)) : word == entry)
      return true;
    list.remove_prefix(std::min(list.size(), entry.size() + 1));
  }
  return false;
}

Words words_of(std::string_view text, std::string_view more_separators) {
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  Words words;
  bool in_word = false;
  char quote = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    const char letter = text[i];
    if (quote == 0 &&
        (std::isspace(static_cast<unsigned char>(letter)) != 0 || contains(more_separators, {&letter, 1}))) {
      in_word = false;
      continue;
    }
    if (!std::exchange(in_word, true)) words.emplace_back();
    if (letter == '\\' && i + 1 < text.size()) {
      words.back() += text[++i];
    } else if (letter == quote) {
      quote = 0;
    } else if (quote == 0 && (letter == '"' || letter == '\'')) {
      quote = letter;
    } else {
      words.back() += letter;
    }
  }
  return words;
}

std::string response_file_of(const Words& words) {
  std::string text;
  for (const std::string& word : words) {
    for (const char letter : word) text += {'\\', letter};
    text += '\n';
  }
  return text;
}

std::string shell_line(const Words& words) {
  Words shown;
  for (const std::string& word : words) {
    const std::vector<std::string_view> pieces = split(word, '\'');
    shown.push_back(needs_no_quotes(word, "+,-./:=@_")
                        ? word
                        : "'" + joined(Words(pieces.begin(), pieces.end()), "'\\''") + "'");
  }
  return joined(shown, " ");
}

// nvcc splits the value at commas outside double quotes, takes off one level of backslashes, and hands the
// rest to a shell.
std::string quoted_for_nvcc(std::string_view word) {
  if (needs_no_quotes(word, "+-./:=@_")) return std::string(word);
  std::string quoted = "\"";
  for (const char letter : word) {
    if (contains("\"$\\`", {&letter, 1})) quoted += R"(\\\)";
    quoted += letter;
  }
  return quoted + "\"";
}

}  // namespace gpuprof::gpucc
