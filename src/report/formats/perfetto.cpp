#include "report/formats/perfetto.hpp"

#include <fmt/core.h>

#include <cmath>

#include "common/text.hpp"
#include "report/formats/data.hpp"

namespace gpuprof::report {
namespace {

using analysis::Nanoseconds;

std::string in_microseconds(Nanoseconds time) { return fmt::format("{}.{:03}", time / 1000, time % 1000); }

}  // namespace

PerfettoWriter::PerfettoWriter(const events::Definitions& definitions, std::ostream& out)
    : definitions_(definitions), out_(out) {
  out_ << R"({"displayTimeUnit":"ns","otherData":{"creator":)" << json_text(definitions.creator)
       << R"(,"gaps":)" << json_text(joined(definitions.gaps, "\n")) << R"(,"notes":)"
       << json_text(joined(definitions.notes, "\n")) << R"(},"traceEvents":[)";
}

void PerfettoWriter::finish() { out_ << "\n]}\n"; }

// Viewers take 0 for the idle process and thread.
void PerfettoWriter::begin_location(const events::Location& location) {
  location_ = location;
  const events::GroupId group = definitions_.process_of(location);
  process_ = uint64_t{group} + 1;
  threads_[location.id] = {process_, ++thread_};
  if (named_processes_.insert(group).second && definitions_.groups.contains(group))
    write('M', R"("process_name")", 0,
          R"("args":{"name":)" + json_text(definitions_.groups.at(group).name) + "}");
  if (location.kind != events::LocationKind::metrics)
    write('M', R"("thread_name")", 0, R"("args":{"name":)" + json_text(location.name) + "}");
}

void PerfettoWriter::add(const analysis::Slice& slice) {
  const auto [name, is_new] = quoted_names_.try_emplace(slice.region);
  if (is_new) name->second = json_text(slice.region->name);
  write(
      'X', name->second, slice.start,
      fmt::format(R"("dur":{},"cat":"{}"{})", in_microseconds(slice.end - slice.start),
                  events::kRegionKindNames.at(static_cast<size_t>(slice.region->kind)), arguments_of(slice)));
  if (!slice.flow) return;
  // A step, and not an end, as a graph's launch has many kernels.
  write(location_.kind == events::LocationKind::stream ? 't' : 's', R"("launch")", slice.start,
        fmt::format(R"("cat":"launch","bp":"e","id":"{:#x}")", *slice.flow));
}

// A flow is bound to a slice, and a message's own shows where in its call it was.
void PerfettoWriter::add(const analysis::MessageFlow& message) {
  ++messages_;
  for (const auto& [end, is_send] : {std::pair(message.send, true), std::pair(message.receive, false)}) {
    if (!end) continue;
    std::tie(process_, thread_) = threads_.at(end->location);
    write('X', is_send ? R"("send")" : R"("receive")", end->time,
          fmt::format(R"("dur":0,"cat":"message","args":{{"bytes":{},"tag":{}}})", end->bytes, end->tag));
    if (message.send && message.receive)
      write(is_send ? 's' : 'f', R"("message")", end->time,
            fmt::format(R"("cat":"message","bp":"e","id":"{:#x}")", messages_));
  }
}

// A counter belongs to a process, so its name must say whose it is.
void PerfettoWriter::add_reading(const std::string& track, Nanoseconds time, double value) {
  if (std::isfinite(value))
    write('C', json_text(track + " on " + location_.name), time,
          fmt::format(R"("args":{{"value":{}}})", value));
}

void PerfettoWriter::write(char phase, const std::string& quoted_name, Nanoseconds time,
                           const std::string& fields) {
  out_ << fmt::format("{}\n{{\"ph\":\"{}\",\"name\":{},\"pid\":{},\"tid\":{},\"ts\":{},{}}}", separator_,
                      phase, quoted_name, process_, thread_, in_microseconds(time), fields);
  separator_ = ",";
}

std::string PerfettoWriter::arguments_of(const analysis::Slice& slice) const {
  std::vector<std::string> arguments;
  const analysis::SliceDetails& details = slice.details;
  if (const auto line = definitions_.source_lines.find(details.launch_line - 1);
      details.launch_line != 0 && line != definitions_.source_lines.end())
    arguments.push_back(R"("launched at":)" +
                        json_text(fmt::format("{}:{}", line->second.file, line->second.line)));
  for (const auto& [name, value] : {std::pair("bytes", details.bytes),
                                    {"blocks", details.blocks},
                                    {"threads per block", details.threads_per_block},
                                    {"registers", details.registers},
                                    {"calls", details.calls}}) {
    if (value != 0) arguments.push_back(fmt::format(R"("{}":{})", name, value));
  }
  for (const auto& [name, value] : slice.counts) {
    if (std::isfinite(value)) arguments.push_back(fmt::format("{}:{}", json_text(*name), value));
  }
  return arguments.empty() ? "" : R"(,"args":{)" + joined(arguments, ",") + "}";
}

}  // namespace gpuprof::report
