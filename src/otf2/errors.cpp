#include "otf2/errors.hpp"

#include <array>
#include <cstdio>
#include <string>
#include <utility>

namespace gpuprof::otf2 {
namespace {

// OTF2 reports a failure once at each level on its way up. The first report has the cause.
thread_local std::string first_complaint;

OTF2_ErrorCode remember(void* /*unused*/, const char* /*file*/, uint64_t /*line*/, const char* /*function*/,
                        OTF2_ErrorCode code, const char* format, va_list arguments) {
  if (code > OTF2_SUCCESS && first_complaint.empty()) {
    std::array<char, 1024> text{};
    if (format != nullptr) std::vsnprintf(text.data(), text.size(), format, arguments);
    first_complaint = std::string(OTF2_Error_GetDescription(code)) + ": " + text.data();
  }
  return code;
}

}  // namespace

void capture_otf2_errors() {
  OTF2_Error_RegisterCallback(remember, nullptr);
  first_complaint.clear();
}

void throw_otf2_error(const char* call, OTF2_ErrorCode code) {
  const std::string cause = std::exchange(first_complaint, "");
  throw Otf2Error((cause.empty() ? OTF2_Error_GetDescription(code) : cause) + " (in " + call + ")");
}

void throw_if_otf2_complained(const char* call) {
  if (!first_complaint.empty()) throw_otf2_error(call, OTF2_ERROR_INVALID);
}

}  // namespace gpuprof::otf2
