// Reads the files that describe a GPU or a kernel: one JSON object of named numbers.
#pragma once

#include <filesystem>
#include <span>
#include <string>

namespace gpuprof::analysis::model {

enum class Range { positive, zero_or_positive, one_or_more, whole };

struct NumberField {
  std::string_view name;
  double* value;
  Range range;
  // The first version that has it.
  int since = 1;
};

// It may have any version up to `version`. Every field of its version is required, and so is "name" if there
// is a place for it. Throws std::runtime_error, which names the field.
void parse_flat_file(const std::string& text, int version, std::span<const NumberField> fields,
                     std::string* name = nullptr);

// Throws std::runtime_error unless it is a file of a likely size.
std::string flat_file_text(const std::filesystem::path& file);

// Adds the file's name to what `parse` throws.
template <class Parse>
auto load_flat_file(const std::filesystem::path& file, Parse parse) try {
  return parse(flat_file_text(file));
} catch (const std::system_error&) {
  throw;
} catch (const std::runtime_error& error) {
  throw std::runtime_error("cannot use " + file.string() + ": " + error.what());
}

}  // namespace gpuprof::analysis::model
