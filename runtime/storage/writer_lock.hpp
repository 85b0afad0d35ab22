#pragma once

#include "runtime/core/file.hpp"

namespace shoal {

/// The right to write a directory. The system releases it if its holder dies.
class WriterLock {
 public:
  /// Throws Errc::locked, naming the holder, rather than wait.
  explicit WriterLock(const std::filesystem::path& path);
  WriterLock(const WriterLock&) = delete;
  WriterLock& operator=(const WriterLock&) = delete;
  ~WriterLock();

 private:
  File file_;
};

}  // namespace shoal
