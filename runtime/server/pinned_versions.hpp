#pragma once

#include <atomic>
#include <chrono>
#include <map>
#include <mutex>
#include <set>

#include "runtime/graph/snapshot.hpp"
#include "runtime/sampling/shared_epochs.hpp"

namespace shoal {

/// The versions that one server can read: the newest, those just before it, and those that are
/// pinned or tagged. Thread-safe.
class PinnedVersions {
 public:
  using Time = std::chrono::steady_clock::time_point;

  static constexpr std::chrono::seconds pin_time{60};
  /// Long enough for a read, or a pin, to follow the request that learned of a version.
  static constexpr std::chrono::seconds grace_time{2};
  static constexpr std::size_t graced_versions_max = 64;
  /// The retention budget. Past it, the oldest go.
  static constexpr std::size_t pinned_versions_max = 256;
  static constexpr std::size_t pins_max = 65536;

  /// With no `grace`, it keeps only the newest version and those that are pinned.
  explicit PinnedVersions(std::chrono::seconds grace = grace_time) : grace_(grace) {}

  /// The newest version that was applied. If latest() is older, the writes between wait to be
  /// posted, and have the same types and features.
  [[nodiscard]] std::uint64_t applied() const { return applied_; }
  void set_applied(std::uint64_t version) { applied_ = version; }

  /// Replaces a snapshot of the same version.
  void post(const SnapshotPtr& snapshot, Time now);
  void pin(std::uint64_t pin, std::uint64_t version, Time now);
  /// Pins `version` under the trainer's attempt, and returns the version that its epoch reads.
  [[nodiscard]] std::uint64_t join(const EpochJoin& trainer, std::uint64_t version, Time now);
  void release(std::uint64_t pin);
  [[nodiscard]] bool is_pinned(std::uint64_t version) const;
  /// The version of each pin, by its id.
  [[nodiscard]] std::map<std::uint64_t, std::uint64_t> pins() const;
  /// The versions that it keeps, apart from those of tags alone.
  [[nodiscard]] std::set<std::uint64_t> kept() const;
  /// Adds partitions to a version before the newest, if that is kept or pinned.
  void add_partitions(const SnapshotPtr& more);
  void set_tags(std::map<std::string, SnapshotPtr> tags);
  [[nodiscard]] std::map<std::string, std::uint64_t> tags() const;

  void expire(Time now);
  void clear();

  /// These throw Errc::not_ready for a version yet to come, or Errc::version_expired.
  [[nodiscard]] SnapshotPtr latest() const;
  [[nodiscard]] SnapshotPtr at(std::uint64_t version) const;
  /// Null unless it has that partition of that version.
  [[nodiscard]] SnapshotPtr find(std::uint64_t version, std::uint32_t partition) const;

 private:
  struct Kept {
    SnapshotPtr snapshot;
    Time until = Time::max();
  };
  struct Pin {
    std::shared_ptr<const std::uint64_t> version;  // A shared epoch ends with it.
    Time until;
  };

  std::shared_ptr<const std::uint64_t> renew(std::uint64_t pin, std::uint64_t version, Time now);

  std::chrono::seconds grace_;
  std::atomic<std::uint64_t> applied_ = 0;
  mutable std::mutex mutex_;
  std::map<std::uint64_t, Kept> versions_;
  std::map<std::uint64_t, Pin> pins_;
  std::map<std::string, SnapshotPtr> tags_;
  SharedEpochs<std::uint64_t> epochs_;
};

}  // namespace shoal
