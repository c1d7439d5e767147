// Commands as lists of words, and the ways in which they are written as text.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace gpuprof::gpucc {

using Words = std::vector<std::string>;

inline void append(Words& words, const Words& more) { words.insert(words.end(), more.begin(), more.end()); }

// `list` holds words between spaces. One that ends in `*` stands for all that begin so.
bool listed(std::string_view list, std::string_view word);

// Splits as compilers split a response file: at white space, outside quotes. nvcc splits what it passes on at
// commas too.
Words words_of(std::string_view text, std::string_view more_separators = "");

// The text that words_of() reads as these words, none of which may be empty.
std::string response_file_of(const Words& words);

// A line that a POSIX shell reads as these words.
std::string shell_line(const Words& words);

// The value of nvcc's -Xcompiler that reaches the host compiler as this one word.
std::string quoted_for_nvcc(std::string_view word);

}  // namespace gpuprof::gpucc
