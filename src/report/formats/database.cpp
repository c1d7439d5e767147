#include "report/formats/database.hpp"

#include <sqlite3.h>
#include <unistd.h>

#include <cmath>
#include <set>

#include "common/overloaded.hpp"
#include "common/text.hpp"

namespace gpuprof::report {
namespace {

std::string sql_name(std::string_view name) {
  std::string quoted = "\"";
  for (const char letter : printable(name)) quoted.append(letter == '"' ? 2 : 1, letter);
  return quoted + '"';
}

int bind_cell(sqlite3_stmt* statement, int place, const Cell& cell) {
  const auto real = [&](double value) {
    return std::isfinite(value) ? sqlite3_bind_double(statement, place, value)
                                : sqlite3_bind_null(statement, place);
  };
  return std::visit(
      Overloaded{[&](std::monostate) { return sqlite3_bind_null(statement, place); },
                 [&](bool value) { return sqlite3_bind_int(statement, place, value ? 1 : 0); },
                 [&](uint64_t value) {
                   return value > INT64_MAX
                              ? real(static_cast<double>(value))
                              : sqlite3_bind_int64(statement, place, static_cast<int64_t>(value));
                 },
                 real,
                 [&](const std::string& text) {
                   return sqlite3_bind_text(statement, place, printable(text).c_str(), -1, SQLITE_TRANSIENT);
                 }},
      cell);
}

}  // namespace

void Database::Closer::operator()(sqlite3* connection) const { sqlite3_close_v2(connection); }
void Database::Closer::operator()(sqlite3_stmt* statement) const { sqlite3_finalize(statement); }

// An absolute path is never taken for a URI.
Database::Database(const std::filesystem::path& file)
    : file_(std::filesystem::weakly_canonical(std::filesystem::absolute(file))),
      draft_(file_.string() + '.' + std::to_string(getpid())) {
  if (std::filesystem::exists(file_) && !std::filesystem::is_regular_file(file_))
    throw std::runtime_error("a database must be a regular file, and " + file.string() + " is none");
  sqlite3* connection = nullptr;
  // No one else has the draft, and cluster file systems often have no locks.
  const int result =
      sqlite3_open_v2(draft_.c_str(), &connection, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE, "unix-none");
  connection_.reset(connection);
  check(result);
  execute("PRAGMA journal_mode = OFF; PRAGMA user_version = 1; BEGIN");
}

Database::~Database() {
  std::error_code ignored;
  std::filesystem::remove(draft_, ignored);
}

void Database::check(int result) const {
  if (result != SQLITE_OK && result != SQLITE_DONE)
    throw std::runtime_error("cannot write " + file_.string() + ": " + sqlite3_errmsg(connection_.get()));
}

void Database::execute(const std::string& sql) {
  check(sqlite3_exec(connection_.get(), sql.c_str(), nullptr, nullptr, nullptr));
}

Database::Statement Database::create(const std::string& table, const std::vector<std::string>& columns) {
  execute("CREATE TABLE " + table + " (" + joined(columns, ", ") + ')');
  const std::string sql =
      "INSERT INTO " + table + " VALUES (" + joined(std::vector<std::string>(columns.size(), "?"), ",") + ')';
  sqlite3_stmt* statement = nullptr;
  check(sqlite3_prepare_v2(connection_.get(), sql.c_str(), -1, &statement, nullptr));
  return Statement(statement);
}

void Database::insert(const Statement& statement, const std::vector<Cell>& row) {
  int place = 0;
  for (const Cell& cell : row) check(bind_cell(statement.get(), ++place, cell));
  check(sqlite3_step(statement.get()));
  check(sqlite3_reset(statement.get()));
}

void Database::add(const Table& table) {
  // SQL takes two counters for one if they differ only in case.
  const auto ignoring_case = [](const std::string& first, const std::string& second) {
    return sqlite3_stricmp(first.c_str(), second.c_str()) < 0;
  };
  std::set<std::string, decltype(ignoring_case)> taken;
  std::vector<std::string> columns;
  for (const Field& field : table.row(table.size).fields) {
    std::string name = field.column.name;
    while (!taken.insert(name).second) name += '_';
    columns.push_back(sql_name(name));
  }
  if (columns.empty()) return;
  const Statement statement = create(sql_name(table.name), columns);
  for (size_t i = 0; i < table.size; ++i) {
    std::vector<Cell> row;
    for (Field& field : table.row(i).fields) row.push_back(std::move(field.value));
    insert(statement, row);
  }
}

void Database::commit() {
  execute("COMMIT");
  std::filesystem::rename(draft_, file_);
}

TimelineTables::TimelineTables(const events::Definitions& definitions, Database& database)
    : definitions_(definitions),
      database_(database),
      tracks_(database.create("tracks", {"id INTEGER PRIMARY KEY", "name", "kind", "process", "rank"})),
      names_(
          database.create("names", {"id INTEGER PRIMARY KEY", "name", "kind", "paradigm", "file", "line"})),
      slices_(database.create(
          "slice_rows", {"id INTEGER PRIMARY KEY", "track", "name_id", "depth", "start_ns", "end_ns", "flow",
                         "bytes", "blocks", "threads_per_block", "registers", "calls"})),
      counts_(database.create("slice_counts", {"slice", "name", "value"})),
      messages_(
          database.create("message_flows", {"sender", "send_ns", "receiver", "receive_ns", "bytes", "tag"})),
      readings_(database.create("readings", {"track", "name", "time_ns", "value"})) {
  database.execute(
      "CREATE VIEW slices AS SELECT slice_rows.*, name, kind, paradigm, end_ns - start_ns AS duration_ns "
      "FROM slice_rows JOIN names ON names.id = name_id;"
      "CREATE INDEX flows ON slice_rows (flow) WHERE flow IS NOT NULL");
}

void TimelineTables::begin_location(const events::Location& location) {
  static const events::LocationGroup unknown;
  const auto found = definitions_.groups.find(definitions_.process_of(location));
  const events::LocationGroup& process = found != definitions_.groups.end() ? found->second : unknown;
  track_ids_.emplace(location.id, track_ids_.size() + 1);
  database_.insert(tracks_, {track_ids_.size(), location.name,
                             std::string(events::kLocationKindNames.at(static_cast<size_t>(location.kind))),
                             process.name, cell_of(process.rank)});
}

uint64_t TimelineTables::id_of(const events::Region& region) {
  const auto [entry, is_new] = name_ids_.try_emplace(&region, name_ids_.size() + 1);
  if (is_new) {
    const bool has_source = region.source.line != 0;
    database_.insert(
        names_, {entry->second, region.name,
                 std::string(events::kRegionKindNames.at(static_cast<size_t>(region.kind))),
                 std::string(events::kParadigmNames.at(static_cast<size_t>(region.paradigm))),
                 cell_if(has_source, region.source.file), cell_if(has_source, uint64_t{region.source.line})});
  }
  return entry->second;
}

void TimelineTables::add(const analysis::Slice& slice) {
  const auto if_known = [](uint64_t value) { return cell_if(value != 0, value); };
  const analysis::SliceDetails& details = slice.details;
  database_.insert(
      slices_, {++slice_id_, track_ids_.size(), id_of(*slice.region), uint64_t{slice.depth}, slice.start,
                slice.end, cell_of(slice.flow), if_known(details.bytes), if_known(details.blocks),
                if_known(details.threads_per_block), if_known(details.registers), if_known(details.calls)});
  for (const auto& [name, value] : slice.counts) database_.insert(counts_, {slice_id_, *name, value});
}

void TimelineTables::add(const analysis::MessageFlow& message) {
  const auto& known = message.send ? message.send : message.receive;
  if (!known) return;
  std::vector<Cell> row;
  for (const auto& end : {message.send, message.receive}) {
    row.push_back(end ? Cell(track_ids_.at(end->location)) : Cell());
    row.push_back(end ? Cell(end->time) : Cell());
  }
  row.insert(row.end(), {known->bytes, uint64_t{known->tag}});
  database_.insert(messages_, row);
}

void TimelineTables::add_reading(const std::string& track, analysis::Nanoseconds time, double value) {
  database_.insert(readings_, {track_ids_.size(), track, time, value});
}

}  // namespace gpuprof::report
