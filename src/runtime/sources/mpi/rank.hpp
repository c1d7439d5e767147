// What the MPI wrappers call in the runtime. Each does nothing in a process that is not recording.
#pragma once

#include <string>

#include "channel/layout.hpp"
#include "spool/mpi_records.hpp"

namespace gpuprof::runtime::rank {

void name_call(uint32_t id, const char* name, events::RegionRole role) noexcept;
// Call leave_call() only if this returns true.
bool enter_call(uint32_t id) noexcept;
// The same for a poll. It joins the run of polls before it if it is fruitless, or succeeds again with no
// event.
bool enter_poll(uint32_t id) noexcept;
// The same for a call that returns at once and changes nothing. It joins a run of polls that is open.
bool enter_look_up(uint32_t id) noexcept;
bool is_polling() noexcept;
// Returns whether the poll begins a run. Otherwise its events are not wanted.
bool note_fruitless_poll() noexcept;
void leave_call() noexcept;
void record(const spool::MpiEvent& event) noexcept;
// For the end of the call.
void attach(events::AttributeValue attribute) noexcept;
uint32_t id_of_text(const char* text) noexcept;
// The events that end something share one reading of the clock. Those after this get a later one.
void read_end_of_call_again() noexcept;

void describe(const spool::Communicator& communicator) noexcept;
void describe(const spool::Window& window) noexcept;
void describe(const spool::RankGroup& group) noexcept;
void describe(const spool::ClockOffset& offset) noexcept;
// `what` must be a literal.
void count_loss(const char* what) noexcept;

// The process's clock beside its monotonic one, with no offset.
spool::ClockOffset read_clock();
// Processes of one host that give the same answer read the same ticks.
std::string clock_identity();

// Around the real MPI_Init, which may take long.
void enter_init() noexcept;
void leave_init() noexcept;

// After it.
channel::JobMembership join_job(const channel::JobRank& rank);
void note_stage(spool::RankStage stage) noexcept;

}  // namespace gpuprof::runtime::rank
