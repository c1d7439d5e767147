#include "cli/output.hpp"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <cmath>
#include <cstdlib>
#include <fstream>
#include <iostream>
#include <system_error>

#include "common/text.hpp"

namespace gpuprof::cli {

using report::Terminal;

Option output_option(const std::string& help) { return {"-o,--output", "FILE", help}; }

Option width_option() {
  return {"--width", "COLUMNS", "Fit text to this width, and not the terminal's; 0 for no limit"};
}

double percent_of(const Arguments& arguments, const std::string& option, double otherwise) {
  if (!arguments.has(option)) return otherwise;
  const std::string text = arguments.get(option);
  const char* const last = text.data() + text.size() - (text.ends_with('%') ? 1 : 0);
  double percent = 0;
  const auto [end, error] = std::from_chars(text.data(), last, percent);
  if (error != std::errc() || end != last || !std::isfinite(percent) || percent < 0)
    throw UsageError(option + " must be a percentage such as 5 or 2.5, and not " + text);
  return percent;
}

size_t terminal_width(const Arguments& arguments) {
  std::optional<uint64_t> width;
  if (arguments.has("--width")) {
    width = parse_unsigned(arguments.get("--width"));
    if (!width || (*width != 0 && *width < Terminal::kMinWidth)) {
      throw UsageError("--width must be 0, or a number from " + std::to_string(Terminal::kMinWidth) +
                       " up, and not " + arguments.get("--width"));
    }
  } else if (!arguments.has("--output")) {
    if (const char* columns = std::getenv("COLUMNS")) width = parse_unsigned(columns);
    if (winsize size{}; !width && ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0) width = size.ws_col;
  }
  return width > 0U ? std::clamp<size_t>(*width, Terminal::kMinWidth, Terminal::kUnlimited)
                    : Terminal::kUnlimited;
}

void write_output(const Arguments& arguments, const std::function<void(std::ostream&)>& write) {
  if (!arguments.has("--output")) return write(std::cout);
  std::ofstream file(arguments.get("--output"));
  if (file) write(file);
  if (file) file.close();
  if (!file)
    throw std::system_error(errno, std::generic_category(), "cannot write " + arguments.get("--output"));
}

}  // namespace gpuprof::cli
