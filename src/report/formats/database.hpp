// A run as an SQLite database. docs/export.md has its schema.
#pragma once

#include <filesystem>

#include "analysis/timeline/slicer.hpp"
#include "report/tables/table.hpp"

struct sqlite3;
struct sqlite3_stmt;

namespace gpuprof::report {

// The file is replaced only by commit().
class Database {
 public:
  struct Closer {
    void operator()(sqlite3* connection) const;
    void operator()(sqlite3_stmt* statement) const;
  };
  using Statement = std::unique_ptr<sqlite3_stmt, Closer>;

  explicit Database(const std::filesystem::path& file);
  ~Database();
  Database(const Database&) = delete;
  Database& operator=(const Database&) = delete;

  void add(const Table& table);
  void execute(const std::string& sql);
  // Gives the statement that inserts a row. A column is its name in SQL, with any type.
  Statement create(const std::string& table, const std::vector<std::string>& columns);
  void insert(const Statement& statement, const std::vector<Cell>& row);
  void commit();

 private:
  void check(int result) const;

  std::filesystem::path file_;
  std::filesystem::path draft_;
  std::unique_ptr<sqlite3, Closer> connection_;
};

class TimelineTables final : public analysis::SliceSink {
 public:
  TimelineTables(const events::Definitions& definitions, Database& database);

  void begin_location(const events::Location& location) override;
  void add(const analysis::Slice& slice) override;
  void add(const analysis::MessageFlow& message) override;
  void add_reading(const std::string& track, analysis::Nanoseconds time, double value) override;

 private:
  uint64_t id_of(const events::Region& region);

  const events::Definitions& definitions_;
  Database& database_;
  Database::Statement tracks_, names_, slices_, counts_, messages_, readings_;
  std::unordered_map<const events::Region*, uint64_t> name_ids_;
  std::unordered_map<events::LocationId, uint64_t> track_ids_;
  uint64_t slice_id_ = 0;
};

}  // namespace gpuprof::report
