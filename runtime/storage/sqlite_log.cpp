#include "runtime/storage/sqlite_log.hpp"

#include <absl/strings/str_replace.h>
#include <sqlite3.h>
#include <xxhash.h>

#include <memory>

#include "runtime/core/error.hpp"
#include "runtime/core/file.hpp"
#include "runtime/core/text.hpp"

namespace shoal {
namespace {

std::string uri_of(const std::string& path) {
  // It leaves SQLite's shared memory alone, unless a copy of the directory lost that file. Nor can
  // SQLite read so if a writer died between the header of its WAL and the first frame.
  constexpr std::uintmax_t wal_header_bytes = 32;
  std::error_code no_wal;
  const bool is_passive = std::filesystem::exists(path + "-shm") &&
                          std::filesystem::file_size(path + "-wal", no_wal) != wal_header_bytes;
  return "file://" + absl::StrReplaceAll(path, {{"%", "%25"}, {"?", "%3f"}, {"#", "%23"}}) +
         (is_passive ? "?readonly_shm=1" : "");
}

}  // namespace

std::string take_identity(LogRows& rows, const std::filesystem::path& directory) {
  if (!rows.contains(0)) fail_damaged(directory / "log", "it lacks the server's identity");
  return std::move(rows.extract(0).mapped());
}

bool is_sqlite_log_file(const std::filesystem::path& path) {
  const std::string name = path.filename();
  return name == "log" || name == "log-wal" || name == "log-shm" || name == "log-journal";
}

LogRows read_sqlite_log(const std::filesystem::path& directory) {
  const std::filesystem::path path = absolute(directory / "log");
  if (!exists(path)) fail_damaged(path, "it is missing");
  sqlite3* database = nullptr;
  int status = sqlite3_open_v2(uri_of(path).c_str(), &database,
                               SQLITE_OPEN_READONLY | SQLITE_OPEN_URI, nullptr);
  const std::unique_ptr<sqlite3, int (*)(sqlite3*)> closer(database, sqlite3_close);
  sqlite3_stmt* select = nullptr;
  if (status == SQLITE_OK) {
    sqlite3_busy_timeout(database, 10'000);
    status = sqlite3_prepare_v2(database, "SELECT version, checksum, record FROM writes", -1,
                                &select, nullptr);
  }
  const std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> finalizer(select, sqlite3_finalize);

  LogRows rows;
  while (select != nullptr && (status = sqlite3_step(select)) == SQLITE_ROW) {
    const auto version = static_cast<std::uint64_t>(sqlite3_column_int64(select, 0));
    const auto* bytes = static_cast<const char*>(sqlite3_column_blob(select, 2));
    const std::string_view record(bytes, static_cast<std::size_t>(sqlite3_column_bytes(select, 2)));
    if (XXH3_64bits_withSeed(record.data(), record.size(), version) !=
        static_cast<std::uint64_t>(sqlite3_column_int64(select, 1))) {
      fail_damaged(path, fmt::format("the write of version {} fails its checksum", version));
    }
    rows.emplace(version, record);
  }
  if (status == SQLITE_DONE) return rows;
  const std::string cause = printable(sqlite3_errmsg(database));
  // The statement is fixed, so a plain error means that the table is not as it was made.
  if (status == SQLITE_CORRUPT || status == SQLITE_NOTADB || status == SQLITE_ERROR)
    fail_damaged(path, cause);
  fail(Errc::io_error, "Cannot read {}: {}.", printable(path.string()), cause);
}

}  // namespace shoal
