#include "mpi/completion.hpp"

#include <algorithm>

#include "mpi/bundles.hpp"
#include "mpi/messages.hpp"

namespace gpuprof::mpi {
namespace {

using spool::MpiAction;

std::atomic<bool> may_be_cancelled = false;

bool was_cancelled(const MPI_Status& status) noexcept {
  return may_be_cancelled.load(std::memory_order_relaxed) && guarded([&] {
           int cancelled = 0;
           GPUPROF_MPI(Test_cancelled, &status, &cancelled);
           return cancelled != 0;
         });
}

void record_as(MpiAction action, spool::MpiEvent& event) noexcept {
  event.action = action;
  rank::record(event);
}

void complete(Operation operation, const MPI_Status& status) noexcept {
  if (!operation) return;
  if (is_bundle(*operation)) return complete_bundle(*operation);
  if (operation->action == MpiAction::start_collective)
    return record_as(MpiAction::complete_collective, *operation);
  if (was_cancelled(status)) return record_as(MpiAction::cancel, *operation);
  if (operation->action == MpiAction::start_send) return record_as(MpiAction::complete_send, *operation);
  record_arrival(MpiAction::complete_receive, *operation, status);
}

template <class Item, size_t kSize>
Item* room_for(size_t count, std::array<Item, kSize>& few, std::vector<Item>& many) {
  if (count <= kSize) return few.data();
  many.resize(count);
  return many.data();
}

}  // namespace

Completion::Completion(int count, const MPI_Request* requests, MPI_Status*& statuses,
                       Statuses how_many) noexcept
    : moment_(current_moment()) {
  if (count <= 0 || requests == nullptr) return;
  guarded([&] {
    if (how_many == Statuses::one && statuses == MPI_STATUS_IGNORE) statuses = few_statuses_.data();
    if (how_many == Statuses::each && statuses == MPI_STATUSES_IGNORE)
      statuses = room_for(count, few_statuses_, many_statuses_);
    statuses_ = statuses;
    requests_ = {room_for(count, few_requests_, many_requests_), static_cast<size_t>(count)};
    std::copy_n(requests, count, requests_.begin());
  });
}

void Completion::of_all(bool are_done) const noexcept {
  if (!are_done) return note_test_in_vain();
  for (size_t i = 0; i < requests_.size(); ++i) complete(take_operation(requests_[i], moment_), statuses_[i]);
}

void Completion::of_some(int count, const int* indexes) const noexcept {
  if (count == 0) return note_test_in_vain();
  for (int i = 0; count != MPI_UNDEFINED && i < count; ++i) {
    if (const auto index = static_cast<size_t>(indexes[i]); index < requests_.size())
      complete(take_operation(requests_[index], moment_), statuses_[i]);
  }
}

void Completion::note_test_in_vain() const noexcept {
  if (!rank::note_fruitless_poll()) return;
  for (const MPI_Request request : requests_) {
    if (Operation operation = find_operation(request, moment_); operation && !is_bundle(*operation))
      record_as(MpiAction::test_in_vain, *operation);
  }
}

void expect_cancellations() noexcept { may_be_cancelled = true; }

void release(const MPI_Request* request) noexcept {
  if (request == nullptr) return;
  forget(*request);
  Operation operation = take_operation(*request, current_moment());
  if (!operation) return;
  guarded([&] {
    int is_done = 0;
    MPI_Status status{};
    GPUPROF_MPI(Request_get_status, *request, &is_done, &status);
    if (is_done != 0 || is_bundle(*operation)) return complete(operation, status);
    // OTF2 counts a send as complete once its request is given up.
    if (operation->action == MpiAction::start_send) return record_as(MpiAction::complete_send, *operation);
    rank::count_loss("receives whose request was freed before they completed");
  });
}

}  // namespace gpuprof::mpi
