#include "tune/files.hpp"

#include <fcntl.h>
#include <fmt/chrono.h>
#include <unistd.h>

#include <nlohmann/json.hpp>

#include "common/text.hpp"

template <class Value>
struct nlohmann::adl_serializer<std::optional<Value>> {
  static void to_json(json& out, const std::optional<Value>& value) { out = value ? json(*value) : json(); }
  static void from_json(const json& in, std::optional<Value>& value) {
    value = in.is_null() ? std::nullopt : std::optional(in.get<Value>());
  }
};

namespace gpuprof::tune {

using nlohmann::json;

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Slot, parameter, offset, bytes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Constant, slot, bits, type)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Variant, block, constants, read_only, written, indexes, min_blocks,
                                   max_registers, carve_out, has_fast_maths)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TunedKernel, symbol, code, target, gpu, parameter_bytes, block, variant)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Gain, speedup, low, high, before, after)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Trial, configuration, verdict, detail, binary, measurements,
                                   compile_seconds, spent_seconds, time)

// The gain's fields lie beside the others.
void to_json(json& out, const KernelResult& kernel) {
  out = kernel.gain;
  out.update({{"name", kernel.name},
              {"file", kernel.file},
              {"line", kernel.line},
              {"launches", kernel.launches},
              {"total_s", kernel.seconds},
              {"share", kernel.share},
              {"tries", kernel.tries},
              {"reason", kernel.reason},
              {"changes", kernel.changes},
              {"winner", kernel.winner}});
}

void from_json(const json& in, KernelResult& kernel) {
  kernel = {in.at("name"),     in.at("file"),    in.at("line"),
            in.at("launches"), in.at("total_s"), in.at("share"),
            in.at("tries"),    in.at("reason"),  in,
            in.at("changes")};
  in.at("winner").get_to(kernel.winner);
}

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Tuning, gpu, kernels, parameters, objective, objective_gain, program,
                                   notes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(SurveyedKernel, result, symbol, process, gpu, block, chosen_launches,
                                   arguments, varies, ptx, budget_seconds, id, modules)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Task, step, folder, patterns, tolerance, run_seconds, kernels)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Use, set_up_seconds, launches)

namespace {

constexpr const char* kFormat = "gpuprof tune";
constexpr int kVersion = 1;
constexpr uintmax_t kMaxFileBytes = 16U << 20U;
constexpr int kMaxDepth = 16;

std::string text_of_json(const json& value, int indent = -1) {
  return value.dump(indent, ' ', false, json::error_handler_t::replace);
}

// What a launch reads and a build writes depends on these.
void check_winner(const TunedKernel& kernel) {
  const Variant& variant = kernel.variant;
  std::vector<Slot> slots = variant.read_only;
  slots.insert(slots.end(), variant.written.begin(), variant.written.end());
  slots.insert(slots.end(), variant.indexes.begin(), variant.indexes.end());
  for (const Constant& constant : variant.constants) slots.push_back(constant.slot);
  for (const auto& [parameter, offset, bytes] : slots) {
    if (parameter >= kernel.parameter_bytes.size() || bytes == 0 || bytes > sizeof(uint64_t) ||
        uint64_t{offset} + bytes > kernel.parameter_bytes[parameter])
      throw std::runtime_error("a winner names an argument that its kernel does not have");
  }
  const auto fits = [](uint32_t threads) { return threads > 0 && threads <= 1024; };
  if (!std::ranges::all_of(variant.block, fits) || !fits(volume_of(variant.block)))
    throw std::runtime_error("a winner's block does not have from 1 to 1024 threads");
}

json t4_value_of(const std::string& value) {
  const json number = json::parse(value, nullptr, false);
  return number.is_number() ? number : json(value);
}

}  // namespace

std::string json_of(const Tuning& tuning) {
  json out = tuning;
  out["format"] = kFormat;
  out["version"] = kVersion;
  return text_of_json(out, 1) + "\n";
}

Tuning read_tuning(const std::filesystem::path& path) {
  const File file(path, O_RDONLY);
  try {
    if (!std::filesystem::is_regular_file(path)) throw std::runtime_error("it is no file");
    if (file.size() > kMaxFileBytes)
      throw std::runtime_error("it has more than " + readable_bytes(kMaxFileBytes));
    const json in = json::parse(read_to_end(file.descriptor()), [](int depth, json::parse_event_t, json&) {
      if (depth > kMaxDepth)
        throw std::runtime_error("it is nested more than " + std::to_string(kMaxDepth) + " deep");
      return true;
    });
    if (!in.is_object() || in.value("format", "") != kFormat)
      throw std::runtime_error("gpuprof tune did not write it");
    if (in.at("version") != kVersion)
      throw std::runtime_error("its version is " + in.at("version").dump() + ", which needs another gpuprof");
    Tuning tuning = in;
    for (const KernelResult& kernel : tuning.kernels) {
      if (kernel.winner) check_winner(*kernel.winner);
    }
    for (const auto& [name, value] : tuning.parameters) {
      if (!is_plain_macro(name, value)) throw std::runtime_error("a parameter is no plain macro");
    }
    return tuning;
  } catch (const std::exception& error) {
    throw std::runtime_error(path.string() + " is no tuning file: " + error.what());
  }
}

std::string t4_of(const std::vector<Trial>& trials, const std::string& objective) {
  const bool is_energy = objective == "energy";
  json results = json::array();
  for (const Trial& trial : trials) {
    json configuration = json::object();
    for (const auto& [name, value] : trial.configuration) configuration[name] = t4_value_of(value);
    json runtimes = json::array();
    for (const double seconds : is_energy ? std::vector<double>() : trial.measurements)
      runtimes.push_back(1e3 * seconds);
    const std::optional<double> cost = trial.cost();
    const char* const measure = is_energy ? "energy" : "time";
    const json measurement = {{"name", measure},
                              {"value", cost ? json(*cost * (is_energy ? 1 : 1e3)) : json(trial.verdict)},
                              {"unit", is_energy ? "J" : "ms"}};
    results.push_back({{"timestamp", fmt::format("{:%F %T}+00:00", fmt::gmtime(trial.time))},
                       {"configuration", configuration},
                       {"times", {{"compilation", 1e3 * trial.compile_seconds}, {"runtimes", runtimes}}},
                       {"invalidity", trial.verdict},
                       {"correctness", cost ? 1 : 0},
                       {"measurements", json::array({measurement})},
                       {"objectives", json::array({measure})}});
  }
  return text_of_json({{"schema_version", "1.0.0"},
                       {"metadata", {{"timeunit", "milliseconds"}}},
                       {"results", results}},
                      1) +
         "\n";
}

std::string json_of(const Trial& trial) { return text_of_json(trial); }
std::string json_of(const TunedKernel& kernel) { return text_of_json(kernel); }
std::string json_of(const Task& task) { return text_of_json(task); }
std::string json_of(const Use& use) { return text_of_json(use); }
std::string json_of(const KernelResult& result) { return text_of_json(result); }
std::string json_of(const std::vector<SurveyedKernel>& kernels) { return text_of_json(kernels); }

template <class Value>
Value parsed(std::string_view text) {
  try {
    return json::parse(text).get<Value>();
  } catch (const json::exception& error) {
    throw std::runtime_error(std::string("a record of tuning is damaged, or of another gpuprof: ") +
                             error.what());
  }
}

template TunedKernel parsed(std::string_view);
template Task parsed(std::string_view);
template Use parsed(std::string_view);
template KernelResult parsed(std::string_view);
template std::vector<SurveyedKernel> parsed(std::string_view);

std::optional<Trial> parse_trial(std::string_view text) {
  try {
    return parsed<Trial>(text);
  } catch (const std::runtime_error&) {
    return {};
  }
}

void write_whole(const std::filesystem::path& path, std::string_view text) {
  // Such as /dev/null, or a link.
  const auto type = std::filesystem::symlink_status(path).type();
  const bool is_special =
      type != std::filesystem::file_type::regular && type != std::filesystem::file_type::not_found;
  const auto part =
      is_special ? path
                 : path.parent_path() / ("." + path.filename().string() + "." + std::to_string(getpid()));
  File(part, O_WRONLY | O_CREAT | O_TRUNC).append(std::as_bytes(std::span(text)));
  if (!is_special) std::filesystem::rename(part, path);
}

}  // namespace gpuprof::tune
