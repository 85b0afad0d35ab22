#pragma once

#include <mutex>

#include "runtime/graph/snapshot.hpp"

namespace shoal {

/// Where a server posts its newest snapshot. The lock covers the pointer, never the data.
class SnapshotBoard {
 public:
  /// Null before the first post and after the server has closed.
  [[nodiscard]] SnapshotPtr latest() const {
    const std::scoped_lock lock(mutex_);
    return latest_;
  }

  void post(SnapshotPtr snapshot) {
    const std::scoped_lock lock(mutex_);
    if (snapshot) version_ = std::max(version_.load(), snapshot->version());
    latest_.swap(snapshot);
  }

  /// The newest version. If latest() is older, the writes between wait to be applied, and have the
  /// same types and features.
  [[nodiscard]] std::uint64_t version() const { return version_; }
  void announce(std::uint64_t version) { version_ = version; }

 private:
  mutable std::mutex mutex_;
  SnapshotPtr latest_;
  std::atomic<std::uint64_t> version_ = 0;
};

}  // namespace shoal
