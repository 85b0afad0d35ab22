#pragma once

#include "runtime/core/file.hpp"

namespace shoal {

/// Whether another host may share a file system without seeing this one's locks on it. `mount` is
/// its line of /proc/self/mountinfo.
[[nodiscard]] bool may_hide_locks(std::string_view mount);

/// The right to write a directory. The system releases it if its holder dies. Where locks may be
/// hidden, the name of a holder on another host keeps the directory, dead or not.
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
