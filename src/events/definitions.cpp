#include "events/definitions.hpp"

#include "common/text.hpp"

namespace gpuprof::events {
namespace {

RegionKind kind_of(Paradigm paradigm, RegionRole role) {
  if (role == RegionRole::kernel) return RegionKind::kernel;
  if (role == RegionRole::memset) return RegionKind::memset;
  if (role == RegionRole::artificial) return RegionKind::artificial;
  if (paradigm == Paradigm::openmp || paradigm == Paradigm::openacc) return RegionKind::construct;
  if (paradigm == Paradigm::kokkos) return RegionKind::annotation;
  if (role == RegionRole::wrapper || paradigm == Paradigm::mpi || paradigm == Paradigm::io ||
      paradigm == Paradigm::pthread)
    return RegionKind::api_call;
  return paradigm == Paradigm::user || paradigm == Paradigm::cuda ? RegionKind::annotation
                                                                  : RegionKind::function;
}

}  // namespace

Region Region::of(Paradigm paradigm, RegionRole role, std::string name, std::string mangled_name,
                  SourceLine source) {
  return {.name = std::move(name),
          .mangled_name = std::move(mangled_name),
          .kind = kind_of(paradigm, role),
          .source = std::move(source),
          .paradigm = paradigm,
          .role = role};
}

Paradigm paradigm_of_kernel(std::string_view signature) {
  return contains_any(signature,
                      {"(ncclDevKernelArgs", "(ncclSym", "(ncclDevComm*", "(ncclWorkElem", "(ncclColl"})
             ? Paradigm::nccl
             : Paradigm::cuda;
}

void infer_paradigm(Region& region) {
  if (region.kind == RegionKind::annotation || region.paradigm == Paradigm::mpi || is_sampled(region)) return;
  if (starts_with_any(region.name, {"nccl", "rccl", "void nccl", "void rccl"}))
    region.paradigm = Paradigm::nccl;
  if (region.name.starts_with("MPI_") && region.source.line == 0) region.paradigm = Paradigm::mpi;
}

}  // namespace gpuprof::events
