#pragma once

#include <sys/types.h>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "runtime/core/buffer.hpp"

namespace shoal {

/// An open file. Every failure throws an Error that names the file and the system's reason.
class File {
 public:
  /// `flags` and `mode` are those of open(2), so the umask narrows the mode.
  File(std::filesystem::path path, int flags, mode_t mode = 0666);
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File();

  /// A private file in `directory` that has no name, and is gone once closed and unmapped.
  [[nodiscard]] static std::shared_ptr<File> temporary(const std::filesystem::path& directory);

  /// To read once. "-" is standard input. Opening a pipe does not wait for its writer.
  [[nodiscard]] static File stream(const std::filesystem::path& path);

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  [[nodiscard]] int descriptor() const { return descriptor_; }
  [[nodiscard]] std::uint64_t size() const;

  /// Reads what is available, up to the size of `into`. Returns 0 at the end.
  [[nodiscard]] std::size_t read(std::span<char> into) const;
  [[nodiscard]] std::string read_all() const;

  /// All that follows `offset`. The position for read() stays.
  [[nodiscard]] std::string read_from(std::uint64_t offset) const;
  /// Fills `into`, or throws.
  void read_at(std::uint64_t offset, std::span<char> into) const;
  void write(std::string_view bytes) const;
  void write_at(std::uint64_t offset, std::string_view bytes) const;
  void truncate(std::uint64_t bytes = 0) const;

  /// Waits for the last such call's bytes and starts on the rest, so that sync() is short.
  void start_sync() const;
  void sync() const;
  /// The same, but not for the time of the change.
  void sync_data() const;

  /// What a page fault fetches: whole huge pages and more beyond, or one small page.
  enum class Access : std::uint8_t { bulk, random };

  /// Maps part of the file read-only; it need not be written yet. The mapping outlives this object
  /// and the file's name.
  [[nodiscard]] Buffer map(std::uint64_t offset, std::uint64_t bytes,
                           Access access = Access::bulk) const;

 private:
  struct StandardInput {};
  explicit File(StandardInput /*tag*/);

  std::filesystem::path path_;
  int descriptor_;
};

/// Throws the Error for errno, which `action` (such as "read") on `path` has just set.
[[noreturn]] void fail_with_errno(std::string_view action, const std::filesystem::path& path);

[[noreturn]] void fail_damaged(const std::filesystem::path& path, std::string_view cause);

void rename_file(const std::filesystem::path& from, const std::filesystem::path& to);

/// It need not exist.
void remove_file(const std::filesystem::path& path);

/// Makes the creation, renaming and removal of the directory's files durable.
void sync_directory(const std::filesystem::path& directory);

}  // namespace shoal
