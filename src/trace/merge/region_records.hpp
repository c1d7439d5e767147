#pragma once

#include "trace/merge/host_regions.hpp"

namespace gpuprof::trace {

// Passes a record on if it concerns only the nesting of regions, which a trace and a profile treat alike.
inline bool nest_record(const spool::Record& record, uint64_t time, uint64_t stack_top, HostRegions& regions,
                        RegionStack& stack) {
  using spool::RecordKind;
  // A frame above the top wraps round to a great depth, which suits a signal handler on a stack of its own.
  const uint64_t depth = stack_top - record.detail;
  switch (record.kind()) {
    case RecordKind::function_enter: {
      const HostRegion& function = regions.function_at(record.subject());
      stack.enter_function(function.region, depth, function.is_part, time);
      return true;
    }
    case RecordKind::function_leave:
      if (record.subject() == 0) {
        stack.leave_function(depth, time);
      } else if (record.subject() == spool::Record::kTailCallsReturned) {
        stack.return_from_tail_calls(depth, time);
      } else {
        stack.make_tail_call(record.subject(), depth, time);
      }
      return true;
    case RecordKind::named_enter:
      stack.enter_named_function(regions.function_at(record.function()).region, depth, record.activation(),
                                 time);
      return true;
    case RecordKind::named_leave:
      stack.leave_named_function(regions.function_at(record.function()).region, depth, time);
      return true;
    case RecordKind::region_enter:
      stack.enter_user_region(regions.label(record.subject()), time);
      return true;
    case RecordKind::region_leave:
      stack.leave_user_region(regions.label(record.subject()), time);
      return true;
    case RecordKind::mark:
      stack.visit(regions.label(record.subject()).id, time, time);
      return true;
    case RecordKind::cpu_count:
      // What was put off belongs with the earlier counts.
      if (record.subject() == 0) stack.settle_unless_recent(time);
      stack.set_count(regions.cpu_counters(), regions.cpu_counter_count(), record.subject(), record.detail);
      return true;
    default:
      return false;
  }
}

// Comes before a call_enter is nested. Returns the line that made the call, if its stack was recorded.
inline std::optional<uint32_t> prepare_call(const spool::Record& record, uint64_t time, HostRegions& regions,
                                            RegionStack& stack) {
  const LaunchSite& site = regions.launch_site(record.call_stack());
  stack.prepare_call(site.functions, time);
  const uint64_t tail_call = site.functions.empty() ? 0 : stack.tail_call_inside(site.function_with_line);
  return tail_call != 0 ? regions.line_of_tail_call(tail_call) : site.source_line;
}

}  // namespace gpuprof::trace
