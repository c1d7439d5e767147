#include "cli/window.hpp"

#include "common/text.hpp"

namespace gpuprof::cli {

Option window_option() {
  return {"--window", "SPAN|REGION",
          "Read only a span of the trace, as in 10s:12.5s, or the visits of this region or function"};
}

run::LoadOptions load_options(const Arguments& arguments) {
  if (!arguments.has("--window")) return {};
  const std::string text(trimmed(arguments.get("--window")));
  if (text.empty()) throw UsageError("--window needs a span such as 10s:12.5s, or the name of a region");
  try {
    return {.window = parse_window(text)};
  } catch (const std::invalid_argument& error) {
    throw UsageError("--window " + text + ": " + error.what());
  }
}

}  // namespace gpuprof::cli
