// Each type lists its fields once, for both writing and reading.

#include "profile/json.hpp"

#include <charconv>
#include <cmath>
#include <nlohmann/json.hpp>
#include <stdexcept>

#include "common/text.hpp"

namespace gpuprof::profile {
namespace {

using nlohmann::json;

constexpr const char* kFormat = "gpuprof profile";
constexpr uint64_t kVersion = 1;
constexpr int kMaxNesting = 16;

// Calls `field` with the name and the member pointer of each field.
template <class T, class Field>
void for_each_field(Field field) {
#define FIELD(name) field(#name, &T::name)
  if constexpr (std::is_same_v<T, Spread>) {
    FIELD(least), FIELD(greatest);
  } else if constexpr (std::is_same_v<T, Delay>) {
    FIELD(calls), FIELD(sum);
  } else if constexpr (std::is_same_v<T, Count>) {
    FIELD(inclusive), FIELD(exclusive);
  } else if constexpr (std::is_same_v<T, Measures>) {
    FIELD(calls), FIELD(inclusive), FIELD(exclusive), FIELD(duration), FIELD(bytes), FIELD(counts);
    FIELD(gpu_idle), FIELD(blocks), FIELD(threads_per_block), FIELD(registers), FIELD(host_waited);
    FIELD(launch_delay), FIELD(notice_delay), FIELD(serialised), FIELD(overlapped), FIELD(pageable_bytes);
    FIELD(kernel_counts), FIELD(energy), FIELD(static_shared_bytes), FIELD(dynamic_shared_bytes);
    FIELD(sums), FIELD(parts), FIELD(forks), FIELD(geometries), FIELD(predecessor);
  } else if constexpr (std::is_same_v<T, Predecessor>) {
    FIELD(hash), FIELD(lead);
  } else if constexpr (std::is_same_v<T, LaunchGroup>) {
    FIELD(geometry), FIELD(calls), FIELD(ticks), FIELD(kernel_counts), FIELD(samples);
  } else if constexpr (std::is_same_v<T, Geometry>) {
    FIELD(blocks), FIELD(threads_per_block), FIELD(registers), FIELD(shared_bytes);
  } else if constexpr (std::is_same_v<T, SampledLaunch>) {
    FIELD(number), FIELD(ticks);
  } else if constexpr (std::is_same_v<T, InstructionProfile>) {
    FIELD(line), FIELD(code), FIELD(routine), FIELD(executions), FIELD(thread_executions);
    FIELD(sectors), FIELD(ideal_sectors), FIELD(wavefronts), FIELD(ideal_wavefronts);
  } else if constexpr (std::is_same_v<T, events::MachineInstruction>) {
    FIELD(architecture), FIELD(offset), FIELD(low), FIELD(high);
  } else if constexpr (std::is_same_v<T, Part>) {
    FIELD(calls), FIELD(ticks), FIELD(sums);
  } else if constexpr (std::is_same_v<T, KernelCount>) {
    FIELD(values), FIELD(sum), FIELD(ticks), FIELD(weighted), FIELD(is_additive);
  } else if constexpr (std::is_same_v<T, Energy>) {
    FIELD(joules), FIELD(ticks);
  } else if constexpr (std::is_same_v<T, LineProfile>) {
    FIELD(kernel), FIELD(source), FIELD(counts);
  } else if constexpr (std::is_same_v<T, HostLine>) {
    FIELD(region), FIELD(source), FIELD(inclusive), FIELD(exclusive), FIELD(blocked), FIELD(gpu_idle);
  } else if constexpr (std::is_same_v<T, Sampling>) {
    FIELD(clock), FIELD(period_ns), FIELD(samples), FIELD(incomplete);
  } else if constexpr (std::is_same_v<T, MultiprocessorLoad>) {
    FIELD(blocks), FIELD(busy);
  } else if constexpr (std::is_same_v<T, BlockProfile>) {
    FIELD(kernel), FIELD(process), FIELD(launches), FIELD(blocks), FIELD(span), FIELD(waves), FIELD(tail);
    FIELD(idle_in_tail), FIELD(durations), FIELD(loads);
  } else if constexpr (std::is_same_v<T, events::SourceLine>) {
    FIELD(file), FIELD(line);
  } else if constexpr (std::is_same_v<T, events::Region>) {
    FIELD(name), FIELD(mangled_name), FIELD(kind), FIELD(source), FIELD(last_line), FIELD(is_throttled),
        FIELD(paradigm), FIELD(role);
  } else if constexpr (std::is_same_v<T, Path>) {
    FIELD(parent), FIELD(region), FIELD(on_gpu), FIELD(launch_line);
  } else if constexpr (std::is_same_v<T, PathMeasures>) {
    FIELD(path), FIELD(measures);
  } else if constexpr (std::is_same_v<T, Statistics>) {
    FIELD(count), FIELD(least), FIELD(greatest), FIELD(mean), FIELD(squared_deviations);
  } else if constexpr (std::is_same_v<T, LocationProfile>) {
    FIELD(name), FIELD(process), FIELD(kind), FIELD(events), FIELD(paths), FIELD(values), FIELD(creator),
        FIELD(created_in);
  } else if constexpr (std::is_same_v<T, GpuUse>) {
    FIELD(name), FIELD(busy), FIELD(idle), FIELD(computing);
  } else if constexpr (std::is_same_v<T, Traffic>) {
    FIELD(receiver), FIELD(messages), FIELD(bytes);
  } else if constexpr (std::is_same_v<T, Process>) {
    FIELD(name), FIELD(host), FIELD(pid), FIELD(rank), FIELD(begin), FIELD(length), FIELD(is_cut_short),
        FIELD(metadata);
    FIELD(gpus), FIELD(sent), FIELD(ranks_in_job), FIELD(sampling), FIELD(arguments);
  } else {
    FIELD(creator), FIELD(ticks_per_second), FIELD(length), FIELD(gaps), FIELD(notes), FIELD(counters);
    FIELD(regions), FIELD(paths), FIELD(processes), FIELD(locations), FIELD(lines), FIELD(blocks);
    FIELD(host_lines);
    FIELD(instructions);
  }
#undef FIELD
}

const auto& names_of(events::RegionKind /*kind*/) { return events::kRegionKindNames; }
const auto& names_of(events::Paradigm /*paradigm*/) { return events::kParadigmNames; }
const auto& names_of(events::RegionRole /*role*/) { return events::kRegionRoleNames; }
const auto& names_of(events::LocationKind /*kind*/) { return events::kLocationKindNames; }

template <class T>
concept List = std::is_same_v<T, std::vector<typename T::value_type>>;
template <class T>
concept Map = requires {
  typename T::mapped_type;
};
template <class T>
concept Optional = std::is_same_v<T, std::optional<typename T::value_type>>;

// Whether a field has the value that a reader gives it when it is left out.
template <class T>
bool is_same(const T& value, const T& usual) {
  if constexpr (List<T> || Map<T>) {
    return value.empty();
  } else if constexpr (std::is_enum_v<T>) {
    return false;
  } else if constexpr (std::equality_comparable<T>) {
    return value == usual;
  } else {
    bool same = true;
    for_each_field<T>([&](const char*, auto member) { same &= is_same(value.*member, usual.*member); });
    return same;
  }
}

// A name is any bytes, and JSON's strings are not.
json encode_text(const std::string& text) {
  if (printable(text) == text) return text;
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string hex;
  for (const uint8_t byte : text) hex += {kDigits[byte >> 4U], kDigits[byte & 15U]};
  return json::object({{"hex", hex}});
}

template <class T>
json encode(const T& value) {
  if constexpr (std::is_same_v<T, std::string>) {
    return encode_text(value);
  } else if constexpr (std::is_same_v<T, double>) {
    if (std::isfinite(value)) return value;
    return std::isnan(value) ? "nan" : value > 0 ? "inf" : "-inf";
  } else if constexpr (std::is_arithmetic_v<T>) {
    return value;
  } else if constexpr (std::is_enum_v<T>) {
    return names_of(value).at(static_cast<size_t>(value));
  } else if constexpr (Optional<T>) {
    return *value;
  } else if constexpr (List<T>) {
    json list = json::array();
    for (const auto& item : value) list.push_back(encode(item));
    return list;
  } else if constexpr (Map<T>) {
    json list = json::array();
    for (const auto& [name, item] : value) list.push_back(json::array({encode(name), encode(item)}));
    return list;
  } else {
    static const T usual{};
    json object = json::object();
    for_each_field<T>([&](const char* name, auto member) {
      if (!is_same(value.*member, usual.*member)) object[name] = encode(value.*member);
    });
    return object;
  }
}

void require(bool holds, const char* field, const char* kind) {
  if (!holds) throw std::runtime_error(std::string("it is damaged: \"") + field + "\" is not " + kind);
}

std::string decode_text(const json& from, const char* field) {
  if (from.is_string()) return from.get<std::string>();
  require(from.is_object() && from.contains("hex") && from["hex"].is_string(), field, "text");
  const auto& hex = from["hex"].get_ref<const std::string&>();
  require(hex.size() % 2 == 0, field, "text");
  std::string text;
  for (const char* digits = hex.data(); digits != hex.data() + hex.size(); digits += 2) {
    uint8_t byte = 0;
    require(std::from_chars(digits, digits + 2, byte, 16).ptr == digits + 2, field, "text");
    text += static_cast<char>(byte);
  }
  return text;
}

double decode_number(const json& from, const char* field) {
  if (from.is_number()) return from.get<double>();
  const std::string word = from.is_string() ? from.get<std::string>() : "";
  require(word == "nan" || word == "inf" || word == "-inf", field, "a number");
  return std::stod(word);
}

// Fields that this version does not know are passed over.
template <class T>
void decode(const json& from, const char* field, T& value) {
  if constexpr (std::is_same_v<T, std::string>) {
    value = decode_text(from, field);
  } else if constexpr (std::is_same_v<T, double>) {
    value = decode_number(from, field);
  } else if constexpr (std::is_same_v<T, bool>) {
    require(from.is_boolean(), field, "true or false");
    value = from.get<bool>();
  } else if constexpr (std::is_unsigned_v<T>) {
    require(from.is_number_unsigned() && from.get<uint64_t>() <= std::numeric_limits<T>::max(), field,
            "a whole number in its range");
    value = from.get<T>();
  } else if constexpr (std::is_enum_v<T>) {
    const auto& names = names_of(value);
    const auto found = std::ranges::find(names, decode_text(from, field));
    require(found != names.end(), field, "a known kind");
    value = static_cast<T>(found - names.begin());
  } else if constexpr (Optional<T>) {
    decode(from, field, value.emplace());
  } else if constexpr (List<T>) {
    require(from.is_array(), field, "a list");
    value = T(from.size());
    for (size_t i = 0; i < value.size(); ++i) decode(from[i], field, value[i]);
  } else if constexpr (Map<T>) {
    require(from.is_array(), field, "a list");
    for (const json& pair : from) {
      require(pair.is_array() && pair.size() == 2, field, "a list of pairs");
      decode(pair[1], field, value[decode_text(pair[0], field)]);
    }
  } else {
    require(from.is_object(), field, "an object");
    for_each_field<T>([&](const char* name, auto member) {
      if (const auto found = from.find(name); found != from.end()) decode(*found, name, value.*member);
    });
  }
}

// The parser has no limit of its own, and takes far more memory for a bracket than the file does.
void refuse_deep_nesting(std::string_view text) {
  int depth = 0;
  bool in_string = false;
  for (size_t i = 0; i < text.size(); ++i) {
    const char letter = text[i];
    if (letter == '"') in_string = !in_string;
    if (in_string) {
      i += letter == '\\' ? 1 : 0;
    } else if (letter == ']' || letter == '}') {
      --depth;
    } else if ((letter == '[' || letter == '{') && ++depth > kMaxNesting) {
      throw std::runtime_error("it is damaged: it nests deeper than " + std::to_string(kMaxNesting));
    }
  }
}

}  // namespace

std::string to_json(const Profile& profile) {
  json file = encode(profile);
  file["format"] = kFormat;
  file["version"] = kVersion;
  return file.dump() + '\n';
}

Profile from_json(std::string_view text) {
  refuse_deep_nesting(text);
  json file;
  try {
    file = json::parse(text);
  } catch (const json::parse_error& error) {
    throw std::runtime_error("it is damaged: it is not JSON from byte " + std::to_string(error.byte));
  } catch (const json::exception&) {
    throw std::runtime_error("it is damaged: a number is out of range");
  }
  if (!file.is_object() || file["format"] != kFormat) throw std::runtime_error("it is not a gpuprof profile");
  uint64_t version = 0;
  decode(file["version"], "version", version);
  if (version > kVersion) {
    throw std::runtime_error("it has profile format " + std::to_string(version) +
                             ", and this gpuprof reads up to " + std::to_string(kVersion));
  }
  Profile profile;
  decode(file, "the profile", profile);
  for (size_t i = 0; i < profile.regions.size(); ++i) {
    if (!file["regions"][i].contains("paradigm")) events::infer_paradigm(profile.regions[i]);
  }
  return profile;
}

}  // namespace gpuprof::profile
