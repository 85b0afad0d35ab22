#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "runtime/sampling/source.hpp"

namespace shoal {

/// Finds the versions that snapshots and epochs still hold, and holds none itself. Thread-safe.
class HeldViews {
 public:
  void add(const ViewPtr& view) {
    const std::scoped_lock lock(mutex_);
    std::erase_if(views_, [](const auto& held) { return held.expired(); });
    views_.push_back(view);
  }

  /// Null if nothing holds it.
  [[nodiscard]] ViewPtr find(std::uint64_t version) {
    const std::scoped_lock lock(mutex_);
    for (const auto& held : views_) {
      if (ViewPtr view = held.lock(); view && view->version() == version) return view;
    }
    return nullptr;
  }

 private:
  std::mutex mutex_;
  std::vector<std::weak_ptr<const View>> views_;
};

}  // namespace shoal
