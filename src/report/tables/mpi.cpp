// Ranks, their waits and their messages.

#include <set>

#include "report/tables/declaration.hpp"

namespace gpuprof::report {
namespace {

using analysis::OverRanks;
using analysis::PathTotal;
using analysis::ProcessTotal;
using analysis::RegionTotal;
using profile::Process;
using profile::Traffic;

// More ranks get a list of pairs.
constexpr size_t kMaxMatrixRanks = 16;

std::string rank_text(uint32_t rank) { return "rank " + std::to_string(rank); }

Table table_over_ranks(const RunTotals& run, const std::vector<std::pair<Label, OverRanks>>& all,
                       auto score) {
  return ranking_of(
      all, [&](const auto& each) { return score(each.second); },
      [&](Row& row, const auto& each) {
        const auto& [label, times] = each;
        row.show({"min_s", "Min", readable_seconds}, run.seconds(times.least))
            .show({"mean_s", "Mean", readable_seconds}, run.mean_seconds(times.sum, times.ranks))
            .show({"max_s", "Max", readable_seconds}, run.seconds(times.greatest))
            .show({"max_rank", "Max at"}, uint64_t{times.greatest_rank}, rank_text(times.greatest_rank))
            .show({"imbalance", "Imbalance", percent, "By how much the maximum exceeds the mean"},
                  times.imbalance())
            .name({"name", "Time of"}, label);
      });
}

Table rank_times(const RunTotals& run) {
  constexpr std::pair<const char*, events::Ticks ProcessTotal::*> kMeasures[] = {
      {"work", &ProcessTotal::work},
      {"communication: in MPI calls", &ProcessTotal::in_mpi},
      {"waiting for late senders", &ProcessTotal::late_sender},
      {"waiting for late receivers", &ProcessTotal::late_receiver},
      {"waiting in collectives", &ProcessTotal::collective_wait},
      {"communication: NCCL's kernels", &ProcessTotal::in_nccl},
      {"computing kernels", &ProcessTotal::in_kernels},
      {"GPU idle", &ProcessTotal::gpu_idle},
      {"GPU idle, blamed on MPI", &ProcessTotal::gpu_idle_in_mpi}};
  std::vector<std::pair<Label, OverRanks>> all;
  for (const auto& [name, measure] : kMeasures)
    all.emplace_back(Label{name}, analysis::over_ranks(run.profile, run.processes, measure));
  const OverRanks& work = all.front().second;
  Table table = table_over_ranks(run, all, [](const OverRanks& times) { return times.greatest > 0 ? 1 : 0; })
                    .titled("Time over " + counted(work.ranks, "MPI rank") +
                            ". Work is all but MPI calls and waits for NCCL.");
  if (work.greatest > work.least)
    table.notes = {
        fmt::format("Load imbalance: the slowest is MPI Rank {}.", work.greatest_rank),
        fmt::format("  The work of {} takes {}, which is {} above the mean.", rank_text(work.greatest_rank),
                    readable_seconds(run.seconds(work.greatest)), percent(work.imbalance()))};
  return table;
}

Table region_ranks(const RunTotals& run) {
  const auto times = analysis::regions_over_ranks(run.profile, run.processes, run.flattener);
  std::vector<std::pair<Label, OverRanks>> all;
  for (const RegionTotal& total : run.regions)
    all.emplace_back(run.label(total.region, total.on_gpu),
                     times[analysis::Flattener::key_of(total.region, total.on_gpu)].exclusive);
  return table_over_ranks(run, all, [](const OverRanks& each) { return each.greatest; })
      .titled("Each region's own time over ranks");
}

Table mpi_waits(const RunTotals& run) {
  const auto waited = [](const PathTotal& total) { return total.measures.waited_for_ranks(); };
  return ranking_of(
             run.paths, waited,
             [&run, waited](Row& row, const PathTotal& total) {
               row.show({"late_sender_s", "Late sender", readable_seconds, "Until the matching send began"},
                        run.seconds(total.measures.late_sender))
                   .show({"late_receiver_s", "Late receiver", readable_seconds,
                          "Until the matching receive was posted"},
                         run.seconds(total.measures.late_receiver))
                   .show({"collective_wait_s", "Collective", readable_seconds, "Until the last rank came"},
                         run.seconds(total.measures.collective_wait))
                   .show({"share", "Of its time", percent},
                         cell_of(ratio(waited(total), total.measures.inclusive)));
               run.name_path(row, "Call < callers", total.path);
             })
      .titled("MPI waits, summed over ranks");
}

Table caused_waits(const RunTotals& run) {
  double all = 0;
  for (const Process& process : run.profile.processes) all += process.caused_wait;
  return ranking_of(run.profile.processes, std::mem_fn(&Process::caused_wait),
                    [&run, all](Row& row, const Process& process) {
                      row.show({"caused_wait_s", "Waited", readable_seconds},
                               run.seconds(process.caused_wait))
                          .show({"share", "Share", percent}, cell_of(ratio(process.caused_wait, all)))
                          .name({"name", "For"},
                                {.name = rank_text(process.rank.value_or(0)), .detail = process.host});
                    })
      .titled("Who was waited for, directly or through other ranks");
}

// None if there are too many ranks.
std::vector<Table> matrices(const profile::Profile& profile) {
  std::map<std::pair<uint32_t, uint32_t>, Traffic> matrix;
  std::set<uint32_t> ranks;
  for (const Process& process : profile.processes) {
    for (const Traffic& traffic : process.sent) {
      matrix[{process.rank.value_or(0), traffic.receiver}] = traffic;
      ranks.insert({process.rank.value_or(0), traffic.receiver});
      if (ranks.size() > kMaxMatrixRanks) return {};
    }
  }
  const auto make = [&](const std::string& what, uint64_t Traffic::*amount, Unit unit) {
    return table_of(std::vector(ranks.begin(), ranks.end()),
                    [=](Row& row, uint32_t sender) {
                      for (const uint32_t receiver : ranks)
                        row.show({"", "to " + std::to_string(receiver), unit},
                                 matrix.contains({sender, receiver})
                                     ? Cell(matrix.at({sender, receiver}).*amount)
                                     : Cell());
                      row.name({"", "From"}, {rank_text(sender)});
                    })
        .titled("Communication matrix: point-to-point " + what);
  };
  return {make("bytes", &Traffic::bytes, readable_size),
          make("messages", &Traffic::messages, readable_number)};
}

// Only each rank's heaviest, as every rank may send to every other.
Table partners(const RunTotals& run) {
  std::vector<std::pair<uint32_t, Traffic>> pairs;
  for (const Process& process : run.profile.processes) {
    if (!process.sent.empty())
      pairs.emplace_back(process.rank.value_or(0),
                         *std::ranges::max_element(process.sent, {}, &Traffic::bytes));
  }
  Table table =
      ranking_of(
          pairs, [](const auto& pair) { return pair.second.bytes + 1; },
          [](Row& row, const auto& pair) {
            row.show({"bytes", "Bytes", readable_size}, pair.second.bytes)
                .show({"messages", "Messages"}, pair.second.messages)
                .name({"name", "Ranks"}, {rank_text(pair.first) + " to " + rank_text(pair.second.receiver)});
          })
          .titled("Communication matrix: where each rank sends the most point-to-point bytes");
  table.if_room = matrices(run.profile);
  return table;
}

const Declared kMpiTables = {{60, "rank_times", kInText, "Ranks", rank_times},
                             {61, "region_ranks", kInText, "Ranks", region_ranks},
                             {62, "mpi_waits", kInText, "Ranks", mpi_waits},
                             {63, "caused_waits", kInText, nullptr, caused_waits},
                             {64, "partners", kInText, nullptr, partners}};

}  // namespace
}  // namespace gpuprof::report
