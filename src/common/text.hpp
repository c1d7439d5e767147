// Small text helpers that the libraries inside a traced program can use without a dependency.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace gpuprof {

inline bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

bool contains_any(std::string_view text, std::initializer_list<std::string_view> parts);
bool starts_with_any(std::string_view text, std::initializer_list<std::string_view> prefixes);
std::string_view trimmed(std::string_view text);
std::string lower_case(std::string_view text);

// Keeps empty pieces: "a,,b" has three.
std::vector<std::string_view> split(std::string_view text, char separator);
// The items of a list that a person wrote, separated by commas or white space.
std::vector<std::string_view> list_items(std::string_view text);
std::string joined(std::span<const std::string> pieces, std::string_view separator);
// Each pair in turn: what to look for, and what to put in its place.
std::string replaced(std::string text,
                     std::initializer_list<std::pair<std::string_view, std::string_view>> pairs);

// Decimal digits and nothing else.
std::optional<uint64_t> parse_unsigned(std::string_view text);

// The candidate that the fewest edits turn `word` into.
std::string_view nearest(std::string_view word, std::span<const std::string_view> candidates);

// Escapes control characters and invalid UTF-8, so that a user's text cannot drive a terminal.
std::string printable(std::string_view text);

// In quotes if a shell would not take it as it is.
std::string shell_word(std::string_view text);

// Such as "512 B" and "1.50 MB".
std::string readable_bytes(uint64_t bytes);

// Such as "1 kernel" and "2 kernels".
std::string counted(uint64_t count, std::string_view noun);

// Whether it is a file of the compiler, of the CUDA toolkit or of CCCL.
bool is_system_header(std::string_view path);

// For exec: they point into `words`, and end with a null.
std::vector<char*> pointers_to(const std::vector<std::string>& words);

}  // namespace gpuprof
