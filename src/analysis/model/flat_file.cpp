#include "analysis/model/flat_file.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <cmath>
#include <nlohmann/json.hpp>
#include <set>

#include "common/file.hpp"
#include "common/text.hpp"

namespace gpuprof::analysis::model {
namespace {

using nlohmann::json;

constexpr uint64_t kMaxBytes = uint64_t{1} << 20U;
// Between these, no term of the equations can overflow.
constexpr double kLeast = 1e-9;
constexpr double kGreatest = 1e15;

[[noreturn]] void refuse(const std::string& fault) { throw std::runtime_error(fault); }

// By itself the parser would keep the last of two fields with one name.
json parse_flat_object(const std::string& text) {
  std::set<std::string> names;
  std::string field;
  const auto check = [&](int depth, json::parse_event_t event, const json& parsed) {
    using Event = json::parse_event_t;
    if (depth == 0 && (event == Event::array_start || event == Event::value))
      refuse("it must be one JSON object");
    if (depth > 0 && (event == Event::array_start || event == Event::object_start))
      refuse(field + " holds a list or an object, but nothing in this file may be nested");
    if (event == Event::key) {
      field = parsed.get<std::string>();
      if (!names.insert(field).second) refuse(field + " is given twice");
    }
    return true;
  };
  if (starts_with_any(text, {"\xff\xfe", "\xfe\xff"})) refuse("it is UTF-16; save it as UTF-8");
  try {
    return json::parse(text, check);
  } catch (const json::exception& error) {
    const std::string_view what = error.what();
    refuse(std::string(what.substr(what.find(' ') + 1)));
  }
}

int version_of(const json& object, int version) {
  if (!object.contains("version")) refuse(fmt::format("it lacks \"version\": {}", version));
  if (!object["version"].is_number()) refuse("version must be a number, and not " + object["version"].dump());
  for (int known = 1; known <= version; ++known) {
    if (object["version"] == known) return known;
  }
  refuse(fmt::format("its version is {}, and this gpuprof reads {}version {}", object["version"].dump(),
                     version > 1 ? "up to " : "", version));
}

void check_names(const json& object, std::span<const NumberField> fields, int version, bool has_name) {
  std::vector<std::string_view> known = {"version", "description"};
  std::vector<std::string> missing;
  if (has_name) known.emplace_back("name");
  if (has_name && !object.contains("name")) missing.emplace_back("name");
  for (const NumberField& field : fields) {
    known.push_back(field.name);
    if (field.since <= version && !object.contains(field.name)) missing.emplace_back(field.name);
  }
  for (const auto& item : object.items()) {
    if (std::ranges::count(known, item.key()) == 0)
      refuse(fmt::format("there is no field \"{}\"; did you mean {}?", item.key(),
                         nearest(lower_case(item.key()), known)));
  }
  if (!missing.empty()) refuse("it lacks " + joined(missing, ", "));
}

double number_of(const NumberField& field, const json& value) {
  if (!value.is_number()) refuse(fmt::format("{} must be a number, and not {}", field.name, value.dump()));
  const double number = value.get<double>();
  const bool is_whole = field.range == Range::whole;
  const bool may_be_zero = field.range == Range::zero_or_positive;
  const double least = is_whole || field.range == Range::one_or_more ? 1 : kLeast;
  if (may_be_zero && number == 0) return 0;
  if (number < least || number > kGreatest || (is_whole && number != std::floor(number)))
    refuse(fmt::format("{} must be {}a {}number from {:g} to {:g}, and not {}", field.name,
                       may_be_zero ? "0 or " : "", is_whole ? "whole " : "", least, kGreatest, value.dump()));
  return number;
}

}  // namespace

void parse_flat_file(const std::string& text, int version, std::span<const NumberField> fields,
                     std::string* name) {
  const json object = parse_flat_object(text);
  check_names(object, fields, version_of(object, version), name != nullptr);
  for (const NumberField& field : fields) {
    if (object.contains(field.name)) *field.value = number_of(field, object[std::string(field.name)]);
  }
  if (name == nullptr) return;
  if (!object["name"].is_string()) refuse("name must be text, and not " + object["name"].dump());
  *name = object["name"].get<std::string>();
}

std::string flat_file_text(const std::filesystem::path& file) {
  const File in(file, O_RDONLY | O_NONBLOCK);
  if (!std::filesystem::is_regular_file(file)) refuse("it is not a file");
  if (in.size() > kMaxBytes) refuse("it is larger than 1 MiB");
  return read_to_end(in.descriptor());
}

}  // namespace gpuprof::analysis::model
