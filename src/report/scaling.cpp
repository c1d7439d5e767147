#include "report/scaling.hpp"

#include "analysis/totals.hpp"
#include "common/function_names.hpp"
#include "report/formats/text.hpp"
#include "report/tables/efficiencies.hpp"

namespace gpuprof::report {
namespace {

using analysis::ScaledRun;
using analysis::Scaling;
using analysis::ScalingLoss;

constexpr size_t kMaxPaths = 10;
// Of the whole loss: what text shows, and what is worth a place in the verdict.
constexpr double kLeastShown = 0.01;
constexpr double kLeastNamed = 0.1;
constexpr double kScalesWell = 0.9;

std::string size_text(const Scaling& scaling, const ScaledRun& run) {
  return scaling.unit.empty() ? "size " + std::to_string(run.size) : counted(run.size, scaling.unit);
}

// A gain has a minus sign.

// From `index` outwards, which is left at what has not been named.
std::vector<std::string_view> names_from(const Scaling& scaling, std::optional<size_t>& index) {
  std::vector<std::string_view> names;
  for (; index && names.size() < kMaxNamedDepth; index = scaling.paths[*index].parent)
    names.push_back(scaling.paths[*index].name);
  return names;
}

// The columns of one part have headings: "" for the lengths, or a group of efficiencies.
Table runs_table(const Scaling& scaling, const std::string& part) {
  return Table{scaling.runs.size(),
               [&scaling, part](size_t i) {
                 const ScaledRun& run = item_at(scaling.runs, i);
                 const auto in = [&](const std::string& group, const std::string& heading) {
                   return group == part ? heading : "";
                 };
                 Row row;
                 row.name({"run", "Run"}, {.name = run.name, .is_plain = true})
                     .show({"size", scaling.unit.empty()     ? "Size"
                                    : scaling.unit == "GPU"  ? "GPUs"
                                    : scaling.unit == "rank" ? "Ranks"
                                                             : "Threads"},
                           run.size)
                     .add("ranks", run.ranks)
                     .add("gpus", run.gpus)
                     .add("threads", run.threads)
                     .show({"length_s", in("", "Length"), readable_seconds}, run.seconds)
                     .show({"speed_up", in("", "Speed-up"), with_decimals<2>}, run.speed_up)
                     .show({"efficiency", in("", "Efficiency"), percent}, run.efficiency)
                     .show({"ideal_s", in("", "Ideal"), readable_seconds}, run.ideal_seconds)
                     .show({"lost_s", in("", "Lost"), signed_seconds}, run.lost_seconds())
                     .show({"mpi_computation_scalability", in("mpi", "Computation"), percent},
                           cell_of(run.mpi_computation))
                     .show({"gpu_computation_scalability", in("gpu", "Computation"), percent},
                           cell_of(run.gpu_computation));
                 for (const Efficiency& each : named_efficiencies(run.efficiencies))
                   row.show({each.name, in(each.group, each.heading), percent}, cell_of(each.value));
                 return row;
               },
               "runs"};
}

Table paths_table(const Scaling& scaling) {
  return Table{
      scaling.losses.size(),
      [&scaling](size_t i) {
        const ScalingLoss& loss = item_at(scaling.losses, i);
        const analysis::ScaledPath& path = scaling.paths[loss.path];
        const std::optional<uint32_t> rank = loss.time.slowest_rank;
        std::optional<size_t> index = loss.path;
        const std::vector<std::string_view> names = names_from(scaling, index);
        Row row;
        row.add("size", scaling.runs[loss.run].size)
            .add("path", path_text(names, index.has_value()))
            .name({"name", "Region < callers"}, {.name = path.name,
                                                 .before = path.on_gpu ? "[GPU] " : "",
                                                 .context = callers_text(std::span(names).subspan(1))})
            .add("on_gpu", path.on_gpu)
            .show({"lost_s", "Lost", signed_seconds}, loss.lost)
            .show({"share", "Share", percent},
                  cell_of(ratio(loss.lost, scaling.runs[loss.run].lost_seconds())))
            .show({"mean_s", "Mean", readable_seconds}, loss.time.mean)
            .show({"ideal_s", "Ideal", readable_seconds}, loss.ideal_mean)
            .show({"max_s", rank ? "Max" : "", readable_seconds}, loss.time.greatest)
            .show({"max_rank", rank ? "Max at" : ""}, cell_of(rank), fmt::format("rank {}", rank.value_or(0)))
            .show({"max_lost_s", rank ? "Lost there" : "", signed_seconds}, loss.lost_on_slowest)
            .add("smallest_mean_s", loss.smallest.mean)
            .add("smallest_max_s", loss.smallest.greatest);
        return row;
      },
      "paths"};
}

std::span<const ScalingLoss> losses_of_largest(const Scaling& scaling) {
  return {std::ranges::find(scaling.losses, scaling.runs.size() - 1, &ScalingLoss::run),
          scaling.losses.end()};
}

std::string verdict_of(const Scaling& scaling) {
  const ScaledRun& largest = scaling.runs.back();
  std::string text = fmt::format(
      "From {} to {} the program {}, with a speed-up of {:.2f} and an efficiency of {}",
      size_text(scaling, scaling.runs.front()), size_text(scaling, largest),
      largest.efficiency >= kScalesWell ? "scales well" : "loses " + readable_seconds(largest.lost_seconds()),
      largest.speed_up, percent(largest.efficiency));
  const std::span<const ScalingLoss> losses = losses_of_largest(scaling);
  if (largest.efficiency >= kScalesWell || losses.empty()) return text + ".";
  const auto place_of = [&](const ScalingLoss& loss) {
    const std::string& name = scaling.paths[loss.path].name;
    return name == analysis::kOutsideRegions ? "outside every region" : "in " + bare_name(name);
  };
  const double least = kLeastNamed * largest.lost_seconds();
  if (losses.front().lost < least) return text + "; no one call path has much of the loss.";
  text += fmt::format("; the greatest loss is {} ({})", place_of(losses.front()),
                      percent(losses.front().lost / largest.lost_seconds()));
  // A wait in MPI is a symptom, and its cause is most often work that one rank kept.
  const ScalingLoss& kept = *std::ranges::max_element(losses, {}, [&](const ScalingLoss& loss) {
    return scaling.paths[loss.path].is_mpi ? 0 : loss.time.greatest - loss.time.mean;
  });
  const analysis::ScaledPath& worst = scaling.paths[losses.front().path];
  if (worst.is_mpi && !worst.name.starts_with("MPI_Init") && !scaling.paths[kept.path].is_mpi &&
      kept.time.greatest - kept.time.mean >= least)
    text += fmt::format(", while rank {} spends {} more than the mean {}", kept.time.slowest_rank.value_or(0),
                        readable_seconds(kept.time.greatest - kept.time.mean), place_of(kept));
  return text + ".";
}

}  // namespace

void write_scaling(const Scaling& scaling, const Terminal& terminal) {
  terminal.say(verdict_of(scaling));
  for (const ScaledRun& run : scaling.runs) {
    for (const std::string& gap : run.gaps) terminal.say(run.name + " is incomplete: " + gap);
  }
  write_table(runs_table(scaling, "")
                  .titled(scaling.is_weak ? "Weak scaling: ideally the length stays the same"
                                          : "Strong scaling: ideally the length falls as the size grows"),
              terminal);
  const auto any_has = [&](auto group) {
    return std::ranges::any_of(scaling.runs,
                               [&](const ScaledRun& run) { return (run.efficiencies.*group).has_value(); });
  };
  if (any_has(&analysis::Efficiencies::mpi))
    write_table(runs_table(scaling, "mpi").titled("MPI efficiencies, without start-up and shutdown"),
                terminal);
  if (any_has(&analysis::Efficiencies::gpu))
    write_table(runs_table(scaling, "gpu").titled("GPU efficiencies, without start-up and shutdown"),
                terminal);

  const ScaledRun& largest = scaling.runs.back();
  if (largest.lost_seconds() <= 0) return;
  Table paths = paths_table(scaling).named("").titled("Call paths that stop scaling: their own time at " +
                                                      size_text(scaling, largest) + ", against the ideal");
  paths.max_ranked = kMaxPaths;
  paths.ranking.emplace();
  for (const ScalingLoss& loss : losses_of_largest(scaling)) {
    if (std::max(loss.lost, loss.lost_on_slowest) >= kLeastShown * largest.lost_seconds())
      paths.ranking->push_back(&loss - scaling.losses.data());
  }
  if (largest.gpus > 0)
    paths.notes = {"  A GPU line's time runs beside the host's, so the shares may add up to more than 100%."};
  write_table(paths, terminal);
}

std::vector<Table> scaling_tables(const Scaling& scaling) {
  return {runs_table(scaling, ""), paths_table(scaling),
          table_of_rows("scaling",
                        {Row()
                             .add("kind", std::string(scaling.is_weak ? "weak" : "strong"))
                             .add("size_unit", cell_if(!scaling.unit.empty(), lower_case(scaling.unit) + "s"))
                             .add("verdict", verdict_of(scaling))})};
}

}  // namespace gpuprof::report
