#include "runtime/storage/write_log.hpp"

#include <absl/strings/str_replace.h>
#include <fcntl.h>
#include <sqlite3.h>
#include <xxhash.h>

#include "runtime/core/error.hpp"
#include "runtime/core/file.hpp"
#include "runtime/core/fork.hpp"
#include "runtime/core/text.hpp"

namespace shoal {
namespace {

/// A process's connections share one mapping of SQLite's shared memory, and the first makes it
/// read-only or not. So a writer must not connect while a reader is connected.
std::mutex& connection_mutex() { return fork_safe_mutex<WriteLog>(); }

constexpr const char* first_read = "SELECT max(version) FROM writes";

sqlite3_int64 checksum(std::uint64_t version, std::string_view record) {
  return static_cast<sqlite3_int64>(XXH3_64bits_withSeed(record.data(), record.size(), version));
}

}  // namespace

WriteLog::WriteLog(std::filesystem::path path, Mode mode)
    : turn_(connection_mutex()), path_(std::move(path)), database_(nullptr, sqlite3_close) {
  if (!exists(path_)) {
    if (mode != Mode::create) fail_damaged(path_, "it is missing");
    // SQLite would deny the group writing, whatever the umask. Its side files take this one's mode.
    const File empty(path_, O_WRONLY | O_CREAT);
  }
  const std::string escaped =
      absl::StrReplaceAll(path_.string(), {{"%", "%25"}, {"?", "%3f"}, {"#", "%23"}});
  // A reader leaves SQLite's shared memory alone, unless a copy of the directory lost that file.
  // Nor can SQLite read so if a writer died between the header of its WAL and the first frame.
  constexpr std::uintmax_t wal_header_bytes = 32;
  std::error_code no_wal;
  const bool passive =
      mode == Mode::read && std::filesystem::exists(path_.string() + "-shm") &&
      std::filesystem::file_size(path_.string() + "-wal", no_wal) != wal_header_bytes;
  const std::string uri = "file://" + escaped + (passive ? "?readonly_shm=1" : "");
  const int access =
      mode == Mode::read ? SQLITE_OPEN_READONLY : SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE;
  sqlite3* opened = nullptr;
  const int status = sqlite3_open_v2(uri.c_str(), &opened, access | SQLITE_OPEN_URI, nullptr);
  database_.reset(opened);
  check(status);
  sqlite3_busy_timeout(opened, 10'000);
  // SQLite's two side files stay after closing: a reader with no write permission needs them.
  int persist = 1;
  sqlite3_file_control(opened, "main", SQLITE_FCNTL_PERSIST_WAL, &persist);
  if (mode == Mode::read) {
    // SQLite does not itself wait for a writer that is still setting up its shared memory.
    constexpr int tries = 200;
    for (int i = 0; i < tries &&
                    sqlite3_exec(opened, first_read, nullptr, nullptr, nullptr) == SQLITE_READONLY;
         ++i) {
      sqlite3_sleep(10);
    }
    return;
  }
  if (mode == Mode::create) {
    execute(
        "PRAGMA page_size = 16384; PRAGMA auto_vacuum = FULL; PRAGMA journal_mode = WAL;"
        "CREATE TABLE IF NOT EXISTS writes (version INTEGER PRIMARY KEY, checksum INTEGER, record "
        "BLOB)");
  }
  execute(
      "PRAGMA synchronous = FULL; PRAGMA secure_delete = OFF; PRAGMA journal_size_limit = "
      "33554432");
  execute(first_read);
  turn_.unlock();
}

void WriteLog::check(int status) const {
  if (status == SQLITE_OK || status == SQLITE_ROW || status == SQLITE_DONE) return;
  const std::string cause = printable(sqlite3_errmsg(database_.get()));
  // Shoal's statements are fixed, so a plain error means that the table is not as it was made.
  if (status == SQLITE_CORRUPT || status == SQLITE_NOTADB || status == SQLITE_ERROR)
    fail_damaged(path_, cause);
  fail(Errc::io_error, "Cannot use {}: {}.", printable(path_.string()), cause);
}

WriteLog::Statement WriteLog::prepare(const char* sql) const {
  sqlite3_stmt* statement = nullptr;
  check(sqlite3_prepare_v2(database_.get(), sql, -1, &statement, nullptr));
  return {statement, sqlite3_finalize};
}

void WriteLog::execute(const std::string& sql) const {
  check(sqlite3_exec(database_.get(), sql.c_str(), nullptr, nullptr, nullptr));
}

void WriteLog::append(std::uint64_t first, const std::vector<std::string_view>& records) {
  // One statement, so that it is one transaction.
  std::string sql = first == 0 ? "REPLACE" : "INSERT";
  sql += " INTO writes VALUES (?, ?, ?)";
  for (std::size_t i = 1; i < records.size(); ++i) sql += ", (?, ?, ?)";
  const Statement insert = prepare(sql.c_str());
  int parameter = 0;
  for (std::uint64_t version = first; const std::string_view record : records) {
    check(sqlite3_bind_int64(insert.get(), ++parameter, static_cast<sqlite3_int64>(version)));
    check(sqlite3_bind_int64(insert.get(), ++parameter, checksum(version++, record)));
    check(sqlite3_bind_blob64(insert.get(), ++parameter, record.data(), record.size(),
                              SQLITE_STATIC));
  }
  check_commit(sqlite3_step(insert.get()));
}

std::string WriteLog::header() const {
  auto found = records(0, 0);
  if (found.empty()) fail_damaged(path_, "it lacks the server's identity");
  return std::move(found[0]);
}

void WriteLog::check_commit(int status) const {
  // The change may be whole in the file although the sync after it failed.
  if (status == SQLITE_IOERR && sqlite3_extended_errcode(database_.get()) != SQLITE_IOERR_WRITE) {
    fail(Errc::outcome_unknown, "Cannot sync {}: {}.", printable(path_.string()),
         sqlite3_errmsg(database_.get()));
  }
  check(status);
}

WriteLog::Rows WriteLog::records(std::uint64_t first, std::uint64_t last,
                                 std::uint64_t bytes_max) const {
  Rows all;
  const Statement select = prepare(fmt::format("SELECT version, checksum, record FROM writes WHERE "
                                               "version BETWEEN {} AND {} ORDER BY version",
                                               first, last)
                                       .c_str());
  std::uint64_t bytes_read = 0;
  int status = SQLITE_OK;
  while ((status = sqlite3_step(select.get())) == SQLITE_ROW) {
    const auto version = static_cast<std::uint64_t>(sqlite3_column_int64(select.get(), 0));
    const auto* bytes = static_cast<const char*>(sqlite3_column_blob(select.get(), 2));
    const std::string_view record(bytes,
                                  static_cast<std::size_t>(sqlite3_column_bytes(select.get(), 2)));
    if (checksum(version, record) != sqlite3_column_int64(select.get(), 1)) {
      fail_damaged(path_, fmt::format("the write of version {} fails its checksum", version));
    }
    all.emplace(version, record);
    bytes_read += record.size();
    if (bytes_read > bytes_max) break;
  }
  check(status);
  return all;
}

void WriteLog::cut_through(std::uint64_t version) {
  const std::string cut = fmt::format("DELETE FROM writes WHERE version BETWEEN 1 AND {}", version);
  const Statement statement = prepare(cut.c_str());
  check_commit(sqlite3_step(statement.get()));
}

}  // namespace shoal
