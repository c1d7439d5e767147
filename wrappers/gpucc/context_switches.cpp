#include "gpucc/context_switches.hpp"

#include <endian.h>

#include <array>
#include <cstring>
#include <set>

#include "common/text.hpp"
#include "gpucc/mapped_file.hpp"

namespace gpuprof::gpucc {
namespace {

struct ContextSwitch {
  std::string name;
  // A symbol of its file that no other program would have.
  std::string mark;
};

// The first member has the number of symbols, a word for each, and their names.
bool archive_defines(std::string_view archive, const std::string& symbol) {
  constexpr size_t kFirstMember = 68;
  uint32_t count = 0;
  if (archive.size() < kFirstMember + sizeof count) return false;
  std::memcpy(&count, &archive[kFirstMember], sizeof count);
  size_t place = kFirstMember + sizeof count * (1 + size_t{be32toh(count)});
  for (uint32_t left = be32toh(count); left > 0 && place < archive.size(); --left) {
    const std::string_view name = archive.substr(place, archive.find('\0', place) - place);
    if (name == symbol) return true;
    place += name.size() + 1;
  }
  return false;
}

// An object or a file of assembly that has a switch is small.
bool has_symbol(const MappedFile& file, const std::string& symbol) {
  constexpr size_t kBytes = 32'000;
  return file.holds('\0' + symbol + '\0', kBytes) || file.holds('\n' + symbol + ':', kBytes);
}

}  // namespace

Words flags_to_wrap_context_switches(const Request& request) {
  const std::array<ContextSwitch, 2> switches = {
      {{"acosw", "aco_funcp_protector_asm"}, {"coctx_swap", "coctx_swap"}}};
  std::vector<std::filesystem::path> paths;
  for (const Input& input : request.inputs) paths.emplace_back(input.path);
  for (const std::string& library : request.libraries)
    paths.push_back(contains(library, "/") ? std::filesystem::path(library)
                                           : library_in(request.library_folders, library));
  std::set<std::string> flags;
  for (const std::filesystem::path& path : paths) {
    const MappedFile file(path);
    const bool is_archive = path.extension() == ".a";
    for (const auto& [name, mark] : switches) {
      if (!(is_archive ? archive_defines(file.bytes(), mark) : has_symbol(file, mark))) continue;
      flags.insert("--wrap=" + name);
      // The wrapper's reference is weak, and would take nothing from an archive.
      if (is_archive) flags.insert("--undefined=" + name);
    }
  }
  return {flags.begin(), flags.end()};
}

}  // namespace gpuprof::gpucc
