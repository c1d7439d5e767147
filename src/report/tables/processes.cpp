// The run, its processes, their GPUs and their messages.

#include "report/tables/declaration.hpp"

namespace gpuprof::report {
namespace {

using profile::Process;

Table processes(const RunTotals& run) {
  const bool is_job = std::ranges::count_if(run.profile.processes,
                                            [](const Process& each) { return each.rank.has_value(); }) > 1;
  return Table{run.processes.size(),
               [&run, is_job](size_t i) {
                 const Process& process = item_at(run.profile.processes, i);
                 const analysis::ProcessTotal& total = item_at(run.processes, i);
                 const auto wait = [&](auto ticks) {
                   return cell_if(run.profile.causality && process.rank, run.seconds(ticks));
                 };
                 const bool is_sampled = process.sampling.period_ns > 0;
                 Row row;
                 run.add_process(row, i)
                     .add("name", process.name)
                     .name({"host", is_job ? "Host" : ""}, {process.host})
                     .add("pid", cell_of(process.pid))
                     .add("is_cut_short", process.is_cut_short)
                     .add("length_s", run.seconds(process.length))
                     .show({"work_s", "Work", readable_seconds, "All but MPI calls and waits for NCCL"},
                           run.seconds(total.work))
                     .show({"mpi_s", "In MPI", readable_seconds}, run.seconds(total.in_mpi))
                     .show({"late_sender_s", "Late sender", readable_seconds}, wait(total.late_sender))
                     .show({"collective_wait_s", "Collective wait", readable_seconds},
                           wait(total.collective_wait))
                     .show({"caused_wait_s", "Caused wait", readable_seconds,
                            "How long ranks waited because of its work"},
                           wait(process.caused_wait))
                     .show({"kernels_s", "Kernels", readable_seconds}, run.seconds(total.in_kernels))
                     .add("nccl_s", run.seconds(total.in_nccl))
                     .add("gpu_idle_s", run.seconds(total.gpu_idle))
                     .add("gpu_idle_in_mpi_s", run.seconds(total.gpu_idle_in_mpi))
                     .show({"late_receiver_s", "Late receiver", readable_seconds}, wait(total.late_receiver))
                     .show({"critical_s", "Critical", readable_seconds, "Its part of the critical path"},
                           run.profile.causality
                               ? Cell(run.seconds(item_at(run.profile.causality->critical.in_process, i)))
                               : Cell())
                     .add("sampling_clock", cell_if(is_sampled, process.sampling.clock))
                     .add("sampling_period_s",
                          cell_if(is_sampled, 1e-9 * static_cast<double>(process.sampling.period_ns)))
                     .add("samples", cell_if(is_sampled, process.sampling.samples))
                     .add("incomplete_samples", cell_if(is_sampled, process.sampling.incomplete));
                 return row;
               }}
      .titled("Time of each process");
}

Table gpus(const RunTotals& run) {
  return table_of_lists(run.profile.processes, &Process::gpus,
                        [&](Row& row, size_t process, const profile::GpuUse& gpu) {
                          run.add_process(row, process)
                              .add("name", gpu.name)
                              .add("busy_s", run.seconds(gpu.busy))
                              .add("idle_s", run.seconds(gpu.idle));
                        });
}

Table messages(const RunTotals& run) {
  return table_of_lists(run.profile.processes, &Process::sent,
                        [&](Row& row, size_t sender, const profile::Traffic& traffic) {
                          row.add("sender", cell_of(item_at(run.profile.processes, sender).rank))
                              .add("receiver", uint64_t{traffic.receiver})
                              .add("messages", traffic.messages)
                              .add("bytes", traffic.bytes);
                        });
}

Table whole_run(const RunTotals& run) {
  const analysis::OverRanks work =
      analysis::over_ranks(run.profile, run.processes, &analysis::ProcessTotal::work);
  return table_of_rows(
      "", {Row()
               .add("creator", run.profile.creator)
               .add("length_s", run.seconds(run.profile.length))
               .add("ranks", uint64_t{work.ranks})
               .add("slowest_rank", cell_if(work.greatest > work.least, uint64_t{work.greatest_rank}))
               .add("imbalance", cell_if(work.ranks > 0, work.imbalance()))
               .add("outside_regions_s", run.seconds(run.outside.exclusive))});
}

Table remarks(const RunTotals& run) {
  struct Remark {
    std::string kind;
    std::string text;
    Cell process{};
    Cell name{};
  };
  std::vector<Remark> all;
  for (const std::string& gap : analysis::gaps_of(run.profile)) all.push_back({"gap", gap});
  for (const std::string& note : run.profile.notes) all.push_back({"note", note});
  for (uint64_t process = 0; process < run.profile.processes.size(); ++process) {
    for (const auto& [name, value] : run.profile.processes[process].metadata)
      all.push_back({"metadata", value, process, name});
  }
  return table_of(std::move(all), [](Row& row, const Remark& each) {
    row.add("kind", each.kind).add("process", each.process).add("name", each.name).add("text", each.text);
  });
}

const Declared kProcessTables = {{3, "processes", kInJson, "Ranks", processes},
                                 {4, "gpus", kInJson, nullptr, gpus},
                                 {5, "messages", kInJson, nullptr, messages},
                                 {6, "run", kInJson, nullptr, whole_run},
                                 {7, "remarks", kInJson, nullptr, remarks}};

}  // namespace
}  // namespace gpuprof::report
