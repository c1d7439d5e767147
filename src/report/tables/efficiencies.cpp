#include "report/tables/efficiencies.hpp"

#include "report/tables/declaration.hpp"

namespace gpuprof::report {
namespace {

Table efficiencies(const RunTotals& run) {
  const analysis::Efficiencies found = analysis::efficiencies_of(run.profile);
  std::vector<Efficiency> all = named_efficiencies(found);
  std::erase_if(all, [](const Efficiency& each) { return !each.value; });
  return table_of(std::move(all),
                  [](Row& row, const Efficiency& each) {
                    row.add("name", each.name)
                        .name(
                            {"label", "Efficiency"},
                            {.name = each.label, .context = "(low if " + each.if_low + ")", .is_plain = true})
                        .add("group", each.group)
                        .show({"value", "Value", percent, "100% is ideal, and below 80% is worth a look"},
                              cell_of(each.value));
                  })
      .titled("Efficiencies, over " + readable_seconds(found.seconds) + " without start-up and shutdown");
}

const Declared kEfficiencyTables = {{8, "efficiencies", kInBoth, "Summary", efficiencies}};

}  // namespace

std::vector<Efficiency> named_efficiencies(const analysis::Efficiencies& efficiencies) {
  using Mpi = analysis::MpiEfficiencies;
  using Gpu = analysis::GpuEfficiencies;
  const auto value = [](const auto& group, auto member) {
    return group ? std::optional((*group).*member) : std::nullopt;
  };
  const auto& [seconds, mpi, gpu] = efficiencies;
  return {{"mpi_parallel_efficiency", "mpi", "MPI parallel efficiency", "Parallel",
           "ranks spend much time in MPI", value(mpi, &Mpi::parallel)},
          {"mpi_load_balance", "mpi", "MPI load balance", "Load balance", "some ranks have more work",
           value(mpi, &Mpi::load_balance)},
          {"mpi_communication_efficiency", "mpi", "MPI communication efficiency", "Communication",
           "even the busiest rank waits in MPI", value(mpi, &Mpi::communication)},
          {"gpu_parallel_efficiency", "gpu", "GPU parallel efficiency", "Parallel",
           "the GPUs seldom run kernels", value(gpu, &Gpu::parallel)},
          {"gpu_load_balance", "gpu", "GPU load balance", "Load balance", "some GPUs have more work",
           value(gpu, &Gpu::load_balance)},
          {"gpu_communication_efficiency", "gpu", "GPU communication efficiency", "Communication",
           "copies run with no kernel beside them", value(gpu, &Gpu::communication)},
          {"gpu_orchestration_efficiency", "gpu", "GPU orchestration efficiency", "Orchestration",
           "the GPUs wait for the host", value(gpu, &Gpu::orchestration)},
          {"gpu_offload_efficiency", "gpu", "GPU offload efficiency", "Offload",
           "the host waits in CUDA calls", value(gpu, &Gpu::offload)}};
}

}  // namespace gpuprof::report
