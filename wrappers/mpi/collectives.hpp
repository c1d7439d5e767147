// Collectives. Bytes count as if each rank sent to each directly, itself included unless it works in place.
#pragma once

#include "mpi/communicators.hpp"
#include "mpi/requests.hpp"

namespace gpuprof::mpi {

// What goes to or comes from each rank. It reads nothing until asked, as MPI ignores many arguments.
class Parts {
 public:
  template <class Counts, class Types>
  Parts(Counts counts, Types types) {
    set(counts);
    set_types(types);
  }

  uint64_t of(int rank) const;
  uint64_t total(int ranks) const;
  bool operator==(const Parts&) const = default;

 private:
  void set(MPI_Count count) { count_ = count; }
  void set(const int* counts) { counts_ = counts; }
  void set(const MPI_Count* counts) { large_counts_ = counts; }
  void set_types(MPI_Datatype type) { type_ = type; }
  void set_types(const MPI_Datatype* types) { types_ = types; }
  MPI_Count count_of(int rank) const;

  MPI_Count count_ = 0;
  const int* counts_ = nullptr;
  const MPI_Count* large_counts_ = nullptr;
  MPI_Datatype type_ = MPI_DATATYPE_NULL;
  const MPI_Datatype* types_ = nullptr;
};

// Call these only once MPI has accepted the arguments. `buffer` is the one that may be MPI_IN_PLACE.
Operation barrier(MPI_Comm comm) noexcept;
Operation one_to_all(MPI_Comm comm, int root, const Parts& at_root, const Parts& own,
                     const void* buffer) noexcept;
Operation all_to_one(MPI_Comm comm, int root, const Parts& at_root, const Parts& own,
                     const void* buffer) noexcept;
Operation all_to_all(MPI_Comm comm, const Parts& out, const Parts& in, const void* buffer) noexcept;
Operation all_gather(MPI_Comm comm, const Parts& own, const Parts& in, const void* buffer) noexcept;
Operation reduce_scatter(MPI_Comm comm, const Parts& results, const void* buffer) noexcept;
Operation scan(MPI_Comm comm, const Parts& own, bool sends_to_itself) noexcept;

inline Operation as(events::CollectiveOperation kind, Operation collective) noexcept {
  if (collective) collective->tag = static_cast<uint32_t>(kind);
  return collective;
}

void begin_collective(MPI_Comm comm) noexcept;
void end_collective(events::CollectiveOperation kind, Operation collective) noexcept;

}  // namespace gpuprof::mpi
