// Tuning's values as JSON. docs/tuning.md describes the tuning file.
#pragma once

#include <filesystem>

#include "tune/search/journal.hpp"
#include "tune/tuning.hpp"

namespace gpuprof::tune {

inline constexpr const char* kUsualTuningFile = "gpuprof-tuning.json";

std::string json_of(const Tuning& tuning);
// Throws std::runtime_error, with the file's name and the cause.
Tuning read_tuning(const std::filesystem::path& path);

// In the form of Kernel Tuner's results.
std::string t4_of(const std::vector<Trial>& trials, const std::string& objective);

// These have one line, and last no longer than a search or the program that they are built into.
std::string json_of(const Trial& trial);
std::optional<Trial> parse_trial(std::string_view text);
std::string json_of(const TunedKernel& kernel);
std::string json_of(const Task& task);
std::string json_of(const Use& use);
std::string json_of(const KernelResult& result);
std::string json_of(const std::vector<SurveyedKernel>& kernels);
// For the last five. Throws std::runtime_error.
template <class Value>
Value parsed(std::string_view text);

// A reader never finds a part of it.
void write_whole(const std::filesystem::path& path, std::string_view text);

}  // namespace gpuprof::tune
