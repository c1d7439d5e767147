#include "report/faults.hpp"

#include <fmt/format.h>

#include "common/text.hpp"

namespace gpuprof::report {

FaultPrinter::FaultPrinter(const events::Definitions& definitions, std::ostream& out)
    : definitions_(definitions), out_(out) {
  for (const events::Location& location : definitions.locations) {
    const auto group = definitions.groups.find(location.group);
    labels_[location.id] = fmt::format("location {} ({}{})", location.id, location.name,
                                       group != definitions.groups.end() ? " of " + group->second.name : "");
  }
}

void FaultPrinter::print(const analysis::Fault& fault) const {
  std::string place = fault.location ? labels_.at(*fault.location) : "definitions";
  if (fault.time) {
    const double seconds = *fault.time >= definitions_.begin
                               ? definitions_.seconds(*fault.time - definitions_.begin)
                               : -definitions_.seconds(definitions_.begin - *fault.time);
    place += fmt::format(" at {:.9f} s (tick {})", seconds, *fault.time);
  }
  out_ << printable(place + ": " + fault.what) << '\n';
}

void FaultPrinter::print(const std::string& trace, const analysis::Verdict& verdict) const {
  for (const std::string& gap : definitions_.gaps) out_ << "declared gap: " << printable(gap) << '\n';
  out_ << printable(trace)
       << (verdict.faults == 0 ? " is sound: "
                               : " is not sound: " + counted(verdict.faults, "fault") + " in ")
       << counted(verdict.events, "event") << " on " << counted(definitions_.locations.size(), "location");
  if (verdict.unmatched > 0)
    out_ << "; a declared gap leaves " << counted(verdict.unmatched, "record") << " unmatched";
  out_ << '\n';
}

}  // namespace gpuprof::report
