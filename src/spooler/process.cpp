#include "spooler/process.hpp"

#include <sys/wait.h>

#include <cstring>
#include <ctime>
#include <utility>

#include "channel/clock.hpp"
#include "common/message.hpp"
#include "spool/packet_codec.hpp"
#include "spool/varint.hpp"
#include "spooler/bystanders.hpp"

namespace gpuprof::spooler {
namespace {

using channel::Ending;
using channel::MessageKind;

template <class Head>
Head take_head(std::span<const std::byte>& payload) {
  Head head{};
  if (payload.size() < sizeof head) throw spool::Damaged("a message is cut short");
  std::memcpy(&head, payload.data(), sizeof head);
  payload = payload.subspan(sizeof head);
  return head;
}

// 0 once it is gone.
uint64_t cpu_nanoseconds_of(pid_t process) {
  clockid_t clock = 0;
  timespec used{};
  if (clock_getcpuclockid(process, &clock) != 0 || clock_gettime(clock, &used) != 0) return 0;
  return uint64_t{1'000'000'000} * used.tv_sec + used.tv_nsec;
}

template <class... Types>
bool is_one_of(const spool::Packet& packet) {
  return (std::holds_alternative<Types>(packet) || ...);
}

}  // namespace

void Heritage::for_each_definition(uint64_t position,
                                   const std::function<void(const spool::Packet&)>& visit) const {
  std::vector<std::pair<const Heritage*, uint64_t>> line = {{this, position}};
  for (const Heritage* each = this; each->parent != nullptr; each = each->parent.get())
    line.emplace_back(each->parent.get(), each->inherited_bytes);
  for (auto each = line.rbegin(); each != line.rend(); ++each) {
    for (const auto& [end, packet] : each->first->definitions) {
      if (end <= each->second) visit(packet);
    }
  }
}

Process::Process(channel::Segment segment, Family& family, std::shared_ptr<Heritage> heritage)
    : receiver_(segment),
      family_(family),
      status_(ProcessStatus::of(segment.creator).value_or(ProcessStatus{segment.creator})),
      heritage_(std::move(heritage)),
      first_sample_(channel::sample_clock()),
      first_cpu_nanoseconds_(cpu_nanoseconds_of(status_.pid)) {
  block().first_ticks = first_sample_.ticks;
  heritage_->process.pid = status_.pid;
  heritage_->process.realtime_ns = channel::realtime_nanoseconds();
}

Run& Process::run() const {
  while (heritage_->run->successor != nullptr) heritage_->run = heritage_->run->successor;
  return *heritage_->run;
}

void Process::begin_recording() {
  if (recording_ != nullptr || has_failed_ || run().is_discarded()) return;
  // It stays so if the next line throws.
  has_failed_ = true;
  run().prepare_folder();
  recording_ = &run().add_recording(status_.pid);
  has_failed_ = false;
  heritage_->is_recorded = true;
  spool::Writer& spool = *recording_->spool();
  spool.add(heritage_->process);
  spool.add(first_sample_);
  heritage_->for_each_definition(0, [&](const spool::Packet& packet) { spool.add(packet); });
  for (spool::Packet& packet : std::exchange(early_packets_, {})) spool.add(std::move(packet));
  // Even a program that is killed early with its spooler leaves a spool that can be read.
  recording_->flush();
}

std::shared_ptr<spool::Writer> Process::spool() const {
  return recording_ != nullptr ? recording_->spool() : nullptr;
}

void Process::serve() {
  receiver_.take_new_rings();
  if (recording_ == nullptr && !last_sample_) {
    const uint64_t used = std::max<uint64_t>(cpu_nanoseconds_of(status_.pid), block().ending_cpu_nanoseconds);
    cpu_nanoseconds_ = std::max(cpu_nanoseconds_, events::elapsed(first_cpu_nanoseconds_, used));
  }
  if (recording_ == nullptr && !block().is_stopped &&
      (has_computed() || (block().is_bystander ? receiver_.is_crowded() : receiver_.ring_count() > 0)))
    begin_recording();
  receiver_.take_messages([this](MessageKind kind, std::span<const std::byte> payload, uint64_t end) {
    try {
      serve(kind, payload, end);
    } catch (const std::runtime_error& error) {
      tell_user(std::string("warning: ") + error.what());
      if (const auto open = spool()) open->add(spool::Loss{error.what(), 0, true});
    }
  });
  const std::shared_ptr<spool::Writer> open = spool();
  if (open != nullptr && sampler_) sampler_->write(*open, false);
  if (has_failed_ || run().is_discarded() || (open != nullptr && !open->takes_events()))
    block().is_stopped = true;
}

bool Process::has_computed() const {
  return (block().is_bystander ? !block().is_left_behind : sampler_.has_value()) &&
         cpu_nanoseconds_ >= kCpuNanosecondsOfWork && importance().first;
}

// A program may share its work among many forks, of which each does little.
bool Process::has_worked_for_parent() const {
  const Heritage* parent = heritage_->parent.get();
  while (parent != nullptr && !parent->is_recorded) parent = parent->parent.get();
  return parent != nullptr && !block().is_left_behind && block().ending != Ending::exec &&
         importance().first && (receiver_.ring_count() > 0 || cpu_nanoseconds_ >= kCpuNanosecondsOfWork / 10);
}

std::pair<bool, uint64_t> Process::importance() const {
  return {!only_starts_programs(heritage_->process.executable), cpu_nanoseconds_};
}

void Process::start_sampling(channel::Address address) {
  receiver_.take_new_rings();
  auto* const block = receiver_.translate<channel::StackBlock>(address);
  if (block == nullptr || sampler_) return;
  std::vector<Sampler::Module> modules;
  heritage_->for_each_definition(UINT64_MAX, [&](const spool::Packet& packet) {
    if (const auto* module = std::get_if<spool::Module>(&packet))
      modules.push_back({*module, family_.modules.file_of(*module)});
  });
  sampler_.emplace(receiver_, *block, modules, family_.root, is_go());
}

void Process::serve(MessageKind kind, std::span<const std::byte> payload, uint64_t end) {
  switch (kind) {
    case MessageKind::packet:
      return spool::decode_packets(payload,
                                   [this, end](spool::Packet&& packet) { add(std::move(packet), end); });
    case MessageKind::closing_remark: {
      const auto remark = take_head<channel::ClosingRemark>(payload);
      closing_remarks_.erase(remark);
      return spool::decode_packets(
          payload, [&](spool::Packet&& packet) { closing_remarks_[remark] = std::move(packet); });
    }
    case MessageKind::module: {
      const auto loaded = take_head<channel::LoadedModule>(payload);
      const std::string_view name(reinterpret_cast<const char*>(payload.data()), payload.size());
      const spool::Module module = family_.modules.hold(status_.pid, loaded, name);
      if (sampler_) sampler_->add_module({module, family_.modules.file_of(module)});
      return add(module, end);
    }
    case MessageKind::text: {
      const auto id = take_head<uint32_t>(payload);
      return add(spool::Label{id,
                              spool::LabelKind::text,
                              "",
                              {reinterpret_cast<const char*>(payload.data()), payload.size()}},
                 end);
    }
    case MessageKind::save:
      receiver_.take_new_rings();
      write(receiver_.marks(Receiver::Drain::everything));
      if (const auto open = spool()) open->have_profile_saved();
      return;
    case MessageKind::start_sampling:
      return start_sampling(take_head<channel::Address>(payload));
    case MessageKind::take_notices:
      return void(signal_notices_.emplace(status_, block().gpu_flushes));
    case MessageKind::expect_job:
      return expect_job();
    case MessageKind::join_job:
      return join_job(take_head<channel::JobRank>(payload));
  }
}

void Process::add(spool::Packet packet, uint64_t end) {
  if (is_one_of<spool::Module, spool::CallName, spool::CallStack, spool::KernelStub, spool::Label,
                spool::CpuEvent, spool::AttributeName>(packet))
    heritage_->definitions.emplace_back(end, packet);
  if (auto* const process = std::get_if<spool::Process>(&packet)) {
    heritage_->process.executable = process->executable;
    heritage_->process.arguments = process->arguments;
    *process = heritage_->process;
  }
  if (is_one_of<spool::ClockOffset, spool::RankProgress>(packet)) run().hear(packet);
  if (is_one_of<spool::Loss>(packet)) begin_recording();
  if (recording_ == nullptr) {
    if (!block().is_stopped) early_packets_.push_back(std::move(packet));
  } else if (recording_->is_open()) {
    recording_->spool()->add(std::move(packet));
  }
}

void Process::save() {
  receiver_.take_new_rings();
  const std::vector<Receiver::Mark> marks = receiver_.marks(Receiver::Drain::everything);
  serve();
  write(marks);
}

void Process::write(const std::vector<Receiver::Mark>& marks) {
  if (is_bystander()) return;
  const std::shared_ptr<spool::Writer> open = spool();
  for (const Receiver::Mark& mark : marks) receiver_.drain(mark, open.get(), true);
  if (open == nullptr) return;
  if (sampler_) sampler_->write(*open, true);
  report_counters(*open);
  open->add(last_sample_.value_or(channel::sample_clock()));
  recording_->flush();
}

void Process::report_counters(spool::Writer& spool) {
  for (channel::CountedLoss& loss : block().losses) {
    if (const uint64_t count = loss.count.exchange(0))
      spool.add(spool::Loss{
          {loss.description.data(), strnlen(loss.description.data(), loss.description.size())}, count});
  }
  const auto& throttled = block().throttled;
  for (; throttled_reported_ < throttled.size() && throttled[throttled_reported_].site != 0;
       ++throttled_reported_)
    spool.add(spool::Throttled{throttled[throttled_reported_].site, throttled[throttled_reported_].ticks});
}

void Process::end() {
  // First, as its parent is about to take that away.
  const std::optional<ProcessStatus> last = ProcessStatus::of(status_.pid);
  was_signalled_ = last && last->start == status_.start && WIFSIGNALED(last->wait_status);
  serve();
  signal_notices_.reset();
  if (is_bystander() && has_worked_for_parent()) begin_recording();
  if (sampler_) sampler_->stop();
  save();
  last_sample_ = channel::sample_clock();
  rendezvous_.reset();
  write_ending();
}

void Process::record_after_all() {
  begin_recording();
  save();
  write_ending();
}

// The program is its first module.
bool Process::program_has_section(std::string_view name) const {
  std::optional<std::string> file;
  heritage_->for_each_definition(UINT64_MAX, [&](const spool::Packet& packet) {
    const auto* const module = std::get_if<spool::Module>(&packet);
    if (module != nullptr && !file) file = family_.modules.file_of(*module);
  });
  return file && symbols::has_section(*file, name);
}

void Process::write_ending() {
  const std::shared_ptr<spool::Writer> open = spool();
  if (open == nullptr) return;
  receiver_.drain_held_back(*open);
  for (const auto& [kind, remark] : closing_remarks_) open->add(remark);
  // The exit says that all is told, so it comes after the news of a full disk.
  recording_->flush();
  if (const Ending ending = block().ending; ending != Ending::none) {
    // An exit handler that calls exit() again goes without finishing, and may have recorded since.
    const bool has_time = ending == Ending::exec || block().is_finished;
    open->add(spool::Exit{has_time ? block().ending_ticks.load() : last_sample_.value().ticks,
                          static_cast<uint32_t>(block().exit_status) & 0xffU, ending == Ending::exec,
                          ending == Ending::exec});
  } else if (was_killed()) {
    open->add(spool::Death{});
  } else {
    open->add(spool::Note{"a Go program ends without the C library, so its status is not known", 0, true});
    open->add(spool::Exit{last_sample_.value().ticks, 0, true, false});
  }
  run().end_recording(*recording_);
}

// The folder is given up before the mark is left, so the leader finds its name free.
void Process::expect_job() {
  begin_recording();
  if (recording_ == nullptr || rendezvous_) return;
  Run& earlier = run();
  Run& own = family_.runs.emplace_back(family_.settings, family_.modules);
  own.take_from(earlier, *recording_);
  heritage_->run = &own;
  if (!earlier.is_job()) earlier.successor = &own;
  const Settings& settings = family_.settings;
  rendezvous_.emplace(find_launch(status_.pid),
                      settings.run_folder.empty() ? settings.output : settings.run_folder, block().job_marks);
}

void Process::join_job(const channel::JobRank& rank) {
  if (!rendezvous_) return;
  block().membership = run().join_job(*rendezvous_, rank, *recording_);
  block().has_membership = true;
  rendezvous_.reset();
}

}  // namespace gpuprof::spooler
