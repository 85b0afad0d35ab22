#pragma once

#include <cstdint>
#include <filesystem>
#include <limits>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

struct sqlite3;
struct sqlite3_stmt;

namespace shoal {

/// The small writes that are not in segments yet, by version, in an SQLite database.
/// One thread uses it at a time. Other processes may read it meanwhile.
class WriteLog {
 public:
  static constexpr std::uint64_t no_limit = std::numeric_limits<std::int64_t>::max();

  /// By version.
  using Rows = std::map<std::uint64_t, std::string>;

  enum class Mode : std::uint8_t { read, write, create };

  /// Reading changes no file, and needs no write permission.
  WriteLog(std::filesystem::path path, Mode mode);

  /// Adds the records of `first` and the versions after it, durably. After Errc::outcome_unknown
  /// they may be there or not; after any other error they are not.
  void append(std::uint64_t first, const std::vector<std::string_view>& records);

  /// A server keeps its identity in the place of version 0, which no cut removes.
  void set_header(std::string_view header) { append(0, {header}); }
  [[nodiscard]] std::string header() const;

  /// The records from `first` to `last`, as of one moment, up to the one that passes `bytes_max`.
  /// Throws Errc::damaged if one fails its checksum.
  [[nodiscard]] Rows records(std::uint64_t first = 1, std::uint64_t last = no_limit,
                             std::uint64_t bytes_max = no_limit) const;

  /// Fails as append does.
  void cut_through(std::uint64_t version);

 private:
  using Statement = std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)>;

  [[nodiscard]] Statement prepare(const char* sql) const;
  void execute(const std::string& sql) const;
  void check(int status) const;
  void check_commit(int status) const;

  std::unique_lock<std::mutex> turn_;
  std::filesystem::path path_;
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> database_;
};

}  // namespace shoal
