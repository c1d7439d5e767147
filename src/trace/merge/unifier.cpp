#include "trace/merge/unifier.hpp"

#include <fmt/core.h>

#include "spool/job_folder.hpp"
#include "spool/run_folder.hpp"
#include "trace/conventions.hpp"
#include "trace/merge/rank_part.hpp"
#include "trace/write/global_definitions.hpp"

namespace gpuprof::trace {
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
      archive_(folder_, Archive::Role::whole) {}

ConvertedProcess Unifier::convert_or_stand_in(const Task& task) {
  if (task.spool.empty())
    return absent_process(
        task.process, "unknown",
        {plan_.is_mixed ? "not recorded: it ran without gpuprof" : "cut short: it left no spool"}, archive_);
  const std::optional<spool::RankSpool> named = spool::rank_of_spool(task.spool);
  if (named && fs::is_symlink(task.spool) && !fs::exists(task.spool)) {
    throw std::runtime_error(fmt::format(
        "the spool of rank {} is {} on {}, which {} does not have. Start gpuprof merge with the launcher "
        "on the job's hosts; if the spool is lost, remove the link {}",
        named->rank, fs::read_symlink(task.spool).string(), named->host, spool::host_name(), task.spool));
  }
  if (named && fs::file_size(task.spool) < sizeof(spool::FileHeader))
    return absent_process(task.process, named->host, {"cut short: its spool is empty"}, archive_);
  if (std::optional<ConvertedProcess> part =
          named ? read_part(parts_, task.spool, named->rank) : std::nullopt) {
    for (const LocationLayout& location : part->layout.locations)
      fs::rename(file_of_events(parts_, location), file_of_events(folder_, location));
    return std::move(*part);
  }
  spool::Reader reader(task.spool);
  return convert_process(reader, task.process, archive_, folder_);
}

void Unifier::add(const Task& task) {
  ConvertedProcess process = convert_or_stand_in(task);
  process.layout.name = task.name;
  const std::optional<uint32_t> rank =
      task.process < plan_.mpi_ranks ? std::optional(task.process) : std::nullopt;
  if (rank || task.name == "Process") {
    for (const Remark& gap : process.gaps) gaps_.add(gap, rank);
    for (const Remark& note : process.notes) notes_.add(note, rank);
  } else {
    for (const Remark& gap : process.gaps) gaps_of_others_.add(gap, task.name);
    for (const Remark& note : process.notes) notes_of_others_.add(note, task.name);
  }

  const Mappings mappings = tables_.absorb(process.tables);
  for (const LocationLayout& location : process.layout.locations)
    archive_.write_local_definitions(location.id, mappings, process.corrections);
  processes_.push_back(std::move(process.layout));
}

void Unifier::finish(const JobRemarks& other_gaps, MergeResult& result) {
  archive_.close_locations();
  gaps_of_others_.add_to(gaps_);
  // A pool's parent seldom uses the GPU itself.
  if (std::ranges::any_of(processes_, [](const ProcessLayout& process) { return !process.gpus.empty(); }))
    notes_of_others_.drop("no GPU in this trace");
  notes_of_others_.add_to(notes_);
  gaps_.add(other_gaps);
  result.gaps = gaps_.remarks();
  result.notes = notes_.remarks();
  write_global_definitions(archive_.global_definition_writer(), tables_, processes_, plan_.mpi_ranks);
  archive_.set_properties(texts_of(result.gaps), texts_of(result.notes));
  archive_.close();
}

}  // namespace gpuprof::trace
