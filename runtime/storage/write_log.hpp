#pragma once

#include <limits>

#include "runtime/storage/log_file.hpp"

namespace shoal {

/// The writes that are not in segments yet, by version, in a series of files. A head file says
/// whose they are. One thread uses it at a time. Other processes may read it meanwhile.
class WriteLog {
 public:
  static constexpr std::uint64_t no_limit = std::numeric_limits<std::int64_t>::max();

  enum class Mode : std::uint8_t { read, write };

  /// Verifies all of it. Reading changes no file, and needs no write permission.
  WriteLog(std::filesystem::path directory, Mode mode);

  /// Makes an empty log, in place of any that is there.
  static void create(const std::filesystem::path& directory, std::string_view identity);

  /// Whether create() makes a file of this name.
  [[nodiscard]] static bool is_head_file(const std::filesystem::path& path);

  /// For a reader: finds what was appended since it last looked.
  void catch_up();

  [[nodiscard]] const std::string& identity() const { return identity_; }
  void set_identity(std::string_view identity);

  /// See LogFile::append.
  void append(std::uint64_t first, std::span<const std::string_view> records);

  /// The records from `first` to `last`, up to the sync that passes `bytes_max`.
  [[nodiscard]] LogRows records(std::uint64_t first, std::uint64_t last = no_limit,
                                std::uint64_t bytes_max = no_limit) const;

  /// 0 if it is empty.
  [[nodiscard]] std::uint64_t last() const;

  /// Throws Errc::damaged if it has lost its end, given the version that is in segments.
  void require_whole(std::uint64_t checkpoint) const;

  /// Deletes the files that have nothing later.
  void cut_through(std::uint64_t version);

  /// Also takes those versions out of a file that has later ones. After Errc::outcome_unknown, the
  /// log must not be appended to.
  void erase_through(std::uint64_t version);

  /// Removes the later versions. After an error, the log must be opened again.
  void truncate_after(std::uint64_t version);

  /// Notes in the head how far the log reaches, so that the loss of its end cannot pass for a
  /// crash.
  void note_end() noexcept;

 private:
  [[nodiscard]] std::filesystem::path path_of(std::uint64_t number) const;
  void read_head();

  /// With copies of those records, in place of any file of that number.
  void start_file(std::uint64_t number, std::uint64_t first, std::uint64_t last);

  /// False if one of the files has been deleted since they were listed.
  [[nodiscard]] bool open_new_files();

  std::filesystem::path directory_;
  int flags_;
  std::string identity_;
  std::uint64_t noted_end_ = 0;
  std::map<std::uint64_t, LogFile> files_;  // By number, which is at most its first version.
};

}  // namespace shoal
