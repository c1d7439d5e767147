// A folder in which the user's program is built with some macros, and then run.
#pragma once

#include <deque>

#include "tune/driver/request.hpp"

namespace gpuprof::tune {

class BuildSite {
 public:
  struct Built {
    // The build's own words if it failed, or "".
    std::string failure{};
    // The same for builds that made the same code.
    std::string binary{};
    double seconds = 0;
  };

  // With an empty `copy` it is the current folder itself. Else that is copied there, and removed again.
  BuildSite(const Request& request, std::filesystem::path copy);
  BuildSite(const BuildSite&) = delete;
  BuildSite& operator=(const BuildSite&) = delete;
  ~BuildSite();

  // It does nothing if that is what the folder holds.
  const Built& build(const Configuration& configuration);
  bool holds(const Configuration& configuration) const { return held_ == configuration; }
  Job job() const;

 private:
  std::string relocated(std::string text) const;
  using FileTimes = std::map<std::filesystem::path, std::filesystem::file_time_type>;

  FileTimes file_times() const;
  std::string fingerprint(const FileTimes& before) const;

  const Request& request_;
  const std::filesystem::path home_ = std::filesystem::current_path();
  const std::filesystem::path copy_;
  std::optional<Configuration> held_;
  Built built_;
};

// So many copies, or the folder itself if there is to be one, or if a copy would not build by itself.
std::deque<BuildSite> build_sites(const Request& request, size_t count);

}  // namespace gpuprof::tune
