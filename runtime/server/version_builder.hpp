#pragma once

#include <functional>
#include <memory>

#include "runtime/server/compactor.hpp"
#include "runtime/server/shards.hpp"
#include "runtime/storage/store.hpp"
#include "runtime/writes/write_batch.hpp"

namespace shoal {

struct BuilderSetup {
  std::shared_ptr<Store> store;
  std::shared_ptr<const Shards> shards;
  std::shared_ptr<CoreBudget> cores;
  /// Gets each snapshot that readers may use. A compaction posts its version again.
  std::function<void(const SnapshotPtr&)> post;
  /// Called from another thread when VersionBuilder::collect_compaction has something to do.
  std::function<void()> on_compaction_ended;
};

/// Takes one server's partitions from version to version: it has the shards stage each write, has
/// the store keep whole versions, and compacts in the background. One thread uses it at a time.
class VersionBuilder {
 public:
  /// Posts the store's checkpoint.
  explicit VersionBuilder(BuilderSetup setup);

  /// The newest version, which may be ahead of the last one posted until flush().
  [[nodiscard]] std::uint64_t version() const { return current_->version() + waiting_.writes(); }

  /// Does all that can refuse or fail a small write, and changes nothing that can be seen. If it
  /// `may_wait`, the write may stay unposted until flush().
  void stage(const Write& write, bool may_wait, Control& control);
  /// False if no write is staged, or if a compaction has ended since.
  [[nodiscard]] bool has_staged() const { return staged_.has_value(); }
  void drop_staged() { staged_.reset(); }
  /// Makes the staged write, which is in the log by now, the next version.
  void apply_staged();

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
  struct Staged {
    SnapshotPtr next;  // Null if the write waits.
    Write write;
  };

  [[nodiscard]] Store& store() const { return *setup_.store; }
  [[nodiscard]] SnapshotPtr overlay(const Write& write, std::uint64_t version, Control& control);
  void commit(const SnapshotPtr& snapshot);
  void publish(const SnapshotPtr& snapshot) noexcept;
  void compact_if_due();
  void finish_compaction(Control& waiter);
  void note_failed_compaction();

  BuilderSetup setup_;
  SnapshotPtr current_;
  WriteBatch waiting_;
  std::optional<Staged> staged_;
  Backlog backlog_;
  double pressure_ = 0;  // The backlog's, as of `current_`.
  std::uint64_t retry_at_version_ = 0;
  Compactor compactor_;
};

}  // namespace shoal
