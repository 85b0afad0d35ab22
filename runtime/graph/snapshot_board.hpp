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
    latest_.swap(snapshot);
  }

 private:
  mutable std::mutex mutex_;
  SnapshotPtr latest_;
};

}  // namespace shoal
