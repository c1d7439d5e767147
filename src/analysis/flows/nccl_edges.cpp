#include "analysis/flows/nccl_edges.hpp"

#include <algorithm>

#include "analysis/flows/meeting.hpp"

namespace gpuprof::flows {

void NcclEdges::add_operation(uint32_t process, events::RegionId call, events::Attributes attributes) {
  const std::optional<uint64_t> launch = attributes.find(events::kLaunch);
  const uint64_t operation = attributes.find(events::kOperation).value_or(0);
  if (!launch || operation == 0) return;
  const std::lock_guard lock(mutex_);
  parts_.add({process, *launch, operation, call, attributes.find(events::kCommunicator).value_or(0)});
}

void NcclEdges::add_kernel(uint32_t process, uint64_t correlation, uint32_t location, Ticks start, Ticks end,
                           bool is_kept) {
  const std::lock_guard lock(mutex_);
  parts_.add({process, correlation, 0, 0, 0, location, start, end, is_kept});
}

void NcclEdges::finish() {
  ExternalSorter<Member> members(graph_.scratch(), kSorterBytes);
  std::vector<Member> batch;
  for (parts_.finish(); parts_.front() != nullptr; batch.clear()) {
    const Part kernel = *parts_.front();
    for (; parts_.front() != nullptr && parts_.front()->process == kernel.process &&
           parts_.front()->correlation == kernel.correlation;
         parts_.pop()) {
      if (parts_.front()->operation != 0) batch.push_back({*parts_.front()});
    }
    if (kernel.operation != 0) continue;
    for (Member& member : batch) {
      std::tie(member.location, member.start, member.end, member.is_kept) =
          std::tie(kernel.location, kernel.start, kernel.end, kernel.is_kept);
      member.share = 1 / static_cast<double>(batch.size());
      members.add(member);
    }
  }
  Graph::Log log(graph_);
  for (members.finish(); members.front() != nullptr; batch.clear()) {
    for (const uint64_t operation = members.front()->operation;
         members.front() != nullptr && members.front()->operation == operation; members.pop())
      batch.push_back(*members.front());
    add_members(batch, log);
  }
  log.flush();
}

// They come in the order of their starts. One whose data fits into NCCL's buffers may end before the last
// begins.
void NcclEdges::add_members(std::span<const Member> members, Graph::Log& log) {
  const Meeting meeting(graph_, {members.back().location, members.back().start});
  for (const Member& member : members) {
    const Member& awaited = *std::prev(std::ranges::upper_bound(members, member.end, {}, &Member::start));
    if (members.size() > 1) meeting.arrive(log, {member.location, member.start});
    if (&awaited != &members.back()) {
      log.add({{awaited.location, awaited.start}, member.location, member.start, member.end, WaitKind::nccl});
    } else if (members.size() > 1) {
      meeting.leave(log, member.location, member.start, member.end, WaitKind::nccl, true);
    }

    const events::Region* const call = definitions_.find_region(member.call);
    const auto communicator = definitions_.strings.find(member.communicator);
    if (!member.is_kept || call == nullptr || communicator == definitions_.strings.end()) continue;
    NcclTimes& times = graph_.nccl[{communicator->second, call->name}];
    times.in_kernels += member.share * static_cast<double>(member.end - member.start);
    times.waiting += member.share * static_cast<double>(awaited.start - member.start);
    times.matched += members.size() > 1 ? 1 : 0;
  }
}

}  // namespace gpuprof::flows
