// File I/O, by file and call path.

#include "events/attributes.hpp"
#include "report/tables/declaration.hpp"

namespace gpuprof::report {
namespace {

struct FileUse {
  std::string file;
  profile::PathId path = profile::kRoot;
  profile::Part part{};

  uint64_t sum(events::AttributeKey<> key) const {
    const auto found = part.sums.find(std::string(key.name()));
    return found != part.sums.end() ? found->second : 0;
  }
};

std::vector<FileUse> file_uses(const RunTotals& run) {
  std::vector<FileUse> uses;
  for (const analysis::PathTotal& total : run.paths) {
    const auto files = total.measures.parts.find(std::string(events::kFile.name()));
    if (files == total.measures.parts.end()) continue;
    for (const auto& [file, part] : files->second) uses.push_back({file, total.path, part});
  }
  return uses;
}

Row& show_use(Row& row, const RunTotals& run, const FileUse& use) {
  const uint64_t read = use.sum(events::kBytesRead);
  const uint64_t written = use.sum(events::kBytesWritten);
  return row
      .show({"time_s", "Time", readable_seconds, "Inside the calls, summed over threads"},
            run.seconds(use.part.ticks))
      .show({"calls", "Calls"}, use.part.calls)
      .show({"bytes_read", "Read", readable_size}, read)
      .show({"bytes_written", "Written", readable_size}, written)
      .show({"megabytes_per_second", "MB/s", with_decimals<1>, "Bytes read and written, over the time"},
            cell_of(read + written > 0 ? ratio(read + written, 1e6 * run.seconds(use.part.ticks))
                                       : std::nullopt));
}

events::Ticks time_of(const FileUse& use) { return use.part.ticks + 1; }

Table files(const RunTotals& run) {
  std::map<std::string, profile::Part> by_file;
  for (const FileUse& use : file_uses(run)) by_file[use.file].include(use.part);
  std::vector<FileUse> uses;
  uses.reserve(by_file.size());
  for (const auto& [file, part] : by_file) uses.push_back({.file = file, .part = part});
  return ranking_of(uses, time_of,
                    [&](Row& row, const FileUse& use) {
                      show_use(row, run, use).name({"file", "File"}, {.name = use.file, .is_plain = true});
                    })
      .titled("Files");
}

Table file_calls(const RunTotals& run) {
  return ranking_of(file_uses(run), time_of,
                    [&](Row& row, const FileUse& use) {
                      run.name_path(show_use(row, run, use).add("file", use.file), "Call, file < callers",
                                    use.path);
                      row.label.after = " " + use.file.substr(use.file.rfind('/', use.file.size() - 2) + 1);
                    })
      .titled("File I/O by call path");
}

const Declared kFileTables = {{50, "files", kInBoth, "Files", files},
                              {51, "file_calls", kInBoth, "Files", file_calls}};

}  // namespace
}  // namespace gpuprof::report
