#include "decode/window_decoder.hpp"

namespace gpuprof::decode {

void WindowDecoder::decode(const spool::MpiEvent& event, uint64_t time, events::LocationSink& output,
                           std::vector<events::AttributeValue>& attributes) {
  using events::WindowAccess, events::WindowSync;
  using Step = WindowSync::Step;
  if (event.action == spool::MpiAction::begin_window_collective)
    return output.add({time, WindowSync{Step::begin_collective}});
  const auto known = process_.window_ids.find(event.communicator);
  if (known == process_.window_ids.end()) return;
  const uint32_t window = known->second.id;
  attributes = {events::kWindow(known->second.name)};

  if (event.action == spool::MpiAction::access_window) {
    const auto access = static_cast<WindowAccess>(event.tag);
    if (access == WindowAccess::copy || access > WindowAccess::compare_and_swap) return;
    const auto [pending, is_new] = pending_.try_emplace({window, event.peer});
    if (is_new) pending->second = ++ids_;
    if (event.sent > 0) attributes.push_back(events::kBytesPut(event.sent));
    if (event.received > 0) attributes.push_back(events::kBytesGot(event.received));
    return output.add(
        {time, events::TransferBegin{window, event.peer, event.sent + event.received, pending->second,
                                     events::CopyKind::unknown, access, event.received}});
  }

  WindowSync sync{static_cast<Step>(event.tag), window, event.peer};
  if (sync.step > Step::with_group) return;
  if (sync.step == Step::with_group) {
    if (!process_.rank_group_ids.contains(event.peer)) return;
    sync.target = process_.rank_group_ids.at(event.peer);
  }
  if (event.sent != 0)
    complete(window, sync.step == Step::with_group ? WindowSync::kAllRanks : event.peer, time, output);
  output.add({time, sync});
}

void WindowDecoder::complete(uint32_t window, uint32_t target, uint64_t time, events::LocationSink& output) {
  const bool is_for_all = target == events::WindowSync::kAllRanks;
  for (auto each = pending_.lower_bound({window, is_for_all ? 0 : target});
       each != pending_.end() && each->first <= std::pair(window, target); each = pending_.erase(each))
    output.add({time, events::TransferEnd{window, each->second}});
}

void WindowDecoder::finish(uint64_t time, events::LocationSink& output) {
  while (!pending_.empty())
    complete(pending_.begin()->first.first, events::WindowSync::kAllRanks, time, output);
}

}  // namespace gpuprof::decode
