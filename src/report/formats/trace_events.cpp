#include "report/formats/trace_events.hpp"

#include <fmt/core.h>

#include <cmath>

#include "common/text.hpp"
#include "report/formats/data.hpp"
#include "report/formats/slice_arguments.hpp"

namespace gpuprof::report {
namespace {

using analysis::Nanoseconds;

std::string in_microseconds(Nanoseconds time) { return fmt::format("{}.{:03}", time / 1000, time % 1000); }

}  // namespace

TraceEventWriter::TraceEventWriter(const events::Definitions& definitions, std::ostream& out)
    : definitions_(definitions), out_(out) {
  out_ << R"({"displayTimeUnit":"ns","otherData":{"creator":)" << json_text(definitions.creator)
       << R"(,"gaps":)" << json_text(joined(definitions.gaps, "\n")) << R"(,"notes":)"
       << json_text(joined(definitions.notes, "\n")) << R"(},"traceEvents":[)";
}

void TraceEventWriter::finish() { out_ << "\n]}\n"; }

// Viewers take 0 for the idle process and thread.
void TraceEventWriter::begin_location(const events::Location& location) {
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

void TraceEventWriter::add(const analysis::Slice& slice) {
  const auto [name, is_new] = quoted_names_.try_emplace(slice.region);
  if (is_new) name->second = json_text(slice.region->name);
  write('X', name->second, slice.start,
        fmt::format(R"("dur":{},"cat":"{}"{})", in_microseconds(slice.end - slice.start),
                    events::kRegionKindNames.at(static_cast<size_t>(slice.region->kind)),
                    argument_fields(slice)));
  if (!slice.flow) return;
  // A step, and not an end, as a graph's launch has many kernels.
  write(location_.kind == events::LocationKind::stream ? 't' : 's', R"("launch")", slice.start,
        fmt::format(R"("cat":"launch","bp":"e","id":"{:#x}")", *slice.flow));
}

// A flow is bound to a slice, and a message's own shows where in its call it was.
void TraceEventWriter::add(const analysis::MessageFlow& message) {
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
void TraceEventWriter::add_reading(const std::string& track, Nanoseconds time, double value) {
  if (std::isfinite(value))
    write('C', json_text(track + " on " + location_.name), time,
          fmt::format(R"("args":{{"value":{}}})", value));
}

void TraceEventWriter::write(char phase, const std::string& quoted_name, Nanoseconds time,
                             const std::string& fields) {
  out_ << fmt::format("{}\n{{\"ph\":\"{}\",\"name\":{},\"pid\":{},\"tid\":{},\"ts\":{},{}}}", separator_,
                      phase, quoted_name, process_, thread_, in_microseconds(time), fields);
  separator_ = ",";
}

std::string TraceEventWriter::argument_fields(const analysis::Slice& slice) const {
  std::vector<std::string> arguments;
  for (const auto& [name, value] : arguments_of(slice, definitions_))
    arguments.push_back(json_text(name) + ':' + json_value(value));
  return arguments.empty() ? "" : R"(,"args":{)" + joined(arguments, ",") + "}";
}

}  // namespace gpuprof::report
