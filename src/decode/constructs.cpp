#include "decode/constructs.hpp"

#include <fmt/format.h>

#include <filesystem>

#include "common/function_names.hpp"
#include "common/text.hpp"

namespace gpuprof::decode {
namespace {

// nvcc wraps a lambda in a type with a tag, whose arguments are the type of the enclosing function, that
// function, and the lambda's number in it.
std::string without_wrapper(const std::string& type) {
  constexpr std::string_view kTag = "__nv_dl_tag<";
  const size_t start = type.find(kTag);
  if (start == std::string::npos) return type;
  std::vector<std::string> arguments(1);
  int depth = 0;
  for (const char each : std::string_view(type).substr(start + kTag.size())) {
    depth += each == '<' || each == '(' ? 1 : each == '>' || each == ')' ? -1 : 0;
    if (depth < 0) break;
    if (depth == 0 && each == ',') {
      arguments.emplace_back();
    } else if (!arguments.back().empty() || (each != ' ' && each != '&')) {
      arguments.back() += each;
    }
  }
  if (arguments.size() != 3 || arguments[1].empty()) return type;
  const std::string& function = arguments[1];
  return fmt::format("{} [lambda {}]",
                     function.front() == '(' ? function.substr(1, function.size() - 2) : function,
                     arguments[2].substr(0, arguments[2].find('u')));
}

}  // namespace

events::Region region_of_construct(const spool::CallName& call, symbols::Symboliser& symboliser) {
  const bool is_openmp = call.paradigm == events::Paradigm::openmp;
  const symbols::Symboliser::Site site = call.address != 0
                                             ? symboliser.site_at(call.address, call.is_body, call.ticks)
                                             : symbols::Symboliser::Site();
  std::string function = site.function.substr(0, site.function.size() - outline_label(site.function).size());
  const std::string file = std::filesystem::path(site.source.file).filename();
  // Before its release 17, Clang names a body after nothing.
  if (function.empty() || function.starts_with(".omp")) function = file.empty() ? site.module : file;

  const std::string place = site.source.line != 0 ? fmt::format(", line {}", site.source.line)
                            : site.offset != 0    ? fmt::format(" at {:#x}", site.offset)
                                                  : "";
  const std::string label = fmt::format("[{} {}{}]", is_openmp ? "OpenMP" : "OpenACC", call.name, place);
  const std::string where = site.source.line != 0 ? fmt::format("{}:{}", file, site.source.line)
                                                  : fmt::format("{}+{:#x}", site.module, site.offset);
  const bool is_known_role = static_cast<size_t>(call.role) < events::kRegionRoleNames.size();
  return events::Region::of(call.paradigm, is_known_role ? call.role : events::RegionRole::function,
                            function.empty() ? label : function + " " + label,
                            fmt::format("!${} {} @{}", is_openmp ? "omp" : "acc", call.name, where),
                            site.source);
}

events::Region region_of_kokkos(const spool::Label& label) {
  using events::RegionRole;
  // A kernel that has no label gets the mangled name of its functor's type.
  constexpr std::string_view kOfType = "typeinfo name for ";
  const std::string type =
      label.kind == spool::LabelKind::kokkos_kernel && starts_with_any(label.name, {"N", "Z"})
          ? demangled("_ZTS" + label.name)
          : "";
  events::Region region = events::Region::of(
      events::Paradigm::kokkos,
      label.kind == spool::LabelKind::kokkos_region   ? RegionRole::function
      : label.kind == spool::LabelKind::kokkos_kernel ? RegionRole::loop
                                                      : RegionRole::wrapper,
      without_wrapper(type.starts_with(kOfType) ? type.substr(kOfType.size()) : label.name), label.name);
  region.group = "Kokkos";
  return region;
}

}  // namespace gpuprof::decode
