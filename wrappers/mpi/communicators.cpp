#include "mpi/communicators.hpp"

#include <array>
#include <numeric>
#include <span>
#include <unordered_map>

#include "common/hash.hpp"

namespace gpuprof::mpi {
namespace {

// How many communicators have been made so far, by a hash of their groups.
using Births = std::unordered_map<uint64_t, uint64_t>;

struct Known {
  Shape shape{};
  spool::Communicator fact{};
  Births children{};
  uint64_t windows = 0;
};

struct Registry {
  std::mutex mutex;
  std::unordered_map<MPI_Comm, Known> by_handle;
  Births orphans;
  uint32_t next_index = 0;

  Known* find(MPI_Comm comm) {
    const auto found = by_handle.find(comm);
    return found != by_handle.end() ? &found->second : nullptr;
  }
};

// Never destroyed, as exit handlers may call MPI.
Registry& registry = *new Registry;
Shape world;

class Group {
 public:
  Group(int (*get)(MPI_Comm, MPI_Group*), MPI_Comm comm) { check(get(comm, &handle), "MPI_Comm_group"); }
  Group(const Group&) = delete;
  Group& operator=(const Group&) = delete;
  ~Group() {
    if (const int error = PMPI_Group_free(&handle)) note_failure(error);
  }

  MPI_Group handle = MPI_GROUP_NULL;
};

events::RankRuns world_ranks(MPI_Group group, int size) {
  if (size == 0) return {};
  std::vector<int> own(size);
  std::iota(own.begin(), own.end(), 0);
  std::vector<int> translated(size);
  GPUPROF_MPI(Group_translate_ranks, group, size, own.data(), Group(PMPI_Comm_group, MPI_COMM_WORLD).handle,
              translated.data());
  events::RankRuns runs;
  for (const int rank : translated) {
    if (rank == MPI_UNDEFINED) return {};
    events::append_rank(runs, rank);
  }
  return runs;
}

std::optional<Known> examine(MPI_Comm comm) {
  Known known;
  Shape& shape = known.shape;
  int joins_groups = 0;
  GPUPROF_MPI(Comm_rank, comm, &shape.rank);
  GPUPROF_MPI(Comm_size, comm, &shape.size);
  GPUPROF_MPI(Comm_test_inter, comm, &joins_groups);
  shape.peers = shape.size;
  shape.joins_groups = joins_groups != 0;
  known.fact.group = world_ranks(Group(PMPI_Comm_group, comm).handle, shape.size);
  if (shape.joins_groups) {
    GPUPROF_MPI(Comm_remote_size, comm, &shape.peers);
    known.fact.other_group = world_ranks(Group(PMPI_Comm_remote_group, comm).handle, shape.peers);
    if (known.fact.other_group < known.fact.group) std::swap(known.fact.group, known.fact.other_group);
  }
  return known.fact.group.empty() ? std::nullopt : std::optional(std::move(known));
}

uint64_t hash_of_numbers(const auto& numbers, uint64_t seed) {
  return hash_of(std::as_bytes(std::span(numbers)), seed);
}

void keep(MPI_Comm comm, Known known) {
  if (registry.next_index > spool::Communicator::kMaxIndex) return;
  known.shape.index = known.fact.index = registry.next_index++;
  rank::describe(known.fact);
  registry.by_handle[comm] = std::move(known);
}

// MPI has all members make the communicators of one parent, group and tag in the same order.
void keep_child(Known* parent, MPI_Comm comm, Known child, int tag) {
  spool::Communicator& fact = child.fact;
  fact.parent_key = parent != nullptr ? parent->fact.key : spool::Communicator::kNoKey;
  const uint64_t groups = hash_of_numbers(fact.other_group, hash_of_numbers(fact.group, tag));
  const uint64_t elders = (parent != nullptr ? parent->children : registry.orphans)[groups]++;
  fact.key = hash_of_numbers(std::array{fact.parent_key, groups, elders}, 0);
  keep(comm, std::move(child));
}

}  // namespace

void note_first_communicators() {
  int rank = 0;
  int size = 0;
  GPUPROF_MPI(Comm_rank, MPI_COMM_WORLD, &rank);
  GPUPROF_MPI(Comm_size, MPI_COMM_WORLD, &size);
  keep(MPI_COMM_WORLD, {{.rank = rank, .size = size, .peers = size},
                        {.key = spool::Communicator::kWorldKey,
                         .name = "MPI_COMM_WORLD",
                         .group = {0, size > 1 ? 1U : 0U, static_cast<uint32_t>(size)}}});
  keep(MPI_COMM_SELF, {{.size = 1, .peers = 1},
                       {.key = spool::Communicator::kSelfKey,
                        .name = "MPI_COMM_SELF",
                        .group = {static_cast<uint32_t>(rank), 0, 1}}});
  world = registry.by_handle.at(MPI_COMM_WORLD).shape;
}

std::optional<Shape> shape_of(MPI_Comm comm) noexcept {
  if (comm == MPI_COMM_WORLD) return world;
  const auto lock = lock_if_needed(registry.mutex);
  if (const Known* known = registry.find(comm)) return known->shape;
  rank::count_loss("MPI calls that are only timed, as their communicator does not stem from MPI_COMM_WORLD");
  return {};
}

bool is_known(MPI_Comm comm) noexcept {
  if (comm == MPI_COMM_WORLD) return true;
  const auto lock = lock_if_needed(registry.mutex);
  return registry.find(comm) != nullptr;
}

void note_communicator(MPI_Comm parent, MPI_Comm made, int tag) noexcept {
  if (made == MPI_COMM_NULL) return;
  guarded([&] {
    std::optional<Known> child = examine(made);
    const auto lock = lock_if_needed(registry.mutex);
    if (child) keep_child(registry.find(parent), made, std::move(*child), tag);
  });
}

void note_duplicate(MPI_Comm parent, MPI_Comm made) noexcept {
  guarded([&] {
    const auto lock = lock_if_needed(registry.mutex);
    if (Known* known = registry.find(parent)) {
      keep_child(known, made,
                 {known->shape, {.group = known->fact.group, .other_group = known->fact.other_group}}, 0);
    }
  });
}

void rename_communicator(MPI_Comm comm, const char* name) noexcept {
  guarded([&] {
    const auto lock = lock_if_needed(registry.mutex);
    if (Known* known = registry.find(comm)) {
      known->fact.name = name;
      rank::describe(known->fact);
    }
  });
}

std::optional<spool::Window> next_window_of(MPI_Comm comm) {
  if (!shape_of(comm)) return {};
  const auto lock = lock_if_needed(registry.mutex);
  Known& known = registry.by_handle.at(comm);
  const uint64_t number = ++known.windows;
  const std::string owner =
      known.fact.name.empty() ? "a communicator of " + std::to_string(known.shape.size) : known.fact.name;
  return spool::Window{0, hash_of_numbers(std::array{known.fact.key, number}, 1), known.fact.key,
                       "window " + std::to_string(number) + " of " + owner};
}

events::RankRuns world_ranks_of(MPI_Group group) {
  int size = 0;
  GPUPROF_MPI(Group_size, group, &size);
  return world_ranks(group, size);
}

int free_communicator(Function& function, int (*real)(MPI_Comm*), MPI_Comm* comm) {
  const Call call(function);
  // Beforehand, as another thread may be given the handle at once.
  if (follows_messages && comm != nullptr && *comm != MPI_COMM_WORLD && *comm != MPI_COMM_SELF) {
    const auto lock = lock_if_needed(registry.mutex);
    registry.by_handle.erase(*comm);
  }
  return real(comm);
}

}  // namespace gpuprof::mpi
