#pragma once

#include "events/process_sink.hpp"
#include "profile/builder.hpp"

namespace gpuprof::profile {

// Gives a Builder the decoder's events, with the definitions that reading their trace would. The events of
// all locations must come in the order of time, from one thread.
class ProcessSink final : public events::ProcessSink {
 public:
  ProcessSink();

  std::unique_ptr<events::LocationSink> open(events::LocationLayout& location) override;
  // It takes no more events then.
  Profile take();

 private:
  class Location;

  size_t count_definitions() const {
    return size_t{tables.strings.size()} + tables.attributes.size() + tables.regions.size() +
           tables.source_lines.size() + tables.metrics.size() + tables.communicators.size();
  }
  void copy_new_definitions();

  events::Definitions definitions_;
  size_t copied_ = 0;
  Builder builder_{definitions_};
  // By the builder's index.
  std::vector<const events::LocationLayout*> locations_;
};

}  // namespace gpuprof::profile
