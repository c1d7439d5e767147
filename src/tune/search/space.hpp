// The configurations that a search may try.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

namespace gpuprof::tune {

struct Parameter {
  std::string name;
  // Neighbours are taken to be alike.
  std::vector<std::string> values;
};

// For each parameter, the index of its value.
using Point = std::vector<uint16_t>;
// The values by the parameters' names.
using Configuration = std::map<std::string, std::string>;

inline constexpr size_t kMaxCombinations = 2'000'000;
inline constexpr size_t kMaxPoints = 100'000;

struct Space {
  // Throws std::invalid_argument past either limit.
  Space(std::vector<Parameter> its_parameters, const std::function<bool(const Configuration&)>& is_allowed);

  Configuration at(size_t index) const;

  std::vector<Parameter> parameters;
  std::vector<Point> points;
};

// Whether a compiler and a shell take both as they are.
bool is_plain_macro(const std::string& name, const std::string& value);

// As "A=1 B=2".
std::string text_of(const Configuration& configuration);

}  // namespace gpuprof::tune
