#pragma once

#include <chrono>
#include <condition_variable>
#include <map>
#include <mutex>

#include "runtime/graph/snapshot.hpp"
#include "runtime/sampling/shared_epochs.hpp"

namespace shoal {

/// The versions that one server can read: the newest, those just before it, and those under lease.
/// Thread-safe.
class VersionShelf {
 public:
  using Time = std::chrono::steady_clock::time_point;

  static constexpr std::chrono::seconds lease_time{60};
  /// Long enough for a read, or a lease, to follow the request that learned of a version.
  static constexpr std::chrono::seconds grace_time{2};
  static constexpr std::size_t graced_versions_max = 64;
  /// The retention budget. Past it, the oldest go.
  static constexpr std::size_t leased_versions_max = 256;
  static constexpr std::size_t leases_max = 65536;

  /// Replaces a snapshot of the same version.
  void post(const SnapshotPtr& snapshot, Time now);
  void pin(std::uint64_t lease, std::uint64_t version, Time now);
  /// Pins `version` under the trainer's attempt, and returns the version that its epoch reads.
  [[nodiscard]] std::uint64_t join(const EpochJoin& trainer, std::uint64_t version, Time now);
  void release(std::uint64_t lease);
  [[nodiscard]] bool is_leased(std::uint64_t version) const;
  void expire(Time now);
  void clear();

  /// These throw Errc::not_ready for a version yet to come, or Errc::version_expired.
  [[nodiscard]] SnapshotPtr latest() const;
  [[nodiscard]] SnapshotPtr at(std::uint64_t version) const;

  /// Whether the version has been reached within `patience`.
  [[nodiscard]] bool await(std::uint64_t version, std::chrono::milliseconds patience) const;

 private:
  struct Kept {
    SnapshotPtr snapshot;
    Time until = Time::max();
  };
  struct Lease {
    std::shared_ptr<const std::uint64_t> version;  // A shared epoch ends with it.
    Time until;
  };

  std::shared_ptr<const std::uint64_t> renew(std::uint64_t lease, std::uint64_t version, Time now);

  mutable std::mutex mutex_;
  mutable std::condition_variable posted_;
  std::map<std::uint64_t, Kept> versions_;
  std::map<std::uint64_t, Lease> leases_;
  SharedEpochs<std::uint64_t> epochs_;
};

}  // namespace shoal
