#pragma once

#include <functional>
#include <memory>

#include "runtime/graph/write_batch.hpp"
#include "runtime/storage/compactor.hpp"
#include "runtime/storage/staging.hpp"

namespace shoal {

struct KeeperSetup {
  std::shared_ptr<Store> store;
  std::shared_ptr<const Shards> shards;
  std::shared_ptr<CoreBudget> cores;
  std::size_t threads = 1;
  /// Gets each snapshot that readers may use. A compaction posts its version again.
  std::function<void(const SnapshotPtr&)> post;
  /// Called from another thread when Keeper::collect_compaction has something to do.
  std::function<void()> on_compaction_ended;
};

/// Takes one server's partitions from version to version: it has the shards stage each write, has
/// the store commit it, and compacts in the background. One thread uses it at a time.
class Keeper {
 public:
  /// Posts the store's newest version.
  explicit Keeper(KeeperSetup setup);

  /// The newest version, which may be ahead of the last one posted until flush().
  [[nodiscard]] std::uint64_t version() const { return current_->version() + waiting_.writes(); }

  /// Posts the store's newest version again, which another process may have moved on.
  void reload() { publish(store().latest()); }

  /// Commits a write by the log or, if it is large, by a segment.
  void write(const Write& write, Control& control);

  /// Commits a write by the log. If it `may_wait`, it may stay unposted until flush().
  void log(const Write& write, bool may_wait, Control& control);

  /// Applies and posts the writes that wait.
  void flush(Control& control);

  /// The next version, in a finished segment but not committed. Until adopt(), or until it is
  /// given up, nothing else may change the store.
  [[nodiscard]] SnapshotPtr build(const Write& write, Control& control);

  /// Commits a later version that is wholly in this store's segments, in place of all before it.
  void adopt(const SnapshotPtr& next);

  void compact_now(Control& control);
  void collect_compaction();

 private:
  [[nodiscard]] Store& store() const { return *setup_.store; }
  [[nodiscard]] SnapshotPtr overlay(const Write& write, std::uint64_t version, Control& control);
  void publish(const SnapshotPtr& snapshot) noexcept;
  void compact_if_due();
  void finish_compaction(Control& waiter);
  void note_failed_compaction();

  KeeperSetup setup_;
  SnapshotPtr current_;
  WriteBatch waiting_;
  double pressure_ = 0;  // The backlog's, as of `current_`.
  std::uint64_t retry_at_version_ = 0;
  Compactor compactor_;
};

}  // namespace shoal
