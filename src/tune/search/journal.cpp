#include "tune/search/journal.hpp"

#include <fcntl.h>

#include <algorithm>
#include <ctime>

#include "common/text.hpp"
#include "tune/files.hpp"
#include "tune/search/gain.hpp"

namespace gpuprof::tune {

std::optional<double> Trial::cost() const {
  if (verdict != verdict::kCorrect || measurements.empty()) return {};
  return median_of(measurements);
}

Journal::Journal(const std::filesystem::path& path) : file_(path, O_WRONLY | O_CREAT | O_APPEND) {
  const std::string text = contents_or_empty(path);
  std::map<Configuration, size_t> unended;
  for (const std::string_view line : split(text, '\n')) {
    const std::optional<Trial> trial = parse_trial(line);
    if (!trial) continue;
    ++unended[trial->configuration];
    if (trial->verdict.empty()) continue;
    unended.erase(trial->configuration);
    trials_.push_back(*trial);
  }
  for (const auto& [configuration, times] : unended) {
    if (times > 1) end({configuration, verdict::kRuntime, "the program ended while it was tried"});
  }
}

const Trial* Journal::correct_trial_of(const std::string& binary) const {
  const auto found = std::ranges::find_if(
      trials_, [&](const Trial& trial) { return trial.binary == binary && trial.cost(); });
  return found != trials_.end() ? &*found : nullptr;
}

void Journal::begin(const Configuration& configuration) { write({configuration}); }

void Journal::end(Trial trial) {
  trial.time = std::time(nullptr);
  write(trials_.emplace_back(std::move(trial)));
}

// A kill may have cut the last line short.
void Journal::write(const Trial& trial) const {
  const std::string line = "\n" + json_of(trial);
  file_.append(std::as_bytes(std::span(line)));
}

}  // namespace gpuprof::tune
