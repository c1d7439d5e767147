#include "run/unifier.hpp"

#include <fmt/format.h>

#include "decode/whole_spool.hpp"
#include "run/rank_part.hpp"
#include "spool/job_folder.hpp"
#include "spool/run_folder.hpp"

namespace gpuprof::run {
namespace {

namespace fs = std::filesystem;

std::vector<std::string> texts_of(const std::vector<Remark>& remarks) {
  std::vector<std::string> texts(remarks.size());
  std::ranges::transform(remarks, texts.begin(), &Remark::text);
  return texts;
}

}  // namespace

Unifier::Unifier(fs::path folder, fs::path parts, const Plan& plan)
    : folder_(std::move(folder)),
      parts_(std::move(parts)),
      plan_(plan),
      archive_(folder_, otf2::Archive::Role::whole) {}

decode::Remarks Unifier::decode_or_stand_in(const Task& task, events::ProcessSink& process) {
  if (task.spool.empty())
    return decode::describe_absent_process(
        process, "unknown",
        {plan_.is_mixed ? "not recorded: it ran without gpuprof" : "cut short: it left no spool"});
  const std::optional<spool::RankSpool> named = spool::rank_of_spool(task.spool);
  if (named && fs::is_symlink(task.spool) && !fs::exists(task.spool)) {
    throw std::runtime_error(fmt::format(
        "the spool of rank {} is {} on {}, which {} does not have. Start gpuprof merge with the launcher "
        "on the job's hosts; if the spool is lost, remove the link {}",
        named->rank, fs::read_symlink(task.spool).string(), named->host, spool::host_name(), task.spool));
  }
  if (named && fs::file_size(task.spool) < sizeof(spool::FileHeader))
    return decode::describe_absent_process(process, named->host, {"cut short: its spool is empty"});
  if (std::optional<decode::Remarks> remarks =
          named ? read_part(parts_, task.spool, named->rank, process) : std::nullopt) {
    for (const events::LocationLayout& location : process.layout.locations)
      fs::rename(file_of_events(parts_, location), file_of_events(folder_, location));
    return std::move(*remarks);
  }
  spool::Reader reader(task.spool);
  return decode::decode_whole_spool(reader, process, folder_);
}

void Unifier::add(const Task& task) {
  otf2::Archive::Process process(archive_, task.process);
  const auto [gaps, notes] = decode_or_stand_in(task, process);
  process.layout.name = task.name;
  const std::optional<uint32_t> rank =
      task.process < plan_.mpi_ranks ? std::optional(task.process) : std::nullopt;
  if (rank || task.name == "Process") {
    for (const Remark& gap : gaps) gaps_.add(gap, rank);
    for (const Remark& note : notes) notes_.add(note, rank);
  } else {
    for (const Remark& gap : gaps) gaps_of_others_.add(gap, task.name);
    for (const Remark& note : notes) notes_of_others_.add(note, task.name);
  }
  archive_.add(std::move(process));
}

void Unifier::finish(const JobRemarks& other_gaps, MergeResult& result) {
  gaps_of_others_.add_to(gaps_);
  // A pool's parent seldom uses the GPU itself.
  if (std::ranges::any_of(archive_.processes(),
                          [](const events::ProcessLayout& process) { return !process.gpus.empty(); }))
    notes_of_others_.drop("no GPU in this trace");
  notes_of_others_.add_to(notes_);
  gaps_.add(other_gaps);
  result.gaps = gaps_.remarks();
  result.notes = notes_.remarks();
  archive_.write_definitions(plan_.mpi_ranks, texts_of(result.gaps), texts_of(result.notes));
  archive_.close();
}

}  // namespace gpuprof::run
