#include "tune/driver/request.hpp"

#include "common/text.hpp"

namespace gpuprof::tune {

Verdict judge(const Request& request, const std::vector<Ran>& originals, const Ran& ran,
              const std::filesystem::path& folder, const Configuration& configuration) {
  if (ran.has_overrun || ran.status != originals.front().status) return {"it " + ran.failure()};
  if (!request.check.empty()) {
    const Ran check = run_job({{"sh", "-c", request.check}, configuration, folder, 0, ran.output});
    return {check.status == 0 ? "" : "the check " + check.failure()};
  }
  std::vector<std::string> outputs;
  for (const Ran& original : originals) outputs.push_back(original.output);
  const std::optional<Difference> difference =
      first_difference(outputs, ran.output, request.tolerance, configuration);
  if (!difference) return {};
  const auto quoted = [](std::string_view line) {
    return '"' + printable(trimmed(line).substr(0, 200)) + '"';
  };
  return {"it printed " + quoted(difference->found) + " in place of " + quoted(difference->expected),
          difference->is_of_numbers};
}

}  // namespace gpuprof::tune
