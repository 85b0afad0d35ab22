#pragma once

#include <deque>
#include <optional>

#include "runtime/server/background_work.hpp"
#include "runtime/server/shards.hpp"
#include "runtime/writes/write_batch.hpp"

namespace shoal {

struct BuilderSetup {
  std::shared_ptr<Store> store;
  std::shared_ptr<const Shards> shards;
  std::shared_ptr<CoreBudget> cores;
  /// Gets each snapshot that readers may use. A compaction posts its version again.
  std::function<void(const SnapshotPtr&)> post;
  /// Called from another thread when VersionBuilder::collect has something to do.
  std::function<void()> on_work_ended;
};

/// Work that a VersionBuilder does in the background for a caller.
struct BuilderTask {
  std::shared_ptr<Control> control;
  /// Runs on the builder's thread with the result, which is in segments, before `on_ended`.
  std::function<void(const SnapshotPtr&)> keep;
  /// Gets the error of the work or of `keep`, if there is one.
  std::function<void(const std::optional<Error>&)> on_ended;
};

/// Takes one server's partitions from version to version: it has the shards stage each write, has
/// the store keep whole versions, and builds loads and compacts in the background. One thread uses
/// it at a time.
class VersionBuilder {
 public:
  /// Posts the store's checkpoint.
  explicit VersionBuilder(BuilderSetup setup);

  /// The newest version, which may be ahead of the last one posted until flush().
  [[nodiscard]] std::uint64_t version() const { return current_->version() + waiting_.writes(); }

  /// Whether nothing can refuse the write, so that it can be logged before it is built.
  [[nodiscard]] bool can_wait(const Write& write) const {
    return WriteBatch::accepts(current_->schema(), write);
  }

  /// Does all that can refuse or fail a small write, and changes nothing that can be seen. One that
  /// `waits` stays unposted until flush(), and only such writes can be staged behind another.
  void stage(std::shared_ptr<const Write> write, bool waits, Control& control);

  [[nodiscard]] bool has_staged() const { return !staged_.empty(); }
  void drop_staged() { staged_.clear(); }

  /// Makes the first staged write, which is in the log by now, the next version.
  void apply_staged(Control& control);

  /// Applies and posts the writes that wait.
  void flush(Control& control);

  /// Starts to build the next version into a segment, and gives up any that it was building. So
  /// does a later stage() or adopt().
  void start_load(std::function<std::shared_ptr<const Write>()> write, BuilderTask task);

  /// Commits a version that is wholly in this store's segments, in place of all before it.
  void adopt(const SnapshotPtr& next);

  /// The version that was posted last.
  [[nodiscard]] const SnapshotPtr& current() const { return current_; }
  /// Whether a load is being built or awaits its commit. Its partitions are those it began with.
  [[nodiscard]] bool has_load() const { return load_task_.on_ended || store().prepared(); }

  /// After flush(), and with no load: posts current() with other partitions, and has a checkpoint
  /// made of that.
  void replace_partitions(const SnapshotPtr& next);
  /// Whether the partition is in current() and in the checkpoint, and will be in the next.
  [[nodiscard]] bool has_stored(std::uint32_t partition) const {
    return current_->holds(partition) && store().checkpoint()->holds(partition) &&
           (!frozen_ || frozen_->holds(partition));
  }
  /// Tries again for that checkpoint, if it failed.
  void retry_checkpoint();

  /// Queues a compaction of the newest version, or of an `earlier` one, which no checkpoint
  /// follows.
  void compact(Compaction::Depth depth, SnapshotPtr earlier, BuilderTask task);

  /// Takes up the work that has ended, and starts any that can start now.
  void collect();

  /// Whether a segment of the checkpoint has been found damaged.
  [[nodiscard]] bool is_damaged() const;

 private:
  struct Staged {
    std::shared_ptr<const Write> write;
    SnapshotPtr next = {};  // Null if the write waits.
    SnapshotPtr base = {};  // What that was built on, and with which layers frozen.
    std::uint64_t frozen_version = 0;
  };

  struct QueuedCompaction {
    Compaction::Depth depth;
    SnapshotPtr earlier;
    BuilderTask task;
  };

  [[nodiscard]] Store& store() const { return *setup_.store; }
  [[nodiscard]] std::uint64_t frozen_version() const { return frozen_ ? frozen_->version() : 0; }
  [[nodiscard]] SnapshotPtr overlay(const Write& write, std::uint64_t version, Control& control);
  void commit(const SnapshotPtr& snapshot);
  void publish(const SnapshotPtr& snapshot) noexcept;
  void note_checkpoint();
  void build_load();
  void abandon_load();

  /// It stays first in the queue.
  void abandon_compaction();
  void compact_if_due();
  void start_compaction();
  void finish_compaction();

  BuilderSetup setup_;
  SnapshotPtr current_;
  WriteBatch waiting_;
  std::deque<Staged> staged_;
  Backlog backlog_;
  std::vector<SegmentUse> segments_;  // The checkpoint's.
  std::uint64_t retry_at_version_ = 0;
  bool needs_checkpoint_ = false;  // For partitions that have come or gone.
  std::deque<QueuedCompaction> compactions_;
  SnapshotPtr frozen_;  // The next checkpoint's version, while that is being made.
  BuilderTask load_task_;
  std::function<std::shared_ptr<const Write>()> load_;  // Set while it waits for a compaction.
  BackgroundWork compactor_;
  BackgroundWork loader_;
};

}  // namespace shoal
