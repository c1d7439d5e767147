#include "decode/frame_regions.hpp"

#include <algorithm>
#include <filesystem>
#include <string>
#include <utility>

#include "common/function_names.hpp"
#include "common/hash.hpp"
#include "common/source_files.hpp"
#include "common/text.hpp"

namespace gpuprof::decode {

namespace {

using CodeKind = symbols::CodePlace::Kind;

// Only an installed module's path tells which of its folders are packages.
std::string module_name_of(const std::filesystem::path& file) {
  const std::filesystem::path module = file.parent_path() / (file.stem() == "__init__" ? "" : file.stem());
  std::string name;
  bool is_installed = false;
  for (const std::filesystem::path& part : module) {
    if (part == "site-packages" || part == "dist-packages") {
      is_installed = true;
      name.clear();
    } else if (!part.empty()) {
      name = is_installed && !name.empty() ? name + '.' + part.string() : part.string();
    }
  }
  return name;
}

// Whatever such a function does besides waiting for another thread, it does by calling others.
bool spins_without_pause(std::string_view name) {
  // Of the C library, OpenBLAS, BLIS, oneTBB and Eigen.
  constexpr std::array<std::string_view, 7> kFunctions = {
      "sched_yield",         "blas_thread_server",         "exec_blas_async_wait",
      "bli_thrcomm_barrier", "bli_thrcomm_barrier_atomic", "receive_or_steal_task",
      "WaitForWork"};
  return std::ranges::count(kFunctions, name.substr(name.rfind(':') + 1)) > 0;
}

}  // namespace

void FrameRegions::resolve(std::span<const uint64_t> stack, bool is_whole, uint64_t ticks,
                           SampledFrames& frames) {
  if (ticks >= valid_until_) {
    places_.clear();
    imports_.clear();
    last_.clear();
    valid_until_ = process_.symboliser.next_change_after(ticks_ = ticks);
  }
  frames.clear();
  if (!is_whole) frames.push_back(frame_in(std::string(events::kIncompleteRegion), "", {}));
  last_.resize(stack.size());
  bool is_in_system = false;
  bool is_in_importer = false;
  for (size_t depth = 0; depth < stack.size(); ++depth) {
    auto& [address, known] = last_[depth];
    if (known == nullptr || address != stack[depth]) known = &place_of(address = stack[depth]);
    const Place& place = *known;
    if (place.kind == CodeKind::recorded) return last_.resize(depth + 1);
    if (place.is_in_loader && is_whole && depth == 0) {
      frames.push_back(frame_in(std::string(events::kLibraryStartUpRegion), "", {}));
      is_in_system = true;
    } else if (place.is_in_loader && is_in_system && !frames.empty() &&
               frames.back().hash == hash_of("exit")) {
      frames.push_back(frame_in(std::string(events::kLibraryShutdownRegion), "", {}));
    }
    // Of the C library, only the function that was called says anything, and not how the thread began.
    const bool is_system = place.kind != CodeKind::program;
    const bool is_first = is_whole ? frames.empty() : frames.size() == 1 && depth + 1 < stack.size();
    if (is_system && (is_in_system || (is_first && place.kind == CodeKind::system_internal))) continue;
    is_in_system = is_system;
    if (place.is_plumbing && depth + 1 < stack.size()) continue;
    std::span inlined(place.frames);
    if ((address & spool::StackFrame::kPython) != 0 && std::exchange(is_in_importer, place.imports) &&
        !place.as_imported.empty())
      inlined = place.as_imported;
    if (is_system && depth > 0) inlined = as_called(stack[depth - 1], place);
    if (place.may_repeat && !inlined.empty() && !frames.empty() && frames.back().hash == inlined.front().hash)
      frames.pop_back();
    frames.insert(frames.end(), inlined.begin(), inlined.end());
  }
}

// The C library is mostly stripped, and its functions jump to others.
std::span<const SampledFrame> FrameRegions::as_called(uint64_t caller, const Place& found) {
  const auto [entry, is_new] = imports_.try_emplace({caller, found.is_in_loader});
  if (is_new && (caller & spool::StackFrame::kPython) == 0) {
    if (const auto name = process_.symboliser.import_called_at(caller, ticks_)) {
      // The loader binds a function before the call begins, which is the caller's time.
      const bool is_binding = found.is_in_loader && name->mangled != "__tls_get_addr";
      entry->second.emplace();
      if (!is_binding && !is_recorded_call(name->readable))
        entry->second->push_back(frame_in(name->readable, name->mangled, {}));
    }
  }
  return entry->second ? *entry->second : found.frames;
}

SampledFrame FrameRegions::blocked(uint64_t flags) {
  using spool::Sample;
  constexpr std::array kCauses = {Sample::kOnThread, Sample::kAsleep, Sample::kOnOutside, Sample::kOnEither};
  const auto* const cause = std::ranges::find_if(kCauses, [&](uint64_t each) { return (flags & each) != 0; });
  const size_t kind = cause != kCauses.end() ? cause - kCauses.begin() + 1 : 0;
  std::optional<SampledFrame>& frame = blocked_.at(kind);
  if (!frame) frame = frame_in(std::string(events::kBlockedRegions.at(kind)), "", {});
  frame->holder = flags >> Sample::kHolderShift;
  return *frame;
}

void FrameRegions::mark_spinning(SampledFrames& frames) {
  if (frames.empty() || last_.empty()) return;
  const events::RegionId region = frames.back().region;
  const auto name = [&] { return bare_name(process_.tables.regions.copy_of(region).name); };
  const auto [entry, is_new] = spinners_.try_emplace(region);
  auto& [always_spins, mark] = entry->second;
  if (is_new) always_spins = spins_without_pause(name());
  if (!always_spins && !last_.back().second->follows_pause) return;
  if (!mark) mark = frame_in(name() + std::string(events::kSpinningSuffix), "", {});
  frames.push_back(*mark);
}

bool FrameRegions::is_asleep(events::RegionId region) const {
  constexpr size_t kKind =
      std::ranges::find(events::kBlockedRegions, events::kAsleepRegion) - events::kBlockedRegions.begin();
  const std::optional<SampledFrame>& frame = blocked_[kKind];
  return frame && frame->region == region;
}

const FrameRegions::Place& FrameRegions::place_of(uint64_t frame) {
  const auto [entry, is_new] = places_.try_emplace(frame);
  if (is_new)
    entry->second = (frame & spool::StackFrame::kPython) != 0 ? python_place(frame) : native_place(frame);
  return entry->second;
}

FrameRegions::Place FrameRegions::native_place(uint64_t address) {
  if (address == spool::StackFrame::kSeveralPaths)
    return {{frame_in(std::string(events::kSeveralPathsRegion), "", {})}};
  if (address == spool::StackFrame::kSetUp) return {{frame_in(std::string(events::kSetUpRegion), "", {})}};
  const symbols::CodePlace code = process_.symboliser.place_at(address, ticks_);
  Place place{.kind = code.kind,
              .may_repeat = code.may_repeat,
              .is_in_loader = code.is_in_loader,
              .follows_pause = code.follows_pause};
  if (code.functions.size() == 1) {
    const auto& [name, first, at] = code.functions.front();
    place.is_plumbing =
        at.line == 0 ? symbols::is_plumbing(name.mangled) : name.is_invoker && is_foreign_file(at.file);
  }
  for (const auto& [name, first, at] : code.functions) {
    if (is_recorded_call(name.readable)) return {.kind = CodeKind::recorded};
    // nvcc gives a kernel's name to the function that launches it.
    if (!process_.info.kernels.contains(name.mangled))
      place.frames.push_back(frame_in(name.readable, name.mangled, first, at));
  }
  return place;
}

// The CUDA runtime may be linked into the program, with templates around its functions.
bool FrameRegions::is_recorded_call(const std::string& name) const {
  if (!contains(name, "cuda") && !starts_with_any(name, {"MPI_", "PMPI_"})) return false;
  std::string bare = bare_name(name);
  bare.erase(0, bare.starts_with("PMPI_") ? 1 : bare.find_first_not_of('_'));
  for (const char* suffix : {"_ptsz", "_ptds", "_v2"}) bare = bare.substr(0, bare.find(suffix));
  return std::ranges::any_of(process_.info.calls, [&](const auto& call) { return call.second.name == bare; });
}

FrameRegions::Place FrameRegions::python_place(uint64_t frame) {
  const auto found = process_.info.python_codes.find(spool::StackFrame::code_of(frame));
  if (found == process_.info.python_codes.end()) return {};
  const spool::PythonCode& code = found->second;
  // These are the interpreter's own, and its tracebacks leave them out too.
  if (code.file == code.name) return {};
  if (code.file.starts_with("<frozen importlib")) return {.imports = true};
  const size_t stretch =
      std::ranges::upper_bound(code.ends, frame % spool::StackFrame::kInstructions) - code.ends.begin();
  const uint32_t line =
      stretch < code.lines.size() && code.lines[stretch] != 0 ? code.lines[stretch] : code.first_line;
  const auto named = [&](const std::string& name) {
    return SampledFrames{frame_in(name, name, {code.file, code.first_line}, {code.file, line})};
  };
  // Every file's own statements have the same name.
  if (code.name != "<module>" || code.file.starts_with('<')) return {named(code.name)};
  const std::string module = module_name_of(code.file);
  return {.frames = named("<module> " + module),
          .as_imported = named(std::string(events::kImportPrefix) + module)};
}

SampledFrame FrameRegions::frame_in(const std::string& name, const std::string& mangled,
                                    const events::SourceLine& first, const events::SourceLine& at) {
  events::Tables& tables = process_.tables;
  const std::string& key = mangled.empty() ? name : mangled;
  const auto region =
      events::Region::of(events::Paradigm::sampling, events::RegionRole::function, name, key, first);
  return {.region = tables.regions.id_of(region),
          .line = at.line,
          .source_line = at.line != 0 ? tables.source_lines.id_of(at) : SampledFrame::kNoLine,
          .is_at_first_line = at == first,
          .is_in_other_file = at.line != 0 && at.file != first.file,
          .is_users_line = at.line != 0 && !is_library_file(at.file),
          .hash = hash_of(key),
          .is_body = symbols::is_body_of_construct(key)};
}

}  // namespace gpuprof::decode
