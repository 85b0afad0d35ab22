#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "runtime/core/file.hpp"

namespace shoal {

/// The next contents of a file. Until commit() they have no name, so that even a process that is
/// killed leaves the old file as it was, and nothing beside it.
class Replacement {
 public:
  explicit Replacement(const std::filesystem::path& target);
  Replacement(const Replacement&) = delete;
  Replacement& operator=(const Replacement&) = delete;
  ~Replacement();

  [[nodiscard]] std::filesystem::path directory() const { return target_.parent_path(); }

  void write(std::string_view bytes);

  /// Makes the contents durable. Of several files, prepare all before committing any.
  void prepare();

  /// Puts them in the target's place, even if that is a directory, which is then removed.
  void commit();

 private:
  void flush(std::string_view bytes);

  std::filesystem::path target_;
  std::filesystem::path partial_;
  std::unique_ptr<File> file_;
  bool has_name_ = false;
  std::string buffered_;
  std::uint64_t unsynced_bytes_ = 0;
};

/// Calls `fill` with a hidden directory that becomes `target` only if it returns. Refuses a target
/// that exists, unless it is an empty directory.
void create_directory_atomically(const std::filesystem::path& target,
                                 const std::function<void(const std::filesystem::path&)>& fill);

}  // namespace shoal
