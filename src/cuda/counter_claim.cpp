#include "cuda/counter_claim.hpp"

#include <fcntl.h>

#include <map>
#include <mutex>
#include <thread>

#include "common/hash.hpp"
#include "cuda/metrics.hpp"
#include "cuda/profiler_api.hpp"

namespace gpuprof::cuda {
namespace {

// About as long as CUPTI waits for counters that are taken.
constexpr auto kLongestWait = std::chrono::milliseconds(300);

// Every user of a GPU can open it, in any container. Each GPU has one of its bytes.
constexpr const char* kDriverFile = "/dev/nvidiactl";

// The query takes the counters for a moment.
void require_free_counters(Context context) {
  const ContextScope scope(context);
  GPUPROF_PARAMS(CUpti_Profiler_GetCounterAvailability_Params, query);
  query.ctx = reinterpret_cast<CUcontext>(context);
  GPUPROF_CALL(initialised_profiler(), cuptiProfilerGetCounterAvailability, &query);
  Image image(query.counterAvailabilityImageSize);
  query.pCounterAvailabilityImage = image.data();
  GPUPROF_CALL(profiler(), cuptiProfilerGetCounterAvailability, &query);
}

}  // namespace

std::shared_ptr<CounterClaim> CounterClaim::on_device(uint32_t ordinal) {
  static std::mutex mutex;
  static auto* const kClaims = new std::map<uint32_t, std::weak_ptr<CounterClaim>>;
  const std::lock_guard lock(mutex);
  std::shared_ptr<CounterClaim> claim = (*kClaims)[ordinal].lock();
  if (claim == nullptr) (*kClaims)[ordinal] = claim = std::make_shared<CounterClaim>(ordinal);
  return claim;
}

std::shared_ptr<CounterClaim> CounterClaim::for_context(Context context) {
  std::shared_ptr<CounterClaim> claim = on_device(device_of(context));
  if (claim.use_count() == 1) require_free_counters(context);
  return claim;
}

CounterClaim::CounterClaim(uint32_t ordinal)
    : ordinal_(ordinal), byte_(static_cast<off_t>(hash_of(describe_device(ordinal).uuid) >> 2U)) {
  const int descriptor = open(kDriverFile, O_RDWR | O_CLOEXEC);
  if (descriptor < 0) return;
  driver_.emplace(descriptor, kDriverFile);
  const auto deadline = std::chrono::steady_clock::now() + kLongestWait;
  while (!set_lock(F_WRLCK) && errno == EAGAIN) {
    if (std::chrono::steady_clock::now() > deadline)
      throw Error(Fault::busy, "another process is counting on GPU " + std::to_string(ordinal));
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
}

CounterClaim::~CounterClaim() {
  // Closing would not unlock it while a forked child has the descriptor too.
  set_lock(F_UNLCK);
}

bool CounterClaim::set_lock(short type) const {
  const struct flock lock { .l_type = type, .l_whence = SEEK_SET, .l_start = byte_, .l_len = 1, .l_pid = 0 };
  return !driver_ || fcntl(driver_->descriptor(), F_OFD_SETLK, &lock) == 0;
}

}  // namespace gpuprof::cuda
