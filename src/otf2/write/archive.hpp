#pragma once

#include <filesystem>
#include <span>
#include <string>

#include "events/process_sink.hpp"

namespace gpuprof::otf2 {

// An OTF2 archive being written. Threads may write the events of different locations at once.
// After a failure it is left as it is: OTF2 can crash while it closes an archive that it could not write.
class Archive {
 public:
  // Any number of parts may write events into one folder, which must exist. They write no definitions.
  enum class Role { whole, part };
  Archive(const std::filesystem::path& folder, Role role);
  ~Archive();

  class Process final : public events::ProcessSink {
   public:
    Process(Archive& archive, uint32_t rank) : archive_(archive) { layout.rank = rank; }
    std::unique_ptr<events::LocationSink> open(events::LocationLayout& location) override;

   private:
    Archive& archive_;
  };

  // For a whole archive: each process once its events are there, and then the definitions of all.
  void add(events::ProcessSink&& process);
  const std::vector<events::ProcessLayout>& processes() const;
  void write_definitions(uint32_t mpi_ranks, std::span<const std::string> gaps,
                         std::span<const std::string> notes);
  void close();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace gpuprof::otf2
