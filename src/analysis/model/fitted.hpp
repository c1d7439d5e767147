// The constants that no count and no microbenchmark gives. They may be fitted only to the half of the
// programs that is set aside for it: docs/model.md says how.
#pragma once

namespace gpuprof::analysis::model::fitted {

// Cycles of one warp: for a branch, for a special function beyond its chain's, for each further line or
// wavefront of an access, and for each warp that a barrier gathers.
inline constexpr double kBranchCycles = 5.37;
inline constexpr double kSpecialCycles = 1.35;
inline constexpr double kPassCycles = 2.12;
inline constexpr double kBarrierCyclesPerWarp = 1.17;
// Of a load, over that of a chain of pointers on an idle GPU.
inline constexpr double kLoadLatency = 0.827;
// The slowest of n lines takes 1 + kSpread x ln n times as long as one.
inline constexpr double kSpread = 0.319;
// A hit in L1 may be on a line that is still on its way, so the share that waits for L2 is this power of the
// misses'.
inline constexpr double kMissPower = 0.809;
// When all threads load one word, this power of the resident warps wait for each miss.
inline constexpr double kSharedMisses = 0.745;
// For each instruction of code that does not fit the instruction cache.
inline constexpr double kFetchCycles = 6.49;
// How far a block takes as long as a warp that runs every branch. With barriers it always does.
inline constexpr double kSlowestWarp = 0.133;

// Without the code: loads in flight for each register, and how independent instructions grow with those
// between branches.
inline constexpr double kRegistersPerLoad = 4.68;
inline constexpr double kLoadsAhead = 0.934;
inline constexpr double kIndependence = 0.5;
inline constexpr double kChainLatency = 1.07;
inline constexpr double kGuessedBranchCycles = 2.01;
inline constexpr double kGuessedWaits = 0.873;

// How much more evenly than at random warps come to the pipes, to L1 and to the memory behind it.
inline constexpr double kPipeEvenness = 4.02;
inline constexpr double kL1Evenness = 0.724;
inline constexpr double kMemoryEvenness = 0.317;
// How much more evenly still stores and asynchronous copies come, for which no warp waits.
inline constexpr double kAsynchronousEvenness = 0.623;
// How far barriers make a block's warps act as one.
inline constexpr double kLockstep = 0.259;
// Bounds of one kind overlap fully at infinity, and not at all at 1.
inline constexpr double kPipeOverlap = 12.3;
inline constexpr double kMemoryOverlap = 5.57;
inline constexpr double kStartOverlap = 15.8;

// The time of real code over that of a microbenchmark with the same counts.
inline constexpr double kPipeCost = 1.14;
// What an instruction that is not of the FP32 pipes adds to its issue slot.
inline constexpr double kMixedIssueCost = 0.0917;
inline constexpr double kL1Cost = 1.11;
inline constexpr double kL2Cost = 1.09;
inline constexpr double kTurnaroundCost = 3.54;
inline constexpr double kKernelStartMicroseconds = 0.0791;

}  // namespace gpuprof::analysis::model::fitted
