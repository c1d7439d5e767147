#include "report/what_if.hpp"

#include "report/formats/data.hpp"
#include "report/formats/text.hpp"

namespace gpuprof::report {
namespace {

using analysis::SpeedupEffect;
using analysis::WhatIf;

Table effects_table(const WhatIf& what_if) {
  return table_of(what_if.effects,
                  [](Row& row, const SpeedupEffect& effect) {
                    const size_t count = effect.regions.size();
                    row.name({"name", "Part"}, {.name = effect.speedup.name,
                                                .detail = count > 1 ? counted(count, "region") : "",
                                                .is_plain = true})
                        .show({"factor", "Faster"}, effect.speedup.factor,
                              std::isinf(effect.speedup.factor)
                                  ? "inf"
                                  : readable_number(effect.speedup.factor) + "x")
                        .add("regions", uint64_t{count})
                        .show({"time_s", "Time", readable_seconds}, effect.seconds)
                        .show({"critical_s", "Critical", readable_seconds}, effect.critical_seconds)
                        .show({"saved_s", "Saves", signed_seconds}, effect.saved_seconds)
                        .show({"most_saved_s", "At most", signed_seconds}, effect.most_saved_seconds);
                  })
      .named("changes")
      .titled(
          "Each change alone. Time is summed over threads and streams. At most is the gain if it took no "
          "time.");
}

}  // namespace

void write_what_if(const WhatIf& what_if, const Terminal& terminal) {
  const double saved = what_if.seconds - what_if.predicted_seconds;
  terminal.say(fmt::format("The run would take {} instead of {}, which is {} {}.",
                           readable_seconds(what_if.predicted_seconds), readable_seconds(what_if.seconds),
                           readable_share(ratio(std::abs(saved), what_if.seconds)),
                           saved < -0.5e-9 ? "more" : "less"));
  if (what_if.longest_seconds > what_if.predicted_seconds + 0.01 * what_if.seconds)
    terminal.say(
        "That is so if a thread that ended just as it was joined was only polling until it was told to stop. "
        "If it needs all its time, the run would take " +
        readable_seconds(what_if.longest_seconds) + ".");
  for (const std::string& note : what_if.notes) terminal.say(note);
  write_table(effects_table(what_if), terminal);
}

void write_what_if_json(const WhatIf& what_if, std::ostream& out) {
  const std::array tables = {
      table_of_rows("run", {Row()
                                .add("length_s", what_if.seconds)
                                .add("predicted_s", what_if.predicted_seconds)
                                .add("saved_s", what_if.seconds - what_if.predicted_seconds)
                                .add("speedup", cell_of(ratio(what_if.seconds, what_if.predicted_seconds)))
                                .add("longest_s", what_if.longest_seconds)}),
      effects_table(what_if), table_of_texts("notes", what_if.notes)};
  write_json("gpuprof whatif", tables, out);
}

}  // namespace gpuprof::report
