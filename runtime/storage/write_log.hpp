#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <mutex>
#include <string>

struct sqlite3;
struct sqlite3_stmt;

namespace shoal {

/// The small writes that are not in segments yet, by version, in an SQLite database.
/// One thread uses it at a time. Other processes may read it meanwhile.
class WriteLog {
 public:
  enum class Mode : std::uint8_t { read, write, create };

  /// Reading changes no file, and needs no write permission.
  WriteLog(std::filesystem::path path, Mode mode);

  /// Durable when it returns. After Errc::outcome_unknown the record may be there or not; after
  /// any other error it is not.
  void append(std::uint64_t version, std::string_view record);

  /// Every record, as of one moment. Throws Errc::damaged if one fails its checksum.
  [[nodiscard]] std::map<std::uint64_t, std::string> records() const;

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
