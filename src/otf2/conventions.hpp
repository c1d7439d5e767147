// How the event model is spelled in OTF2. docs/formats.md describes it.
#pragma once

#include <otf2/otf2.h>

#include <array>

#include "events/event.hpp"

namespace gpuprof::otf2 {

inline constexpr uint32_t kFormatVersion = 1;

inline constexpr const char* kVersionProperty = "GPUPROF::FORMAT_VERSION";
// Each is followed by a number from 0 up.
inline constexpr const char* kGapProperty = "GPUPROF::GAP_";
inline constexpr const char* kNoteProperty = "GPUPROF::NOTE_";
inline constexpr std::array kCompleteProperties = {
    "OTF2::MPI_COMMUNICATION_COMPLETE", "OTF2::THREAD_FORK_JOIN_EVENT_COMPLETE",
    "OTF2::THREAD_CREATE_WAIT_EVENT_COMPLETE", "OTF2::THREAD_LOCK_EVENT_COMPLETE"};
inline constexpr const char* kThrottledGroup = "Throttled";

// OTF2_REGION_ROLE_KERNEL, which OTF2 3.0 lacks.
inline constexpr OTF2_RegionRole kKernelRole = 40;

// By events::RegionRole, events::Paradigm and events::AttributeType. A reader takes the first that fits.
inline constexpr std::array<OTF2_RegionRole, events::kRegionRoleNames.size()> kRoles = {
    OTF2_REGION_ROLE_FUNCTION,
    OTF2_REGION_ROLE_POINT2POINT,
    OTF2_REGION_ROLE_BARRIER,
    OTF2_REGION_ROLE_COLL_ONE2ALL,
    OTF2_REGION_ROLE_COLL_ALL2ONE,
    OTF2_REGION_ROLE_COLL_ALL2ALL,
    OTF2_REGION_ROLE_COLL_OTHER,
    OTF2_REGION_ROLE_RMA,
    OTF2_REGION_ROLE_FILE_IO,
    OTF2_REGION_ROLE_WRAPPER,
    OTF2_REGION_ROLE_CODE,
    OTF2_REGION_ROLE_ARTIFICIAL,
    kKernelRole,
    OTF2_REGION_ROLE_DATA_TRANSFER,
    OTF2_REGION_ROLE_PARALLEL,
    OTF2_REGION_ROLE_LOOP,
    OTF2_REGION_ROLE_SECTIONS,
    OTF2_REGION_ROLE_SINGLE,
    OTF2_REGION_ROLE_CRITICAL,
    OTF2_REGION_ROLE_CRITICAL_SBLOCK,
    OTF2_REGION_ROLE_ORDERED,
    OTF2_REGION_ROLE_ORDERED_SBLOCK,
    OTF2_REGION_ROLE_IMPLICIT_BARRIER,
    OTF2_REGION_ROLE_TASK,
    OTF2_REGION_ROLE_TASK_WAIT,
    OTF2_REGION_ROLE_THREAD_CREATE,
    OTF2_REGION_ROLE_THREAD_WAIT};
inline constexpr std::array<OTF2_Paradigm, events::kParadigmNames.size()> kParadigms = {
    OTF2_PARADIGM_CUDA,
    OTF2_PARADIGM_MPI,
    OTF2_PARADIGM_NONE,
    OTF2_PARADIGM_NONE,
    OTF2_PARADIGM_COMPILER,
    OTF2_PARADIGM_USER,
    OTF2_PARADIGM_MEASUREMENT_SYSTEM,
    OTF2_PARADIGM_CUDA,
    OTF2_PARADIGM_SAMPLING,
    OTF2_PARADIGM_OPENMP,
    OTF2_PARADIGM_OPENACC,
    OTF2_PARADIGM_PTHREAD,
    OTF2_PARADIGM_KOKKOS};
inline constexpr std::array<OTF2_Type, 5> kAttributeTypes = {
    OTF2_TYPE_UINT64, OTF2_TYPE_STRING, OTF2_TYPE_SOURCE_CODE_LOCATION, OTF2_TYPE_LOCATION, OTF2_TYPE_REGION};

// The groups of ranks that events name follow those of all ranks and of a rank alone.
inline constexpr OTF2_GroupRef kFirstRankGroup = 2;

// The description of an attribute that a profile sums ends so.
inline constexpr std::string_view kSummedMark = " (summed)";

static_assert(events::Collective::kSelf == OTF2_COLLECTIVE_ROOT_SELF &&
              static_cast<int>(events::CollectiveOperation::reduce_scatter_block) ==
                  OTF2_COLLECTIVE_OP_REDUCE_SCATTER_BLOCK);

// The id that a standard attribute has as a parameter.
constexpr OTF2_ParameterRef parameter_of(events::AttributeId id) {
  return std::ranges::count(std::span(events::kStandardAttributes).first(id), events::AttributeUse::parameter,
                            &events::AttributeDeclaration::use);
}

// It follows those.
inline constexpr OTF2_ParameterRef kLineParameter = parameter_of(events::kStandardAttributes.size());
inline constexpr const char* kLineParameterName = "sampled line";

}  // namespace gpuprof::otf2
