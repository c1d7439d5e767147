#include "tune/search/space.hpp"

#include <algorithm>
#include <cctype>
#include <stdexcept>

namespace gpuprof::tune {

Space::Space(std::vector<Parameter> its_parameters,
             const std::function<bool(const Configuration&)>& is_allowed)
    : parameters(std::move(its_parameters)) {
  size_t combinations = 1;
  for (const Parameter& parameter : parameters) {
    combinations *= parameter.values.size();
    if (combinations > kMaxCombinations || parameter.values.size() > UINT16_MAX)
      throw std::invalid_argument("the parameters have more than " + std::to_string(kMaxCombinations) +
                                  " combinations, or one has more than 65535 values");
  }
  Configuration configuration;
  Point point(parameters.size());
  for (size_t number = 0; number < combinations; ++number) {
    for (size_t i = 0, rest = number; i < parameters.size(); rest /= parameters[i++].values.size()) {
      point[i] = rest % parameters[i].values.size();
      configuration[parameters[i].name] = parameters[i].values[point[i]];
    }
    if (!is_allowed(configuration)) continue;
    if (points.size() == kMaxPoints)
      throw std::invalid_argument("more than " + std::to_string(kMaxPoints) +
                                  " combinations meet the constraints");
    points.push_back(point);
  }
}

Configuration Space::at(size_t index) const {
  Configuration configuration;
  for (size_t i = 0; i < parameters.size(); ++i)
    configuration[parameters[i].name] = parameters[i].values[points[index][i]];
  return configuration;
}

bool is_plain_macro(const std::string& name, const std::string& value) {
  const auto is_made_of = [](const std::string& text, std::string_view signs) {
    return !text.empty() && std::ranges::all_of(text, [&](unsigned char letter) {
      return std::isalnum(letter) != 0 || signs.find(static_cast<char>(letter)) != std::string_view::npos;
    });
  };
  return is_made_of(name, "_") && std::isdigit(static_cast<unsigned char>(name.front())) == 0 &&
         is_made_of(value, "_.+-");
}

std::string text_of(const Configuration& configuration) {
  std::string text;
  for (const auto& [name, value] : configuration) text += (text.empty() ? "" : " ") + name + "=" + value;
  return text;
}

}  // namespace gpuprof::tune
