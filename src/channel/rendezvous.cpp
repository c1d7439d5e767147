#include "channel/rendezvous.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <thread>

#include "common/file.hpp"
#include "common/text.hpp"
#include "spool/run_folder.hpp"

namespace gpuprof::channel {
namespace {

namespace fs = std::filesystem;

constexpr const char* kMarks = "ranks";
constexpr const char* kLeader = "leader";
constexpr const char* kTerms = "terms";
// Only a leader that died, or a file system that hangs, takes so long.
constexpr auto kLeaderTimeout = std::chrono::seconds(60);

// It is a link's target, which appears whole or not at all.
std::string as_text(const Terms& terms) {
  return joined(
      std::vector<std::string>{terms.has_all_ranks ? "all" : "some", terms.is_traced ? "trace" : "profile",
                               terms.merges_at_exit ? "exit" : "later", terms.ranks, terms.clock_identity,
                               std::to_string(terms.realtime_lead), terms.folder},
      "|");
}

std::optional<Terms> terms_in(const fs::path& place) {
  // NFS remembers that a name was missing until its folder is opened again.
  std::error_code error;
  if (fs::is_empty(place, error)) return {};
  const std::string text = fs::read_symlink(place / kTerms, error);
  const std::vector<std::string_view> parts = split(text, '|');
  if (parts.size() < 7) return {};
  return Terms{parts[0] == "all",
               parts[6].data(),
               std::string(parts[3]),
               parts[1] == "trace",
               parts[2] == "exit",
               std::string(parts[4]),
               parse_unsigned(parts[5]).value_or(0)};
}

// The terms that hold there afterwards.
Terms offer(const fs::path& place, const Terms& terms) {
  std::error_code has_others;
  fs::create_symlink(as_text(terms), place / kTerms, has_others);
  if (!has_others) return terms;
  // Terms that nobody can read must not be acted on.
  Terms unpublished = terms;
  unpublished.has_all_ranks = false;
  return terms_in(place).value_or(unpublished);
}

// Anybody may have made a folder of that name in /tmp.
bool leave_mark(const fs::path& place, const std::string& name) {
  struct stat status {};
  return (mkdir(place.c_str(), 0700) == 0 || errno == EEXIST) && lstat(place.c_str(), &status) == 0 &&
         S_ISDIR(status.st_mode) && (status.st_uid == geteuid() || place.parent_path() != "/tmp") &&
         (mkdir((place / kMarks).c_str(), 0700) == 0 || errno == EEXIST) &&
         symlink("here", (place / kMarks / name).c_str()) == 0;
}

}  // namespace

Rendezvous::Rendezvous(const std::optional<LaunchedProcess>& launch, const fs::path& wanted_run_folder,
                       JobMarks& marks)
    : knows_launch_(launch && !launch->id.empty()),
      own_name_(knows_launch_ ? std::to_string(launch->rank)
                              : spool::host_name() + "-" + std::to_string(getpid())) {
  if (launch && launch->size == 1U) return;
  std::error_code error;
  fs::path beside_run = (wanted_run_folder / "").lexically_normal().parent_path().parent_path();
  fs::create_directories(beside_run, error);
  // Without a name for the launch, only the request for one folder tells the ranks from another job's.
  std::vector<fs::path> folders = {fs::weakly_canonical(beside_run, error)};
  if (knows_launch_) folders.insert(folders.end(), {fs::current_path(error), "/tmp"});
  for (const fs::path& folder : folders) {
    const fs::path place = folder / (".gpuprof-job-" + (knows_launch_ ? launch->id : "unknown"));
    if (folder.empty()) continue;
    // It is listed first, so that no mark is ever unknown to the rank.
    const size_t index = places_.size();
    (place / kMarks / own_name_).string().copy(marks.paths[index].data(), marks.paths[index].size() - 1);
    if (leave_mark(place, own_name_)) {
      places_.push_back(place);
    } else {
      marks.paths[index] = {};
    }
  }
}

Rendezvous::Rendezvous(const JobMarks& marks) : knows_launch_(false) {
  for (const auto& path : marks.paths) {
    const fs::path mark = path.data();
    std::error_code missing;
    if (!fs::is_symlink(mark, missing)) continue;
    own_name_ = mark.filename();
    places_.push_back(mark.parent_path().parent_path());
  }
}

Rendezvous::~Rendezvous() {
  for (const fs::path& place : places_) {
    std::error_code ignored;
    fs::remove(place / kMarks / own_name_, ignored);
    if (rmdir((place / kMarks).c_str()) != 0) continue;
    for (const fs::path& entry : {place / kTerms, place / kLeader, place}) fs::remove(entry, ignored);
  }
}

std::optional<Terms> Rendezvous::published_terms() const {
  for (const fs::path& place : places_) {
    if (std::optional<Terms> terms = terms_in(place)) return terms;
  }
  return {};
}

bool Rendezvous::takes_the_lead() const {
  if (own_name_ == "0") return true;
  const auto has_rank_0 = [](const fs::path& place) {
    std::error_code missing;
    return fs::is_symlink(place / kMarks / "0", missing);
  };
  // Rank 0 takes its mark away only after it has published.
  return std::ranges::none_of(places_, has_rank_0) && !published_terms() &&
         symlink("here", (places_.front() / kLeader).c_str()) == 0;
}

// A rank goes without the others only once it has made sure that none of its places can say otherwise.
Terms Rendezvous::publish(Terms terms) const {
  for (const fs::path& place : places_) {
    if (terms.has_all_ranks) break;
    terms = offer(place, terms);
  }
  return terms;
}

Terms Rendezvous::agree(uint32_t size, const std::function<Terms(bool)>& draw_up) const {
  if (size == 1 || places_.empty()) return draw_up(size == 1);
  if (takes_the_lead()) {
    const auto has_all = [&](const fs::path& place) {
      return knows_launch_ && count_entries(place / kMarks) == size;
    };
    const auto shared = std::ranges::find_if(places_, has_all);
    return publish(shared != places_.end() ? offer(*shared, draw_up(true)) : draw_up(false));
  }
  const auto start = std::chrono::steady_clock::now();
  for (auto pause = std::chrono::microseconds(200); std::chrono::steady_clock::now() - start < kLeaderTimeout;
       pause = std::min(pause * 3 / 2, std::chrono::microseconds(100'000))) {
    if (const std::optional<Terms> terms = published_terms()) return publish(*terms);
    std::this_thread::sleep_for(pause);
  }
  return publish(draw_up(false));
}

}  // namespace gpuprof::channel
