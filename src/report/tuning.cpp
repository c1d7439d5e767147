#include "report/tuning.hpp"

#include "report/formats/text.hpp"

namespace gpuprof::report {
namespace {

using tune::Gain;
using tune::KernelResult;

std::string interval_of(const Gain& gain) { return fmt::format("{:.2f} to {:.2f}", gain.low, gain.high); }

std::string comparison_of(const Gain& gain, const std::string& subject, bool is_energy = false) {
  const auto amount = [&](double value) {
    return is_energy ? fmt::format("{:.1f} J", value) : readable_seconds(value);
  };
  return fmt::format("{} {} instead of {}: {} {:.2f} times ({}).", subject, amount(gain.after),
                     amount(gain.before),
                     gain.is_real()  ? "a gain of"
                     : gain.high < 1 ? "a loss, at"
                                     : "no gain beyond the noise, at",
                     gain.speedup, interval_of(gain));
}

Table tuned_kernels_table(const tune::Tuning& tuning) {
  return table_of(tuning.kernels,
                  [](Row& row, const KernelResult& kernel) {
                    const Gain& gain = kernel.gain;
                    row.name({"name", "Kernel"}, {.name = kernel.name})
                        .show({"share", "Share", percent}, kernel.share)
                        .show({"speedup", "Gain"}, gain.speedup,
                              gain.is_real() ? fmt::format("{:.2f}x", gain.speedup) : "none")
                        .show({"interval", "Interval"}, cell_if(gain.before > 0, interval_of(gain)))
                        .show({"before", "Before", readable_seconds}, cell_if(gain.before > 0, gain.before))
                        .show({"after", "After", readable_seconds}, cell_if(gain.before > 0, gain.after))
                        .show({"tries", "Tries"}, kernel.tries);
                  })
      .titled("Kernels on " + tuning.gpu +
              ". Share is of the time of all kernels, and intervals are of 99%.");
}

}  // namespace

void write_tuning(const tune::Tuning& tuning, const std::string& file, const Terminal& terminal) {
  if (!tuning.kernels.empty()) write_table(tuned_kernels_table(tuning), terminal);
  bool has_winner = !tuning.parameters.empty();
  for (const KernelResult& kernel : tuning.kernels) {
    if (kernel.changes.empty() && kernel.reason.empty()) continue;
    terminal.title(kernel.name +
                   (kernel.file.empty() ? "" : fmt::format(", at {}:{}", kernel.file, kernel.line)));
    for (const std::string& change : kernel.changes) terminal.say("  " + change);
    if (!kernel.reason.empty()) terminal.say("  It stays as it is: " + kernel.reason + ".");
    has_winner |= kernel.winner.has_value();
  }
  terminal.out << '\n';
  if (!tuning.parameters.empty())
    terminal.say("The best configuration is " + tune::text_of(tuning.parameters) + ".");
  if (tuning.objective_gain && (tuning.objective != "wall" || !tuning.program))
    terminal.say(comparison_of(*tuning.objective_gain,
                               tuning.objective == "energy" ? "With the best the GPUs use"
                               : tuning.objective == "time" ? "With the best the kernels take"
                                                            : "With the best the program takes",
                               tuning.objective == "energy"));
  if (tuning.program) terminal.say(comparison_of(*tuning.program, "The whole program takes"));
  for (const std::string& note : tuning.notes) terminal.say(note);
  terminal.say(has_winner
                   ? "To build this in without changing the source, give gpucc the option --gpucc-tuning=" +
                         shell_word(file)
                   : "Nothing was gained.");
}

}  // namespace gpuprof::report
