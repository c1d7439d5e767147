#include "runtime/output/spooler_link.hpp"

#include <unistd.h>

#include <system_error>

#include "channel/address.hpp"
#include "channel/clock.hpp"
#include "channel/segment.hpp"
#include "common/file.hpp"
#include "common/hash.hpp"
#include "common/launch.hpp"
#include "common/signals.hpp"
#include "common/text.hpp"
#include "runtime/core/family_mark.hpp"
#include "runtime/core/helper_process.hpp"
#include "runtime/core/modules.hpp"

namespace gpuprof::runtime {
namespace {

// All that the spooler goes by. A child that is given another output, or is a rank of its own, has its own.
std::string name_of_run(const Settings& settings) {
  const LaunchedProcess launch = find_launch(getpid()).value_or(LaunchedProcess());
  return std::to_string(hash_of(
      joined(std::vector{settings.output, settings.run_folder, settings.spool_dir, settings.ranks, launch.id,
                         std::to_string(launch.rank), std::to_string(static_cast<int>(settings.mode)),
                         std::to_string(settings.max_size),
                         std::to_string(static_cast<int>(settings.merge_at_exit))},
             "\n")));
}

std::optional<channel::Greeting> await_greeting(const File& socket) {
  channel::Greeting greeting{};
  return recv(socket.descriptor(), &greeting, sizeof greeting, MSG_WAITALL) == sizeof greeting
             ? std::optional(greeting)
             : std::nullopt;
}

channel::FamilyBlock* attach_family(const channel::Greeting& greeting) {
  const channel::Segment segment = channel::Segment::attach(greeting.family_segment);
  auto* const block = reinterpret_cast<channel::FamilyBlock*>(segment.memory);
  if (block != nullptr && segment.bytes >= sizeof *block && block->nonce == greeting.nonce) return block;
  segment.detach();
  return nullptr;
}

channel::FamilyBlock* join_family_of(const ProcessStatus& relative, const std::string& run) {
  const channel::SpoolerAddress address(run, relative);
  const File socket(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0), "a socket");
  if (connect(socket.descriptor(), address.get(), address.length) != 0 ||
      !channel::peer_of(socket.descriptor()))
    return nullptr;
  const std::optional<channel::Greeting> greeting = await_greeting(socket);
  return greeting ? attach_family(*greeting) : nullptr;
}

}  // namespace

channel::FamilyBlock* join_or_start_family(const Settings& settings) {
  const SignalsBlocked blocked;
  const std::string run = name_of_run(settings);
  std::vector<ProcessStatus> relatives = ancestry_of(getpid());
  if (const std::optional<ProcessStatus> spooler = FamilyMark::take_inherited())
    relatives.push_back(*spooler);
  for (const ProcessStatus& relative : relatives) {
    if (channel::FamilyBlock* const family = join_family_of(relative, run)) return family;
  }
  const File socket = start_helper({"spool", std::to_string(getpid()), executable_path(),
                                    channel::has_invariant_tsc() ? "tsc" : "monotonic", run});
  const std::optional<channel::Greeting> greeting = await_greeting(socket);
  if (!greeting) throw std::runtime_error("gpuprof's spooler ended as it started");
  if (greeting->family_segment < 0) return nullptr;
  if (channel::FamilyBlock* const family = attach_family(*greeting)) return family;
  throw std::system_error(errno, std::generic_category(), "cannot share memory with gpuprof's spooler");
}

}  // namespace gpuprof::runtime
